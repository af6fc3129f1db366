package reference

import "pith/kernels"

func activate(a kernels.Activation, v float64) float64 {
	switch a {
	case kernels.ReLU:
		return max(v, 0)
	case kernels.ReLU6:
		return min(max(v, 0), 6)
	}
	return v
}

func add(o *kernels.Add) {
	y, b := load(o.A), loadOrZeros(o.B, o.Y.Len())
	for i := range y {
		y[i] = activate(o.Activation, y[i]+b[i])
	}
	store(o.Y, y)
}

func reluGrad(o *kernels.ReLUGrad) { store(o.DX, throughReLU(load(o.DY), load(o.Y))) }

// throughReLU keeps the gradient where the ReLU let its input through, which its output y shows.
func throughReLU(dy, y []float64) []float64 {
	dx := make([]float64, len(dy))
	for i := range dx {
		if y[i] > 0 {
			dx[i] = dy[i]
		}
	}
	return dx
}
