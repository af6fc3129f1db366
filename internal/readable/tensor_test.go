package readable

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/protocol"
)

func TestTensorTable(t *testing.T) {
	tensor := func(shape []int, values ...float64) protocol.Output {
		return protocol.Output{Shape: shape, Table: &protocol.Table{Columns: []protocol.Column{{Numbers: values}}}}
	}
	caption, table := Tensor(tensor([]int{2, 2, 2}, 1, 2, 3, 4, 5, 6, 7, 8))
	want := []protocol.Column{
		{Format: protocol.FormatText, Texts: []string{"0, 0", "0, 1", "1, 0", "1, 1"}},
		{Name: "0", Numbers: []float64{1, 3, 5, 7}},
		{Name: "1", Numbers: []float64{2, 4, 6, 8}},
	}
	if diff := cmp.Diff(want, table.Columns); diff != "" || caption != "Tensor of shape (2, 2, 2), from 1 to 8, mean 4.5" {
		t.Error(caption, diff)
	}
	for _, c := range []struct {
		tensor        protocol.Output
		rows, columns int
	}{{tensor(nil, 3), 1, 1}, {tensor([]int{40}, make([]float64, 40)...), 40, 2}, {tensor([]int{2, 40}, make([]float64, 80)...), 2, 33}} {
		if _, table := Tensor(c.tensor); table.Rows() != c.rows || len(table.Columns) != c.columns {
			t.Errorf("shape %v has %d rows of %d", c.tensor.Shape, table.Rows(), len(table.Columns))
		}
	}
	if _, table := Tensor(tensor([]int{0, 3})); table != nil {
		t.Error("an empty tensor has a table")
	}
}
