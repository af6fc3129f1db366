package cells

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/data"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/search"
	"pith/backend/internal/store"
	"pith/backend/protocol"
)

// compressRevision rises whenever the same call of compress starts to search differently.
const compressRevision = 1

const searchFile = "search.json"

func compressFunction() *function {
	return &function{
		name: "compress",
		help: "Returns the best model that it finds within a budget, by pruning, training, clustering and quantizing. " +
			"The model's `recipe` is cell text that makes it again. If nothing meets the budget, the error shows the nearest miss. " +
			"The result is stored. [compression.md](compression.md#searching-with-compress) has the method.",
		params: []parameter{
			{"model", modelKind, "A trained float model."},
			{"data", dataKind, "Candidates learn from its training part. One half of its validation part chooses among them, and the other " +
				"half gives the accuracy that is reported. With a `test` part, all of the validation part chooses, and that one is reported."},
		},
		options: []parameter{
			{"max_drop=0.5", anyNumber, "The points of accuracy that may be lost."},
			{"max_recall_drop=None", optional(nonNegative), "The points of recall that any one class may lose."},
			{"max_bytes=None", optional(positive), "The largest ONNX file allowed."},
			{`minimize="bytes"`, oneOf(search.Goals...), "What makes one model better than another. Latency is for one image, on this device."},
			{"minutes=10", number("a number above 0, and up to a million", func(x float64) bool { return x > 0 && x <= 1e6 }), "How long it may search."},
		},
		run: runCompress,
	}
}

// searched is what a search leaves beside its model. It is a stored format.
type searched struct {
	Candidates []search.Candidate `json:"candidates"`
	Best       int                `json:"best"`

	budget search.Budget
	names  search.Names
	// prelude says what to call the original model, where it has no name.
	prelude string
}

func runCompress(c *cell, a arguments) (any, error) {
	m, d := get[*modelValue](a, "model"), get[*dataValue](a, "data")
	if m.Quantized() || m.FakeQuantized() {
		return nil, errors.New("model is quantized already; pass the float model that it came from")
	} else if d.Train == nil {
		return nil, errors.New("data has no training images; give load_data a source as well as val=")
	}
	limit := func(name string) float64 {
		if a.isNone(name) {
			return math.Inf(1)
		}
		return get[float64](a, name)
	}
	s := &searched{budget: search.Budget{
		MaxDrop: limit("max_drop"), MaxRecallDrop: limit("max_recall_drop"), MaxBytes: limit("max_bytes"), Minimize: get[string](a, "minimize"),
	}}
	s.name(c.thread, m, d)
	l := &lab{cell: c, searched: s, original: m, data: d, minutes: get[float64](a, "minutes")}
	request, err := l.request(a)
	if err != nil {
		return nil, err
	}
	result, found, err := c.stored(request, l.run)
	if err != nil {
		return nil, err
	}
	if found {
		if err := json.Unmarshal(result.Files[searchFile], s); err != nil {
			return nil, fmt.Errorf("its stored result cannot be read: %w", err)
		}
		c.noteStored("compress, with its latencies", result)
		c.output(s.chart(0))
	}
	c.showTable(s.caption(l.tuning.Val.Count(), result.Device), s.table(0))
	c.notes("compress", result.Notes)
	best, err := safetensors.DecodeModel(result.Files[modelFile])
	if err != nil {
		return nil, err
	}
	value := newModel(best, m.Model, a.String())
	value.searched = s
	return value, nil
}

// request sets the images for tuning apart from those for the report, and returns the key of the search.
func (l *lab) request(a arguments) (store.Request, error) {
	d := l.data
	tuning, reported := d.Val, d.Test
	if l.reportedOn = "test images"; reported == nil {
		var ok bool
		if tuning, reported, ok = d.Val.Halves(d.Seed); !ok {
			return store.Request{}, errors.New("data needs two validation images of a class: one to choose by, and one to report on")
		}
		l.reportedOn = "other validation images"
	}
	l.tuning, l.reported = &dataValue{Data: d.only(tuning)}, &dataValue{Data: d.only(reported)}
	key := map[string]any{"model": l.original.hash(), "seed": d.Seed}
	for name, images := range map[string]*data.Images{"train": d.Train, "tuning": tuning, "reported": reported} {
		fitted, err := d.fit(l.cell, "compress", images, l.original.Model)
		if err != nil {
			return store.Request{}, err
		}
		key[name] = fitted.Hash()
	}
	for _, p := range a.function.options {
		key[p.name()] = a.values[p.name()]
	}
	if l.budget.Minimize == search.Latency {
		r, err := l.device()
		if err != nil {
			return store.Request{}, err
		}
		key["device"] = Describe(r.Info())
	}
	return store.Request{Function: "compress", Revision: compressRevision, Arguments: key}, nil
}

