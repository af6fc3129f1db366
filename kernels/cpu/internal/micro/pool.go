package micro

import "math"

// Pool describes max pooling over pixels whose windows all have the same cells inside the image. Pixel m is at
// Places[m] in Y and Argmax, and its cell k, whose number in the window is Cells[k], is at Rows[m] + Taps[k] in X.
// There is at least one tap.
//
// The gradient runs the other way: it adds each value of Y to the winner's place in X.
type Pool[T float32 | int8] struct {
	X, Y         []T
	Argmax       []uint8 // optional going forward
	Rows, Places []int
	Taps         []int
	Cells        []int32
}

func maxPool(p Pool[float32], lo, hi int) {
	for m, row := range p.Rows {
		for j := lo; j < hi; j++ {
			best, winner := p.X[row+p.Taps[0]+j], p.Cells[0]
			for k, tap := range p.Taps {
				if v := p.X[row+tap+j]; v > best || math.IsNaN(float64(v)) {
					best, winner = v, p.Cells[k]
				}
			}
			p.Y[p.Places[m]+j] = best
			if p.Argmax != nil {
				p.Argmax[p.Places[m]+j] = uint8(winner)
			}
		}
	}
}

func maxPoolGrad(p Pool[float32], lo, hi int) {
	for m, row := range p.Rows {
		for k, tap := range p.Taps {
			for j := lo; j < hi; j++ {
				if int32(p.Argmax[p.Places[m]+j]) == p.Cells[k] {
					p.X[row+tap+j] += p.Y[p.Places[m]+j]
				}
			}
		}
	}
}

func intMaxPool(p Pool[int8], lo, hi int) {
	for m, row := range p.Rows {
		for j := lo; j < hi; j++ {
			best := int8(math.MinInt8)
			for _, tap := range p.Taps {
				best = max(best, p.X[row+tap+j])
			}
			p.Y[p.Places[m]+j] = best
		}
	}
}
