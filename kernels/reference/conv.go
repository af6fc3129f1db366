package reference

import "pith/kernels"

// products visits every multiplication of a convolution, as y[k] += x[i]·w[j].
//
// The channels fall into groups, and a filter sees only the input channels of its own group.
func products(g kernels.Geometry, x, y *kernels.Tensor, visit func(i, j, k int)) {
	channels, filters := x.Channels(), y.Channels()
	perGroup, places := channels/g.Groups, g.Size.H*g.Size.W
	slide(g.Window, x, y, func(from, to, place int) {
		for filter := range filters {
			first := filter / (filters / g.Groups) * perGroup
			for c := range perGroup {
				visit(from*channels+first+c, (filter*places+place)*perGroup+c, to*filters+filter)
			}
		}
	})
}

func conv(o *kernels.Conv) {
	x, w := load(o.X), load(o.W)
	bias, y := loadOrZeros(o.Bias, o.Y.Channels()), loadOrZeros(o.Residual, o.Y.Len())
	products(o.Geometry, o.X, o.Y, func(i, j, k int) { y[k] += x[i] * w[j] })
	for k := range y {
		y[k] = activate(o.Activation, y[k]+bias[k%len(bias)])
	}
	store(o.Y, y)
}

// Both gradients walk the same products. Each x[i]·w[j] moved y[k], so x[i] is owed dy[k]·w[j], and w[j] dy[k]·x[i].

func convGradInput(o *kernels.ConvGradInput) {
	dy, w, dx := load(o.DY), load(o.W), loadOrZeros(o.Addend, o.DX.Len())
	products(o.Geometry, o.DX, o.DY, func(i, j, k int) { dx[i] += dy[k] * w[j] })
	store(o.DX, dx)
}

func convGradFilter(o *kernels.ConvGradFilter) {
	x, dy, dw := load(o.X), load(o.DY), make([]float64, o.DW.Len())
	products(o.Geometry, o.X, o.DY, func(i, j, k int) { dw[j] += dy[k] * x[i] })
	store(o.DW, dw)
}

func channelSum(o *kernels.ChannelSum) {
	sum := make([]float64, o.Sum.Len())
	for i, v := range load(o.X) {
		sum[i%len(sum)] += v
	}
	store(o.Sum, sum)
}
