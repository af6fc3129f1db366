package micro

// A stencil is a 3×3 depthwise convolution of one row. It does so little with each value that a Product's tables and
// the copy that gives them their padding would take longer than the arithmetic, so it reads the image where it lies.

// StencilCells is the number of cells in the window.
const StencilCells = 9

// Window is the way of a 3×3 window along a row. It takes Pixels places, at least two, that lie Stride pixels apart.
type Window[T float32 | int8] struct {
	// These start at the first pixel of each row under the window. A row of padding must be there in memory.
	Above, Middle, Below []T
	// Step is the number of elements from one pixel to the next, here and in the output. Stride is 1 or 2.
	Step, Stride, Pixels int
	// Left is 1 if the window's first place starts on a pixel of padding, and Right if its last ends on one. Else they are 0.
	Left, Right int
}

// cells returns column j of the values under the window at place m.
func (w *Window[T]) cells(m, j int, padding T) (values [StencilCells]T) {
	for r, row := range [...][]T{w.Above, w.Middle, w.Below} {
		for s := range 3 {
			if m == 0 && s < w.Left || m == w.Pixels-1 && s > 2-w.Right {
				values[3*r+s] = padding
			} else {
				values[3*r+s] = row[(m*w.Stride+s-w.Left)*w.Step+j]
			}
		}
	}
	return values
}

// Stencil convolves floats. Its Weights are packed as a Product's B, and its Output has no Addend.
type Stencil struct {
	Window  Window[float32]
	Weights []float32
	Output  FloatOutput
}

func stencil(p Stencil, lo, hi int) {
	for m := range p.Window.Pixels {
		for j := lo; j < hi; j++ {
			weights, sum := p.Weights[j/Panel*Panel*StencilCells+j%Panel:], float32(0)
			for k, v := range p.Window.cells(m, j, 0) {
				sum += v * weights[k*Panel]
			}
			p.Output.put(m*p.Window.Step, j, sum)
		}
	}
}

// StencilGrad adds the gradient of the weight in cell k of column j to Sums[k·Step + j].
type StencilGrad struct {
	Window   Window[float32]
	DY, Sums []float32
}

func stencilGrad(p StencilGrad, lo, hi int) {
	for m := range p.Window.Pixels {
		for j := lo; j < hi; j++ {
			for k, v := range p.Window.cells(m, j, 0) {
				p.Sums[k*p.Window.Step+j] += v * p.DY[m*p.Window.Step+j]
			}
		}
	}
}

// IntStencil convolves integers as they are stored, and rounds float32(sum + bias)·multiplier to Y. Padding holds Zero.
type IntStencil struct {
	Window   Window[int8]
	Zero     int32
	Panels   []StencilPanel
	Y        []int8
	Rounding Rounding
}

// StencilPanel holds the constants of 16 columns, in the order that interleaving two vectors of int16 leaves them in:
// columns 0 to 3 and 8 to 11, and then the others.
type StencilPanel struct {
	Weights    [5][Panel][2]int16
	Bias       [Panel]int32
	Multiplier [Panel]float32
}

// stencilSlots says in which pair of weights each cell is, and on which side. The upper two rows pair up column by
// column, and the third with itself.
var stencilSlots = [StencilCells][2]int{{0, 0}, {1, 0}, {2, 0}, {0, 1}, {1, 1}, {2, 1}, {3, 0}, {3, 1}, {4, 1}}

func interleaved(j int) int { return j&3 | j&4<<1 | j&8>>1 }

// Set fills in a column.
func (p *StencilPanel) Set(j int, weights []int8, bias int32, multiplier float32) {
	i := interleaved(j)
	for k, slot := range stencilSlots {
		p.Weights[slot[0]][i][slot[1]] = int16(weights[k])
	}
	p.Bias[i], p.Multiplier[i] = bias, multiplier
}

func intStencil(p IntStencil, lo, hi int) {
	for m := range p.Window.Pixels {
		for j := lo; j < hi; j++ {
			panel, i := &p.Panels[j/Panel], interleaved(j)
			sum := panel.Bias[i]
			for k, v := range p.Window.cells(m, j, int8(p.Zero)) {
				sum += int32(v) * int32(panel.Weights[stencilSlots[k][0]][i][stencilSlots[k][1]])
			}
			p.Y[m*p.Window.Step+j] = p.Rounding.round(float32(sum) * panel.Multiplier[i])
		}
	}
}
