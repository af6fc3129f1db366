package protocol

import (
	"bytes"
	"math"
	"testing"

	"github.com/apache/arrow/go/v14/arrow/ipc"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pith/backend/notebook"
)

func TestTablesTravelAsArrow(t *testing.T) {
	sent := Message{Growth: &Growth{Cell: "a", Index: 1, Output: Output{Kind: KindTable, Text: "two\nlines", Table: &Table{Columns: []Column{
		{Name: "loss", Format: FormatGeneral, Numbers: []float64{0.5, math.NaN(), math.Inf(1)}},
	}}}}}
	data, binary, err := sent.Encode()
	if err != nil || !binary {
		t.Fatalf("binary is %v, with error %v", binary, err)
	}
	_, stream, _ := bytes.Cut(data, []byte("\n"))
	if reader, err := ipc.NewReader(bytes.NewReader(stream)); err != nil || !reader.Next() || reader.Record().NumRows() != 3 {
		t.Errorf("Arrow's reader does not find the three rows: %v", err)
	}
	got, err := Decode(data)
	if diff := cmp.Diff(sent, got, cmpopts.EquateNaNs()); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for _, bad := range [][]byte{nil, data[:10], data[:len(data)-20], append([]byte("{}\n"), stream...)} {
		if _, err := Decode(bad); err == nil {
			t.Errorf("Decode accepts %q", bad)
		}
	}
}

// document makes a message from pairs of a cell's ID and its source.
func document(applied int, pairs ...string) Message {
	d := &Document{Applied: applied}
	for i := 0; i < len(pairs); i += 2 {
		d.Blocks = append(d.Blocks, notebook.Block{ID: pairs[i], Kind: notebook.Cell, Source: pairs[i+1]})
	}
	return Message{Document: d}
}

func sourcesOf(blocks []notebook.Block) (all []string) {
	for _, b := range blocks {
		all = append(all, b.Source)
	}
	return all
}

func TestAnEchoDoesNotUndoTyping(t *testing.T) {
	var r Replica
	r.Receive(document(0, "a", "", "b", ""))
	for _, typed := range []string{"x", "xy"} {
		if _, err := r.Edit(notebook.Edit{Op: notebook.SetSource, ID: "a", Source: typed}); err != nil {
			t.Fatal(err)
		}
	}
	r.Receive(document(1, "a", "x", "b", "theirs"))
	if diff := cmp.Diff([]string{"xy", "theirs"}, sourcesOf(r.Blocks)); diff != "" || !r.Pending() {
		t.Error(diff, r.Pending())
	}
	r.Receive(document(2, "a", "later", "b", "theirs"))
	if diff := cmp.Diff([]string{"later", "theirs"}, sourcesOf(r.Blocks)); diff != "" || r.Pending() {
		t.Error(diff, r.Pending())
	}
}

func TestEditsMadeOfflineSurvive(t *testing.T) {
	for name, c := range map[string]struct {
		server Message
		want   []string
	}{
		"nothing changed":      {document(0, "a", "1", "b", "2"), []string{"mine", "new"}},
		"the first one got in": {document(0, "a", "m", "b", "2"), []string{"mine", "new"}},
		"a restarted server":   {document(0, "p", "0", "q", "1", "r", "2"), []string{"0", "mine", "new"}},
		"changed on both":      {document(0, "a", "theirs", "b", "also"), []string{"theirs", "mine", "new", "also"}},
		"deleted there":        {document(0, "b", "2"), []string{"mine", "new"}},
	} {
		t.Run(name, func(t *testing.T) {
			var r Replica
			r.Receive(document(0, "a", "1", "b", "2"))
			r.Disconnect()
			for _, e := range []notebook.Edit{
				{Op: notebook.SetSource, ID: "a", Source: "m"},
				{Op: notebook.SetSource, ID: "a", Source: "mine"},
				{Op: notebook.Insert, ID: "n", Kind: notebook.Cell, Source: "new", After: "a"},
				{Op: notebook.Delete, ID: "b"},
			} {
				if _, err := r.Edit(e); err != nil {
					t.Fatal(err)
				}
			}
			server := notebook.Notebook{Blocks: c.server.Document.Blocks}
			for _, command := range r.Receive(c.server) {
				if err := server.Apply(command.Edit); err != nil {
					t.Error(err)
				}
			}
			if diff := cmp.Diff(c.want, sourcesOf(server.Blocks)) + cmp.Diff(server.Blocks, r.Blocks); diff != "" {
				t.Error(diff)
			}
		})
	}
}