// name finds the names by which the calling cell knows the model and the data. Data that has none is written out as
// the call that made it.
func (s *searched) name(thread *starlark.Thread, m *modelValue, d *dataValue) {
	var globals starlark.StringDict
	if cell, ok := thread.DebugFrame(thread.CallStackDepth() - 1).Callable().(*starlark.Function); ok {
		globals = cell.Globals()
	}
	s.names.Data = d.call
	for _, name := range slices.Backward(globals.Keys()) {
		if o, ok := globals[name].(object); ok && !strings.HasPrefix(name, "$") && o.subject == subject(m) {
			s.names.Model = name
		} else if ok && !strings.HasPrefix(name, "$") && o.subject == subject(d) {
			s.names.Data = name
		}
	}
	unused := func(name string) string {
		for name == s.names.Model || name == s.names.Data {
			name += "_"
		}
		return name
	}
	if s.names.Model == "" {
		s.names.Model = unused("original")
		s.prelude = "# First give the name " + s.names.Model + " to the model that compress was called with.\n"
	}
	s.names.Result = unused("small")
}

// recipe and candidates are attributes of a model, and None unless it came from compress.
func (s *searched) recipe() any {
	if s == nil {
		return nil
	}
	return s.prelude + s.Candidates[s.Best].Recipe.Text(s.names)
}

func (s *searched) candidates() any {
	if s == nil {
		return nil
	}
	return &tableValue{table: s.table(0), charts: s.charts(protocol.Mark{Text: "chosen", Row: s.Best})}
}

// table returns the candidates from one on. Best is negative while there is none.
func (s *searched) table(from int) *protocol.Table {
	table := newTableBuilder(
		textColumn("number"), textColumn("candidate"), percentColumn("top1"), percentColumn("drop"), percentColumn("recall_drop"),
		countColumn("bytes"), countColumn("macs"), numberColumn("latency_ms"), textColumn("budget"),
	)
	for i := from; i < len(s.Candidates); i++ {
		c, verdict := s.Candidates[i], "missed"
		if i == s.Best {
			verdict = "best"
		} else if s.budget.Meets(c) {
			verdict = "met"
		}
		table.add(fmt.Sprint(i), c.Recipe.String(), c.Top1, c.Drop, c.RecallDrop, c.Bytes, c.MACs, c.Milliseconds, verdict)
	}
	return table.Table
}

func (s *searched) caption(images int, device string) string {
	return fmt.Sprintf("Candidates, scored on the %s tuning images, with the latency for one image on %s", protocol.Count(float64(images)), device)
}

// leadColumn is 1 for each candidate that was the best within the budget when it came. The last of them is the chosen.
const leadColumn = "took_the_lead"

// chart returns the candidates from one on. A row is the same whether or not later candidates have come.
func (s *searched) chart(from int) protocol.Output {
	open := *s
	open.Best = -1
	table, lead := open.table(from), countColumn(leadColumn)
	for i := from; i < len(s.Candidates); i++ {
		lead.Numbers = append(lead.Numbers, 0)
		if s.budget.Meets(s.Candidates[i]) && s.budget.Best(s.Candidates[:i+1]) == i {
			lead.Numbers[i-from] = 1
		}
	}
	table.Columns = append(table.Columns, lead)
	return protocol.Output{Kind: protocol.KindChart, Table: table, Charts: s.charts(protocol.Mark{Text: "chosen", Last: leadColumn})}
}

func (s *searched) charts(chosen protocol.Mark) []protocol.Chart {
	against := func(what, x string) protocol.Chart {
		chart := protocol.Chart{
			Title: "Accuracy (%) against " + what, X: x, Y: []string{"top1"}, Label: "number", By: "budget",
			Details:  []string{"candidate", "drop", "recall_drop"},
			Frontier: true, Budget: &protocol.Budget{MaxDrop: s.budget.MaxDrop}, Mark: &chosen,
		}
		if x == "bytes" && !math.IsInf(s.budget.MaxBytes, 1) {
			chart.Budget.MaxX = s.budget.MaxBytes
		}
		return chart
	}
	if s.budget.Minimize == search.MACs {
		return []protocol.Chart{against("work", "macs"), against("latency", "latency_ms")}
	}
	return []protocol.Chart{against("size", "bytes"), against("latency", "latency_ms")}
}
