package cpu

import (
	"errors"
	"fmt"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

func init() {
	register((*compiler).centralize)
	register((*compiler).covariance)
	register((*compiler).precondition)
}

// realChannels checks that t is F32, and has four sides and at least that many channels.
func realChannels(t *kernels.Tensor, channels int) error {
	if len(t.Shape) != 4 || channels < 1 || channels > t.Channels() {
		return fmt.Errorf("a tensor of %v cannot have %d real channels", t, channels)
	}
	return holds(kernels.F32, t.Len(), t)
}

// blocksOf checks that t holds the blocks of a matrix of that size.
func blocksOf(t *kernels.Tensor, size int) error {
	side := t.Channels()
	return holds(kernels.F32, ceilDiv(size, side)*side*side, t)
}

// rowStarts returns where the first rows of a matrix of that width start.
func rowStarts(rows, width int) []int {
	starts := make([]int, rows)
	for i := range starts {
		starts[i] = i * width
	}
	return starts
}

// matrixProduct returns the product whose right matrix is b, and whose result goes to y. Both have rows of that width.
func matrixProduct(a []float32, rows, taps []int, b, y []float32, width int, yRows []int) micro.Product[float32, micro.FloatOutput] {
	return micro.Product[float32, micro.FloatOutput]{
		A: a, Rows: rows, Taps: taps, B: b, TapStep: width, PanelStep: micro.Panel,
		Places: yRows[:len(rows)], Output: micro.FloatOutput{Y: y, Floor: linear},
	}
}

func (c *compiler) centralize(o *kernels.Centralize) error {
	if err := realChannels(o.Grad, o.Inputs); err != nil {
		return err
	}
	grad, padded, width := floats(o.Grad), o.Grad.Channels(), o.Grad.Len()/o.Grad.Shape[0]
	c.spans(o.Grad.Shape[0], grain/width, func(_ *worker, lo, hi int) {
		for row := lo; row < hi; row++ {
			sum := 0.0
			for at := row * width; at < (row+1)*width; at += padded {
				for _, v := range grad[at:][:o.Inputs] {
					sum += float64(v)
				}
			}
			mean := float32(sum / float64(width/padded*o.Inputs))
			for at := row * width; at < (row+1)*width; at += padded {
				for i := range o.Inputs {
					grad[at+i] -= mean
				}
			}
		}
	})
	return nil
}

// covariance gives each block a task, which copies its columns of some patches into a matrix, and adds that
// matrix's product with itself.
func (c *compiler) covariance(o *kernels.Covariance) error {
	places, side := o.Size.H*o.Size.W, o.Blocks.Channels()
	if err := errors.Join(realChannels(o.X, o.Inputs), blocksOf(o.Blocks, o.Inputs*places)); err != nil {
		return err
	}
	const chunk = 64
	x, blocks, out := floats(o.X), floats(o.Blocks), o.Positions(sides(o.X))
	images, height, width, padded := o.X.NHWC()
	room, columns, rows := reserve[float32](&c.localPlan, chunk*side), rowStarts(side, 1), rowStarts(max(side, chunk), side)
	c.parallel(len(blocks)/side/side, func(w *worker, task int) {
		patches, block := room.in(&w.local), blocks[task*side*side:][:side*side]
		clear(block)
		for first, all := 0, images*out.H*out.W; first < all; first += chunk {
			count := min(chunk, all-first)
			clear(patches)
			for position := first; position < first+count; position++ {
				n, top, left := position/(out.H*out.W), position/out.W%out.H*o.Stride.H-o.Pad.Top, position%out.W*o.Stride.W-o.Pad.Left
				for column := task * side; column < min((task+1)*side, o.Inputs*places); column++ {
					i, j := top+column%places/o.Size.W*(o.Gap.H+1), left+column%o.Size.W*(o.Gap.W+1)
					if 0 <= i && i < height && 0 <= j && j < width {
						patches[(position-first)*side+column-task*side] = x[((n*height+i)*width+j)*padded+column/places]
					}
				}
			}
			p := matrixProduct(patches, columns, rows[:count], patches, block, side, rows)
			p.Output.Addend = block
			c.micro.Dense(p, 0, side)
		}
	})
	return nil
}

// precondition gives a task to each tile of the gradient, which meets just one block on either side.
func (c *compiler) precondition(o *kernels.Precondition) error {
	if err := realChannels(o.Grad, o.Inputs); err != nil {
		return err
	}
	filters, height, width, padded := o.Grad.NHWC()
	if o.Outputs > filters {
		return fmt.Errorf("a tensor of %v cannot have %d real filters", o.Grad, o.Outputs)
	}
	places, tall, wide := height*width, o.Left.Channels(), o.Right.Channels()
	rows, columns := rowStarts(o.Outputs, places*padded), make([]int, o.Inputs*places)
	for column := range columns {
		columns[column] = column%places*padded + column/places
	}
	grad, left, right, across := floats(o.Grad), floats(o.Left), floats(o.Right), ceilDiv(len(columns), wide)
	leftRows, leftColumns, tileRows := rowStarts(tall, tall), rowStarts(tall, 1), rowStarts(tall, wide)
	halfRoom, wholeRoom := reserve[float32](&c.localPlan, tall*wide), reserve[float32](&c.localPlan, tall*wide)
	c.parallel(ceilDiv(len(rows), tall)*across, func(w *worker, task int) {
		i, j, half, whole := task/across, task%across, halfRoom.in(&w.local), wholeRoom.in(&w.local)
		rows, columns := rows[i*tall:min((i+1)*tall, len(rows))], columns[j*wide:min((j+1)*wide, len(columns))]
		c.micro.Dense(matrixProduct(grad, rows, columns, right[j*wide*wide:], half, wide, tileRows), 0, len(columns))
		c.micro.Dense(matrixProduct(left[i*tall*tall:], leftRows[:len(rows)], leftColumns[:len(rows)], half, whole, wide, tileRows), 0, len(columns))
		for m, row := range rows {
			for k, column := range columns {
				grad[row+column] = whole[m*wide+k]
			}
		}
	})
	return errors.Join(blocksOf(o.Left, len(rows)), blocksOf(o.Right, len(columns)))
}
