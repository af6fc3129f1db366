package readable

import (
	"fmt"
	"math"
	"strings"

	"pith/backend/protocol"
)

const (
	// tensorColumns is how much of a tensor's last axis is drawn.
	tensorColumns = 32
	// mostAxes is how many axes a row is numbered along. Beyond that, rows are simply counted.
	mostAxes = 16
)

// Tensor lays a tensor out with its last axis across and the others down, and returns a caption that sums it up.
func Tensor(o protocol.Output) (string, *protocol.Table) {
	caption := strings.TrimSpace(o.Text + " Tensor of shape " + tuple(o.Shape))
	if o.Table.Rows() == 0 || len(o.Table.Columns[0].Numbers) == 0 {
		return caption, nil
	}
	values := o.Table.Columns[0]
	summary := protocol.Column{Format: protocol.FormatGeneral, Numbers: []float64{math.Inf(1), math.Inf(-1), 0}}
	low, high, mean := &summary.Numbers[0], &summary.Numbers[1], &summary.Numbers[2]
	for _, v := range values.Numbers {
		*low, *high, *mean = min(*low, v), max(*high, v), *mean+v/float64(len(values.Numbers))
	}
	if math.IsNaN(*mean) {
		caption += ", with values that are not numbers (blank)"
	} else {
		caption += fmt.Sprintf(", from %s to %s, mean %s", summary.Cell(0), summary.Cell(1), summary.Cell(2))
	}

	across, down := 1, []int(nil)
	if n := len(o.Shape); n > 0 {
		across, down = max(1, o.Shape[n-1]), o.Shape[:n-1]
	}
	if len(down) == 0 && across > tensorColumns { // A long vector reads better downwards.
		across, down = 1, o.Shape
	}
	if len(down) > mostAxes {
		down = []int{len(values.Numbers)}
	}
	rows := len(values.Numbers) / across
	table := &protocol.Table{}
	if len(down) > 0 {
		table.Columns = append(table.Columns, protocol.Column{Format: protocol.FormatText, Texts: indices(down, rows)})
	}
	for i := range min(across, tensorColumns) {
		column := protocol.Column{Name: fmt.Sprint(i), Format: values.Format, Numbers: make([]float64, rows)}
		for row := range rows {
			column.Numbers[row] = values.Numbers[row*across+i]
		}
		if across == 1 {
			column.Name = "value"
		}
		table.Columns = append(table.Columns, column)
	}
	if across > tensorColumns {
		caption += fmt.Sprintf("; the first %d of %d columns", tensorColumns, across)
	}
	return caption, table
}

// indices returns the first positions of a shape in row-major order, such as "0, 2".
func indices(shape []int, count int) []string {
	all, position := make([]string, count), make([]int, len(shape))
	for i := range all {
		all[i] = strings.Trim(tuple(position), "()")
		for axis := len(shape) - 1; axis >= 0; axis-- {
			if position[axis]++; position[axis] < shape[axis] {
				break
			}
			position[axis] = 0
		}
	}
	return all
}

func tuple(values []int) string {
	return "(" + strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", ") + ")"
}
