// Package protocol holds what the worker, the server and the page say to each other: cell outputs, the socket's
// messages, and the Arrow form of tables and tensors. It is compiled into the page too.
package protocol

// OutputKind says how an output is shown. Outputs are stored in manifests, so kinds and JSON names never change.
type OutputKind string

// The kinds of output.
const (
	// KindText is what the cell printed, or the text of a value. Text ends each line with a newline.
	KindText OutputKind = "text"
	// KindNote is something that Pith assumed or chose, in Text.
	KindNote OutputKind = "note"
	// KindError is the cause of the cell's failure in Text, and its place in Line and Column.
	KindError OutputKind = "error"
	// KindTable is Table, under the caption Text.
	KindTable OutputKind = "table"
	// KindChart is Table, drawn as Charts say, under the caption Text.
	KindChart OutputKind = "chart"
	// KindTensor is a tensor: its Shape, and its values in row-major order as the one column of Table.
	KindTensor OutputKind = "tensor"
	// KindCheck is the message of a check in Text, with Passed and Points.
	KindCheck OutputKind = "check"
	// KindParam is a form control, described by Param.
	KindParam OutputKind = "param"
	// KindFile is a file that the cell wrote. Text is its slash-separated path from the workspace, Bytes its size.
	KindFile OutputKind = "file"
	// KindGraph is a model's layers, or two models' side by side, as the rows of Table, under the caption Text.
	KindGraph OutputKind = "graph"
	// KindPictures is a grid of pictures under the caption Text. Table has a FormatPNG column PictureColumn, and may
	// have the text columns LabelColumn, DetailColumn and GroupColumn.
	KindPictures OutputKind = "pictures"
	// KindConfusion is a confusion matrix with some of the images of each cell, in Table, under the caption Text.
	KindConfusion OutputKind = "confusion"
)

// The columns of a KindPictures output: a picture, the words below it, a second line of them, and the heading that
// it shares with its neighbours.
const (
	PictureColumn = "picture"
	LabelColumn   = "label"
	DetailColumn  = "detail"
	GroupColumn   = "group"
)

// Output is one thing that a cell shows. It is data, never markup or script.
type Output struct {
	Kind OutputKind `json:"kind"`
	Text string     `json:"text,omitempty"`
	// Line and Column count from 1 within the cell. Zero is unknown.
	Line   int     `json:"line,omitempty"`
	Column int     `json:"column,omitempty"`
	Charts []Chart `json:"charts,omitempty"`
	Shape  []int   `json:"shape,omitempty"`
	Passed bool    `json:"passed,omitempty"`
	Points float64 `json:"points,omitempty"`
	Param  *Param  `json:"param,omitempty"`
	Bytes  int64   `json:"bytes,omitempty"`
	// Table travels and is stored as Arrow IPC, beside the JSON of the rest.
	Table *Table `json:"-"`
}

// Param describes a notebook parameter. Values are text, as they would follow --set NAME=.
type Param struct {
	Name    string   `json:"name"`
	Type    string   `json:"type"` // "int", "float", "bool" or "string"
	Value   string   `json:"value"`
	Default string   `json:"default"`
	Choices []string `json:"choices,omitempty"`
	Min     *float64 `json:"min,omitempty"`
	Max     *float64 `json:"max,omitempty"`
}

// Progress says how far a long call has come.
type Progress struct {
	Label string `json:"label"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
	// SecondsLeft is an estimate, and negative while there is none.
	SecondsLeft float64 `json:"seconds_left"`
	// Wait is set while the call waits for others. There may be no bar then.
	Wait Wait `json:"wait,omitzero"`
}

// Wait says what a call waits for, on a device that several people share.
type Wait struct {
	// Place is its place in line, from 1, and Seconds about how long it has until its turn.
	Place   int `json:"place,omitempty"`
	Seconds int `json:"seconds,omitempty"`
	// Same says that another notebook is making the same call, which is Percent done. Place and Seconds are that
	// one's, and zero while it runs.
	Same    bool `json:"same,omitempty"`
	Percent int  `json:"percent,omitempty"`
}

// Event is one piece of news from a running cell. Either Progress or Output is set.
type Event struct {
	// Progress replaces the cell's progress bar. A Total of zero takes the bar away.
	Progress *Progress
	// Output is the cell's output number Index, counted from 0. If the cell has that output already, it grows by
	// this one's Text and by the rows of this one's Table.
	Output *Output
	Index  int
}

// AddTo returns a cell's outputs after the event. It may change them in place, and keeps nothing of the event's.
func (e Event) AddTo(outputs []Output) []Output {
	if e.Output == nil {
		return outputs
	}
	if e.Index >= len(outputs) {
		added := *e.Output
		added.Table = added.Table.From(0)
		return append(outputs, added)
	}
	grown := &outputs[e.Index]
	grown.Text += e.Output.Text
	grown.Table.Append(e.Output.Table)
	return outputs
}

// Weight returns the bytes of what a cell gave to the output: its text, its table, its charts' titles and its control.
func (o Output) Weight() int {
	bytes := len(o.Text) + o.Table.Bytes()
	for _, chart := range o.Charts {
		bytes += len(chart.Title)
	}
	if p := o.Param; p != nil {
		bytes += len(p.Name) + len(p.Default) + len(p.Value)
		for _, choice := range p.Choices {
			bytes += 4 + len(choice)
		}
	}
	return bytes
}
