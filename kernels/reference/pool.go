package reference

import (
	"math"

	"pith/kernels"
)

// pooled visits every pair of an input x[i] and an output y[k] whose window covers it. Channels do not mix.
func pooled(w kernels.Window, x, y *kernels.Tensor, visit func(i, k, place int)) {
	channels := x.Channels()
	slide(w, x, y, func(from, to, place int) {
		for c := range channels {
			visit(from*channels+c, to*channels+c, place)
		}
	})
}

func area(w kernels.Window) float64 { return float64(w.Size.H * w.Size.W) }

func maxPool(o *kernels.MaxPool) {
	x, y := load(o.X), make([]float64, o.Y.Len())
	argmax, seen := make([]float64, len(y)), make([]bool, len(y))
	pooled(o.Window, o.X, o.Y, func(i, k, place int) {
		if !seen[k] || x[i] > y[k] || math.IsNaN(x[i]) {
			y[k], argmax[k], seen[k] = x[i], float64(place), true
		}
	})
	store(o.Y, y)
	store(o.Argmax, argmax)
}

func maxPoolGrad(o *kernels.MaxPoolGrad) {
	dy, argmax, dx := load(o.DY), load(o.Argmax), make([]float64, o.DX.Len())
	pooled(o.Window, o.DX, o.DY, func(i, k, place int) {
		if int(argmax[k]) == place {
			dx[i] += dy[k]
		}
	})
	store(o.DX, dx)
}

func avgPool(o *kernels.AvgPool) {
	x, y := load(o.X), make([]float64, o.Y.Len())
	pooled(o.Window, o.X, o.Y, func(i, k, _ int) { y[k] += x[i] / area(o.Window) })
	store(o.Y, y)
}

func avgPoolGrad(o *kernels.AvgPoolGrad) {
	dy, dx := load(o.DY), make([]float64, o.DX.Len())
	pooled(o.Window, o.DX, o.DY, func(i, k, _ int) { dx[i] += dy[k] / area(o.Window) })
	store(o.DX, dx)
}
