package cpu

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

func init() {
	register((*compiler).combine)
	register((*compiler).reduce)
}

// An axis is a side of a tensor, with the step along it in each of two smaller tensors. One that repeats has a step of zero.
type axis struct {
	side  int
	steps [2]int
}

// axesOf returns four axes that go through a whole tensor, the innermost first. Neighbours along which a and b each
// repeat alike are joined, so that the inner ones are as long as can be.
func axesOf(whole, a, b *kernels.Tensor) ([4]axis, error) {
	axes, used, steps := [4]axis{{side: 1}, {side: 1}, {side: 1}, {side: 1}}, 0, [2]int{1, 1}
	if len(whole.Shape) != 4 || len(a.Shape) != 4 || len(b.Shape) != 4 {
		return axes, fmt.Errorf("%v, %v and %v should all have four sides", whole, a, b)
	}
	for i, side := range slices.Backward(whole.Shape) {
		next := axis{side: side}
		for j, t := range [...]*kernels.Tensor{a, b} {
			if t.Shape[i] == side {
				next.steps[j], steps[j] = steps[j], steps[j]*side
			} else if t.Shape[i] != 1 {
				return axes, fmt.Errorf("%v cannot be repeated to make %v", t, whole)
			}
		}
		switch last := &axes[max(used-1, 0)]; {
		case side == 1:
		case used > 0 && next.steps == [2]int{last.side * last.steps[0], last.side * last.steps[1]}:
			last.side *= side
		default:
			axes[used], used = next, used+1
		}
	}
	return axes, errors.Join(holds(kernels.F32, whole.Len(), whole), holds(kernels.F32, a.Len(), a), holds(kernels.F32, b.Len(), b))
}

// locate returns where position i of some axes lies in each of their two tensors.
func locate(axes []axis, i int) (offsets [2]int) {
	for _, a := range axes {
		offsets[0], offsets[1], i = offsets[0]+i%a.side*a.steps[0], offsets[1]+i%a.side*a.steps[1], i/a.side
	}
	return offsets
}

// combine takes the two inner axes as the columns and rows of matrices, and cuts those into blocks.
func (c *compiler) combine(o *kernels.Combine) error {
	axes, err := axesOf(o.Y, o.A, o.B)
	if err != nil {
		return err
	}
	if o.Operator >= kernels.Operators {
		return fmt.Errorf("there is no operator number %d", o.Operator)
	}
	kernel, operands, y := c.micro.Combine[o.Operator], [2][]float32{floats(o.A), floats(o.B)}, floats(o.Y)
	columns, rows := axes[0].side, axes[1].side
	width := min(columns, grain)
	height := evenly(rows, grain/width)
	across, down := ceilDiv(columns, width), ceilDiv(rows, height)
	local := reserve[float32](&c.localPlan, 2*height*width)
	c.spans(len(y)/(rows*columns)*down*across, grain/(height*width), func(w *worker, lo, hi int) {
		for block := lo; block < hi; block++ {
			matrix, row, column := block/across/down, block/across%down*height, block%across*width
			first, n, m := (matrix*rows+row)*columns+column, min(width, columns-column), min(height, rows-row)
			from, steps := operands, axes[1].steps
			for j, offset := range locate(axes[:], first) {
				if from[j] = from[j][offset:]; axes[0].steps[j] == 0 {
					from[j], steps[j] = stretch(local.in(&w.local)[j*height*width:][:m*n], from[j], steps[j], n)
				}
			}
			kernel(micro.Combine{A: from[0], B: from[1], Y: y[first:], Rows: m, AStep: steps[0], BStep: steps[1], YStep: columns}, 0, n)
		}
	})
	return nil
}

// stretch fills each row of a matrix with one of some values that lie a step apart. It returns the step between rows.
func stretch(matrix, values []float32, step, columns int) ([]float32, int) {
	for i, at := 0, 0; i < len(matrix); i, at = i+columns, at+step {
		for j := range columns {
			matrix[i+j] = values[at]
		}
	}
	return matrix, columns
}

func (c *compiler) reduce(o *kernels.Reduce) error {
	axes, err := axesOf(o.X, o.X, o.Y)
	if err = errors.Join(err, holds(kernels.F32, o.X.Len(), o.Factor)); err != nil {
		return err
	}
	if o.Operator != kernels.Plus && o.Operator != kernels.Larger {
		return errors.New("it can only add, or take the largest")
	}
	kept := func(a axis) bool { return a.steps[1] != 0 }
	if o.Operator == kernels.Plus && kept(axes[0]) && axes[1].side > 1 && axes[3].side == 1 {
		c.sumRows(o, axes[1].side, axes[0].side)
		return nil
	}
	// Any other case takes one result at a time, in float64.
	outer := slices.DeleteFunc(slices.Clone(axes[:]), func(a axis) bool { return !kept(a) })
	inner := append(slices.DeleteFunc(axes[:], kept), axis{side: 1})
	x, factor, y, scale, add := floats(o.X), floats(o.Factor), floats(o.Y), float64(o.Scale), o.Operator == kernels.Plus
	run, each := inner[0], len(x)/len(y)
	c.spans(len(y), grain/4/each, func(_ *worker, lo, hi int) {
		for j := lo; j < hi; j++ {
			first, sum, largest := locate(outer, j)[0], 0.0, math.Inf(-1)
			for r := range each / run.side {
				for n, i := 0, first+locate(inner[1:], r)[0]; n < run.side; n, i = n+1, i+run.steps[0] {
					v := float64(x[i])
					if factor != nil {
						v *= float64(factor[i])
					}
					if add {
						sum += v
					} else {
						largest = max(largest, v)
					}
				}
			}
			if !add {
				sum = largest
			}
			y[j] = float32(sum * scale)
		}
	})
	return nil
}

// sumRows plans a reduction that adds up the rows of each of some matrices, such as the pixels of each image.
func (c *compiler) sumRows(o *kernels.Reduce, rows, columns int) {
	x, factor, y, scale := floats(o.X), floats(o.Factor), floats(o.Y), float64(o.Scale)
	height := evenly(rows, min(max(chunkLines, grain/columns), 8*chunkLines))
	chunks := ceilDiv(rows, height)
	partial := reserve[float32](&c.sharedPlan, chunks*len(y))
	c.spans(partial.len/columns, grain/(height*columns), func(_ *worker, lo, hi int) {
		for i := lo; i < hi; i++ {
			row, sum := i%chunks*height, partial.in(&c.shared)[i*columns:][:columns]
			first := (i/chunks*rows + row) * columns
			clear(sum)
			c.micro.SumRows(micro.SumRows{X: x[first:], Factor: micro.Skip(factor, first), Sum: sum, Rows: min(height, rows-row), Step: columns}, 0, columns)
		}
	})
	c.spans(len(y)/columns, grain/4/(chunks*columns), func(_ *worker, lo, hi int) {
		for matrix := lo; matrix < hi; matrix++ {
			sums := partial.in(&c.shared)[matrix*chunks*columns:][:chunks*columns]
			for j := range columns {
				sum := 0.0
				for i := j; i < len(sums); i += columns {
					sum += float64(sums[i])
				}
				y[matrix*columns+j] = float32(sum * scale)
			}
		}
	})
}
