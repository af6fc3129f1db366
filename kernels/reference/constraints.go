package reference

import (
	"pith/kernels"
	"pith/kernels/host"
)

func mask(o *kernels.Mask) {
	x, rounded := load(o.X), loadOrZeros(o.Rounded, o.X.Len())
	for i, keep := range host.View[int8](o.Keep) {
		if keep == 0 {
			x[i], rounded[i] = 0, 0
		}
	}
	store(o.X, x)
	store(o.Rounded, rounded)
}

func tie(o *kernels.Tie) {
	x, rounded := load(o.X), loadOrZeros(o.Rounded, o.X.Len())
	starts, members := host.View[int32](o.Starts), host.View[int32](o.Members)
	for set := range len(starts) - 1 {
		own, sum := members[starts[set]:starts[set+1]], 0.0
		for _, i := range own {
			sum += x[i]
		}
		for _, i := range own {
			x[i] = sum / float64(len(own))
			rounded[i] = x[i]
		}
	}
	store(o.X, x)
	store(o.Rounded, rounded)
}
