package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"pith/backend/notebook"
)

// Action is what a Command asks for.
type Action string

// The actions, with the fields of Command that each reads.
const (
	ActionEdit   Action = "edit" // Change, Serial, Seen
	ActionRun    Action = "run"  // Cell
	ActionRunAll Action = "run_all"
	// ActionRunStale runs the stale cells in order, and those that they need and that have not run.
	ActionRunStale Action = "run_stale"
	// ActionRestart ends the worker, which gives its memory back. The outputs stay.
	ActionRestart Action = "restart"
	// ActionIdentify shows Picture, a file called Name, to each of the notebook's models. The answer comes to this
	// page alone, as the state and outputs of PictureCell.
	ActionIdentify   Action = "identify"
	ActionInterrupt  Action = "interrupt"
	ActionSetParam   Action = "set_param"   // Name, Value
	ActionResetParam Action = "reset_param" // Name
	// ActionKeepMine and ActionUseFile settle a SaveConflict.
	ActionKeepMine Action = "keep_mine"
	ActionUseFile  Action = "use_file"
	// ActionHide says that nobody can see the page, which then gets no news of a running cell until ActionShow.
	ActionHide Action = "hide"
	ActionShow Action = "show"
)

// MaxPictureBytes bounds the Picture of ActionIdentify.
const MaxPictureBytes = 32 << 20

// PictureCell stands for a cell in the answer to ActionIdentify. No block has this ID.
const PictureCell = "picture"

// Command goes from a page to the server, as JSON.
type Command struct {
	Action Action          `json:"action"`
	Change notebook.Change `json:"change,omitzero"`
	// Serial rises with each edit that a page makes.
	Serial int `json:"serial,omitempty"`
	// Seen is the last Revision that the page had. Change was made to that, after the page's own earlier changes.
	Seen    int    `json:"seen,omitempty"`
	Cell    string `json:"cell,omitempty"`
	Name    string `json:"name,omitempty"`
	Value   string `json:"value,omitempty"`
	Picture []byte `json:"picture,omitempty"`
}

// Message goes from the server to a page. A connection's first one has the whole Document and the whole State, and
// later ones have only what changed.
type Message struct {
	Document *Document `json:"document,omitempty"`
	// Updates lists the changes that the server has made to the notebook since the last message.
	Updates []Update `json:"updates,omitempty"`
	// State replaces the one before. If it has no Cells, those stay.
	State *State `json:"state,omitempty"`
	// Cells replaces the states of some cells. The zero state removes one.
	Cells  map[string]CellState `json:"cells,omitempty"`
	Growth *Growth              `json:"growth,omitempty"`
	// Refusal names a limit that the page has met. It comes alone, and may come before the Document.
	Refusal string `json:"refusal,omitempty"`
}

// Document is the server's copy of the notebook.
type Document struct {
	Blocks  []notebook.Block            `json:"blocks"`
	Deleted map[string]notebook.Deleted `json:"deleted,omitempty"`
	// Revision counts the changes that the server has made to it. Each Update adds one.
	Revision int `json:"revision"`
	// Applied is the Serial of the page's last edit that it takes into account.
	Applied int `json:"applied"`
}

// Update is a change as the server made it.
type Update struct {
	notebook.Change
	// Own says that this is the oldest of the page's own edits that had not been confirmed.
	Own bool `json:"own,omitempty"`
}

// State is everything about an open notebook but its text and its outputs.
type State struct {
	// Build identifies the page that the server holds. A page of another build reloads itself.
	Build  string `json:"build"`
	Device string `json:"device,omitempty"`
	Memory Memory `json:"memory,omitzero"`
	// Closed says that the notebook was deleted or renamed through Pith. MovedTo is then its new address, if it has one.
	Closed  bool                 `json:"closed,omitempty"`
	MovedTo string               `json:"moved_to,omitempty"`
	Cells   map[string]CellState `json:"cells,omitzero"`
	// Params holds the parameters that are set to something other than their defaults.
	Params map[string]string `json:"params,omitempty"`
	Save   SaveStatus        `json:"save"`
	// SaveProblem explains a SaveFailed or a SaveConflict.
	SaveProblem string `json:"save_problem,omitempty"`
	// FileProblem points to a fence that the file leaves open.
	FileProblem string `json:"file_problem,omitempty"`
	// OutputsProblem says why outputs could not be stored or read back.
	OutputsProblem string `json:"outputs_problem,omitempty"`
}

// SaveStatus says how the file on disk stands to the open notebook.
type SaveStatus string

// The states of saving.
const (
	Saved        SaveStatus = "saved"
	SavePending  SaveStatus = "pending"
	SaveFailed   SaveStatus = "failed"
	SaveConflict SaveStatus = "conflict"
)

// Status says how far a cell's run has come.
type Status string

// The states of a cell. One that has never run has none.
const (
	Queued      Status = "queued"
	Running     Status = "running"
	Done        Status = "done"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
)

// CellState describes a cell's latest run.
type CellState struct {
	Status Status `json:"status,omitempty"`
	// Run changes when the cell's outputs start again from nothing.
	Run int `json:"run,omitempty"`
	// Stale means that the cell, a parameter or a cell that it depends on has changed since it ran.
	Stale    bool     `json:"stale,omitempty"`
	Seconds  float64  `json:"seconds,omitempty"`
	Progress Progress `json:"progress,omitzero"`
	// Values lists what the cell's last successful run defined.
	Values []Value `json:"values,omitempty"`
	// Problem is a fault in the source as it stands, which was found without running it.
	Problem Problem `json:"problem,omitzero"`
}

// Equal reports whether two states are the same.
func (c CellState) Equal(other CellState) bool {
	return c.Status == other.Status && c.Run == other.Run && c.Stale == other.Stale && c.Seconds == other.Seconds &&
		c.Progress == other.Progress && c.Problem == other.Problem && slices.Equal(c.Values, other.Values)
}

// Growth adds an output to a cell, or extends one, as an Event does.
type Growth struct {
	Cell   string `json:"cell"`
	Index  int    `json:"index"`
	Output Output `json:"output"`
}

// Encode returns a message's bytes: one line of JSON, and after it the Arrow IPC stream of its table, if it has one.
// Then it must travel as a binary message.
func (m Message) Encode() (data []byte, binary bool, err error) {
	data, err = json.Marshal(m)
	if err != nil || m.Growth == nil || m.Growth.Output.Table == nil {
		return data, false, err
	}
	stream, err := m.Growth.Output.Table.Arrow()
	return append(append(data, '\n'), stream...), true, err
}

// Decode reads what Encode wrote.
func Decode(data []byte) (Message, error) {
	var m Message
	header, stream, hasTable := bytes.Cut(data, []byte("\n"))
	err := json.Unmarshal(header, &m)
	if err != nil || !hasTable {
		return m, err
	}
	if m.Growth == nil {
		return m, errors.New("a message has a table, but no output for it")
	}
	m.Growth.Output.Table, err = ReadArrow(stream)
	return m, err
}
