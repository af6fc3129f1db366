package reference

import (
	"math"

	"pith/kernels"
	"pith/kernels/host"
)

var operators = [kernels.Operators]func(a, b float64) float64{
	kernels.Plus:    func(a, b float64) float64 { return a + b },
	kernels.Minus:   func(a, b float64) float64 { return a - b },
	kernels.Times:   func(a, b float64) float64 { return a * b },
	kernels.Over:    func(a, b float64) float64 { return a / b },
	kernels.Larger:  func(a, b float64) float64 { return max(a, b) },
	kernels.Smaller: func(a, b float64) float64 { return min(a, b) },
	kernels.Equal: func(a, b float64) float64 {
		if a == b {
			return 1
		}
		return 0
	},
}

// repeated returns the element of small that stands at element i of large, when small's sides of 1 are repeated.
func repeated(small, large *kernels.Tensor, i int) (j int) {
	stride := 1
	for axis := len(large.Shape) - 1; axis >= 0; axis-- {
		j += i % large.Shape[axis] % small.Shape[axis] * stride
		i, stride = i/large.Shape[axis], stride*small.Shape[axis]
	}
	return j
}

func combine(o *kernels.Combine) {
	a, b, y := load(o.A), load(o.B), make([]float64, o.Y.Len())
	for i := range y {
		y[i] = operators[o.Operator](a[repeated(o.A, o.Y, i)], b[repeated(o.B, o.Y, i)])
	}
	store(o.Y, y)
}

func reduce(o *kernels.Reduce) {
	x, y := load(o.X), make([]float64, o.Y.Len())
	if o.Factor != nil {
		for i, factor := range load(o.Factor) {
			x[i] *= factor
		}
	}
	for j := range y {
		if o.Operator == kernels.Larger {
			y[j] = math.Inf(-1)
		}
	}
	for i, v := range x {
		j := repeated(o.Y, o.X, i)
		y[j] = operators[o.Operator](y[j], v)
	}
	for j := range y {
		y[j] *= float64(o.Scale)
	}
	store(o.Y, y)
}

func concat(o *kernels.Concat) {
	y, at := make([]float64, o.Y.Len()), o.At
	for _, p := range o.Parts {
		x := load(p.X)
		for pixel := range len(y) / o.Y.Channels() {
			copy(y[pixel*o.Y.Channels()+at:], x[pixel*p.X.Channels()+p.From:][:p.Count])
		}
		at += p.Count
	}
	store(o.Y, y)
}

func route(o *kernels.Route) {
	x, y := load(o.X), make([]float64, o.Y.Len())
	starts, sources := host.View[int32](o.Starts), host.View[int32](o.Sources)
	inputs, outputs := len(x)/o.X.Shape[0], len(y)/o.Y.Shape[0]
	for k := range y {
		image, i := k/outputs, k%outputs
		for _, source := range sources[starts[i]:starts[i+1]] {
			y[k] += x[image*inputs+int(source)]
		}
	}
	store(o.Y, y)
}

func dropout(o *kernels.Dropout) {
	y, key := load(o.X), kernels.Scramble(o.Key+uint32(host.View[int32](o.Clock)[kernels.ClockStep]))
	for i := range y {
		if y[i] /= 1 - float64(o.Rate); kernels.Scramble(key^(o.First+uint32(i)))>>8 < uint32(o.Rate*(1<<24)) {
			y[i] = 0
		}
	}
	store(o.Y, y)
}
