package readable

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"pith/backend/protocol"
)

func TestOrderIsTheStartOfAStableSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), -1, 0, 2, 3, 7}), 0, 400).Draw(t, "values")
		sign, count := rapid.SampledFrom([]float64{1, -1}).Draw(t, "sign"), rapid.IntRange(0, 50).Draw(t, "count")
		var known, missing []int
		for row, v := range values {
			if math.IsNaN(v) {
				missing = append(missing, row)
			} else {
				known = append(known, row)
			}
		}
		slices.SortStableFunc(known, func(a, b int) int { return cmp.Compare(sign*values[a], sign*values[b]) })
		table := &protocol.Table{Columns: []protocol.Column{{Numbers: values}}}
		if got, want := Order(table, &table.Columns[0], sign < 0, count), slices.Concat(known, missing)[:min(count, len(values))]; !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestNamesSortByTheirNumbersAndStayText(t *testing.T) {
	table := &protocol.Table{Columns: []protocol.Column{
		{Format: protocol.FormatText, Texts: []string{"Conv10", "", "conv2.b", "<b>", "conv2"}}, {Name: "too short", Numbers: []float64{1}},
	}}
	if got := Order(table, &table.Columns[0], false, 9); !slices.Equal(got, []int{3, 4, 2, 0, 1}) {
		t.Errorf("the order is %v", got)
	}
	if got := Rows(table, []int{3}); got != `<tr><td class="words">&lt;b&gt;</td><td></td></tr>` {
		t.Errorf("the row is %s", got)
	}
}
