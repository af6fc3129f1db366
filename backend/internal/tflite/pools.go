package tflite

import (
	"math"
	"slices"

	"pith/backend/internal/model"
)

func maxPool(s site) *tensor {
	x, w := s.x[0], s.Window.WithoutCeil(s.in)
	// LiteRT's pool has no gaps, and a border of zeros is harmless only where zero is the grid's least value. Otherwise
	// the windows are laid side by side, each with a cell of its own in place of any padding.
	if _, own := ownPadding(x, w); w.Gap != [2]int{} || !own && x.grid.Zero != math.MinInt8 {
		for axis := range 2 {
			side, gap := x.shape[rowAxis+axis], w.Gap[axis]+1
			var places []int
			for place := range s.out.Sides()[1+axis] {
				var cells []int
				for cell := range w.Size[axis] {
					if at := place*w.Stride[axis] - w.Pad[axis] + cell*gap; 0 <= at && at < side {
						cells = append(cells, at)
					}
				}
				places = slices.Concat(places, cells, slices.Repeat(cells[:1], w.Size[axis]-len(cells)))
			}
			x = s.take(x, rowAxis+axis, places)
		}
		w = model.Window{Size: w.Size, Stride: w.Size}
	}
	x, padding := s.padFor(x, w)
	return s.step(opMaxPool, []any{padding, w.Stride[1], w.Stride[0], w.Size[1], w.Size[0]}, sides(s.out), x.grid, x)
}

// run is some evenly spaced windows along one axis, which have the same size and the same divisor.
type run struct{ start, count, stride, size, divisor int }

// extend adds one window to a list of runs.
func extend(runs []run, start, size, divisor int) []run {
	if len(runs) > 0 {
		r := &runs[len(runs)-1]
		if r.size == size && r.divisor == divisor && (r.count == 1 || start == r.start+r.count*r.stride) {
			r.stride, r.count = (start-r.start)/r.count, r.count+1
			return runs
		}
	}
	return append(runs, run{start: start, count: 1, stride: 1, size: size, divisor: divisor})
}

// cells returns the places that a run covers.
func (r run) cells() model.Range {
	return model.Range{Start: r.start, Count: (r.count-1)*r.stride + r.size, Step: 1}
}

// average computes each block of like windows as a depthwise convolution with weights of one. LiteRT's own pool would
// round to the input's grid, and never counts padding.
func (s site) average(x *tensor, runs [2][]run) *tensor {
	var bands []*tensor
	for _, rows := range runs[0] {
		var blocks []*tensor
		for _, columns := range runs[1] {
			block := s.slice(x, [3]model.Range{{Count: s.in.C, Step: 1}, rows.cells(), columns.cells()})
			f := filters{
				weights: slices.Repeat([]int8{1}, s.in.C*rows.size*columns.size), groups: s.in.C,
				scales: []float32{1 / float32(rows.divisor*columns.divisor)}, bias: make([]int32, s.in.C),
			}
			blocks = append(blocks, s.convolve(block, f, model.Window{Size: [2]int{rows.size, columns.size}, Stride: [2]int{rows.stride, columns.stride}}))
		}
		bands = append(bands, s.join(blocks, columnAxis))
	}
	return s.join(bands, rowAxis)
}

func averagePool(s site) *tensor {
	w := s.Window
	var runs [2][]run
	for axis := range runs {
		for place := range s.out.Sides()[1+axis] {
			runs[axis] = extend(runs[axis], place*w.Stride[axis], w.Size[axis], w.Covered(axis, place, s.in.Sides()[1+axis], !s.ExcludePad))
		}
	}
	return s.average(s.border(s.x[0], w.WithoutCeil(s.in).Pad), runs)
}

// adaptivePool averages each different window once, and repeats the results where the map grows.
func adaptivePool(s site) *tensor {
	var runs [2][]run
	var places [2][]int
	for axis := range runs {
		from, to := s.in.Sides()[1+axis], s.out.Sides()[1+axis]
		last, windows := [2]int{}, 0
		for place := range to {
			if first, end := s.Sources(1+axis, place, from, to); last != [2]int{first, end} {
				runs[axis], last, windows = extend(runs[axis], first, end-first, end-first), [2]int{first, end}, windows+1
			}
			places[axis] = append(places[axis], windows-1)
		}
	}
	return s.take(s.take(s.average(s.x[0], runs), rowAxis, places[0]), columnAxis, places[1])
}
