package protocol

import (
	"bytes"
	"math"
	"testing"

	"github.com/apache/arrow/go/v14/arrow/ipc"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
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
