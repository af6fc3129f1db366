package protocol

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"pith/backend/notebook"
	"pith/internal/limit"
	"pith/internal/limit/limittest"
)

func TestReadCommandRefuses(t *testing.T) {
	for text, words := range map[string]string{
		`{"change": {"splices": [` + strings.Repeat("{},", 1<<20) + `{}]}}`: "50,000 values",
		strings.Repeat("[", 1<<20):                                     "50,000 values",
		`{"cell": "` + strings.Repeat("a", 65) + `"}`:                  "64 bytes",
		`{"name": "` + strings.Repeat("a", limit.NameBytes+1) + `"}`:   "1 KiB",
		`{"value": "` + strings.Repeat("a", limit.ParamBytes+1) + `"}`: "64 KiB",
	} {
		data := []byte(text)
		limittest.Refused(t, "limit of "+words, 256<<10, func() error { _, err := ReadCommand(data); return err })
	}
	pasted := strings.Repeat(`["\", {`, limit.MessageValues)
	data, _ := json.Marshal(Command{Change: notebook.Rewrite("a", "", pasted)})
	if c, err := ReadCommand(data); err != nil || c.Change.Splices[0].Text != pasted {
		t.Errorf("a paste of brackets gives the error %v", err)
	}
}

func oneCell() *Original {
	return &Original{Notebook: notebook.Notebook{Blocks: []notebook.Block{{ID: "a", Kind: notebook.Cell, Source: "é = 1"}}}}
}

func TestAPageSendsNothingThatTheServerWouldDrop(t *testing.T) {
	r := Replica{Notebook: oneCell().Notebook}
	for source, words := range map[string]string{strings.Repeat("x", limit.NotebookBytes+1): "16 MiB", strings.Repeat("<", 9<<20): "48 MiB"} {
		_, err := r.Edit(notebook.Edit{Op: notebook.SetSource, ID: "a", Source: source})
		if !errors.Is(err, limit.ErrPassed) || !strings.Contains(err.Error(), words) || r.Pending() || r.Blocks[0].Source != "é = 1" {
			t.Errorf("the edit past %s gives the error %v", words, err)
		}
	}
}

func TestTheHistoryIsBounded(t *testing.T) {
	o, seat, text := oneCell(), NewSeat("p", false), strings.Repeat("x", 8<<20)
	for i := range 20 {
		o.record(notebook.Change{Op: notebook.SetSource, ID: "a", Splices: notebook.Splices{{Text: text}}}, nil)
		if len(o.history) == 0 || len(o.history) > historyBytes/len(text) {
			t.Fatalf("after %d changes it keeps %d", i+1, len(o.history))
		}
	}

	// This page never admits to having seen the other's edits.
	o = oneCell()
	for range 3 * historyLength {
		o.record(notebook.Change{Op: notebook.Move, ID: "b"}, nil)
		if _, err := o.Accept(seat, Command{}); errors.Is(err, ErrBehind) {
			return
		}
	}
	t.Errorf("the seat keeps %d changes", len(seat.unseen))
}

// Whatever two pages send, a line at a time, the notebook can be saved and read again, and a third page has the same.
func FuzzCommands(f *testing.F) {
	f.Add(`{"change":{"op":"set","id":"a","splices":[{"from":0,"to":2,"text":"x"}]}}
{"change":{"op":"set","id":"a","splices":[{"from":1,"to":-9,"text":"y"},{"from":9223372036854775807}]}}
{"change":{"op":"delete","id":"a"},"seen":1}
{"change":{"op":"insert","id":"b","kind":"prose","after":"a","splices":[{"text":"~~~"}]},"seen":-4}
{"change":{"op":"move","id":"b","after":"b"},"seen":3}`)
	f.Fuzz(func(t *testing.T, lines string) {
		o, seats := oneCell(), []*Seat{NewSeat("p", false), NewSeat("q", false)}
		watcher, seat := Replica{}, NewSeat("", false)
		for i, line := range strings.Split("\n"+lines, "\n") {
			if c, err := ReadCommand([]byte(line)); err == nil {
				_, _ = o.Accept(seats[i%2], c)
			}
			var m Message
			if err := o.Tell(seat, &m); err != nil {
				t.Fatal(err)
			}
			watcher.Receive(m)
		}
		if saved, err := notebook.Parse(o.String()); err != nil || len(saved.Cells()) != len(o.Cells()) || watcher.String() != o.String() {
			t.Errorf("%+v is saved as %q, and seen as %+v: %v", o.Blocks, o.String(), watcher.Blocks, err)
		}
	})
}

// A bundle's tables come from strangers, and go on to the page.
func FuzzReadArrow(f *testing.F) {
	stream, err := (&Table{Columns: []Column{
		{Name: "n", Format: FormatGeneral, Numbers: []float64{1, 2}},
		{Name: "t", Format: FormatText, Texts: []string{"a", "bc"}},
		{Name: "p", Format: FormatPNG, Texts: []string{"", "\x89"}},
	}}).Arrow()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(stream)
	for i := 3; i < len(stream); i += 4 { // Each length in turn is made huge.
		f.Add(append(append(stream[:i:i], 0x7f), stream[i+1:]...))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		var table *Table
		var err error
		if took := limittest.Allocated(func() { table, err = ReadArrow(stream) }); took > 4<<20+200*int64(len(stream)) {
			t.Errorf("%d bytes took %d", len(stream), took)
		}
		if err == nil {
			data, _, err := Message{Growth: &Growth{Output: Output{Table: table}}}.Encode()
			if _, again := Decode(data); err != nil || again != nil {
				t.Errorf("the table does not reach the page: %v, %v", err, again)
			}
		}
	})
}
