package cpu

import (
	"flag"
	"log"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"pith/kernels"
	"pith/kernels/devicetest"
)

// TestMain makes the random cases the same in every run, unless -rapid.seed asks for others: a tensor of one value can
// cancel to nearly zero by chance, and then no float32 sum is within a share of it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// juries returns a jury for each of Sets.
func juries(t *testing.T) (all []kernels.Device) {
	for _, set := range Sets() {
		all = append(all, newJury(t, set))
	}
	return all
}

// eachDevice checks a property on random cases, with any set of kernels. The portable one also checks the bounds of
// every plan.
func eachDevice(t *testing.T, draw func(*rapid.T) []devicetest.Case) {
	devices := juries(t)
	rapid.Check(t, func(t *rapid.T) {
		for _, c := range draw(t) {
			devicetest.Check(t, rapid.SampledFrom(devices).Draw(t, "device"), kernels.FP32, c)
		}
	})
}

func between(t *rapid.T, name string, low, high int) int {
	return rapid.IntRange(low, high).Draw(t, name)
}

// drawWindow returns a window, and the size of an image that it fits. With touching, it never lies wholly in the padding.
func drawWindow(t *rapid.T, touching bool) (kernels.Window, kernels.Size) {
	along := func() (size, gap, stride, before, after, side int) {
		size, stride = between(t, "size", 1, 5), between(t, "stride", 1, 4)
		gap = rapid.SampledFrom([]int{0, 0, 0, 1, 2, 3}).Draw(t, "gap")
		span := size + (size-1)*gap
		most, least := span+1, 1
		if touching {
			most, least = span-1, gap+1
		}
		before, after = between(t, "before", 0, most), between(t, "after", 0, most)
		return size, gap, stride, before, after, max(least, span-before-after) + between(t, "more", 0, 9)
	}
	var w kernels.Window
	var image kernels.Size
	w.Size.H, w.Gap.H, w.Stride.H, w.Pad.Top, w.Pad.Bottom, image.H = along()
	w.Size.W, w.Gap.W, w.Stride.W, w.Pad.Left, w.Pad.Right, image.W = along()
	return w, image
}

func allOf(c devicetest.Conv) []devicetest.Case {
	return []devicetest.Case{c.Training(), c.Fused(), c.Integer()}
}

func TestAnyConvolution(t *testing.T) {
	eachDevice(t, func(t *rapid.T) []devicetest.Case {
		window, image := drawWindow(t, false)
		c := devicetest.Conv{N: between(t, "images", 1, 5), H: image.H, W: image.W}
		c.Window, c.Groups = window, rapid.SampledFrom([]int{1, 1, 1, 2, 3}).Draw(t, "groups")
		c.C, c.K = c.Groups*between(t, "channels", 1, 18/c.Groups), c.Groups*between(t, "filters", 1, 36/c.Groups)
		switch rapid.SampledFrom([]string{"any", "any", "any", "depthwise", "half a panel"}).Draw(t, "kind") {
		case "depthwise":
			c.Groups, c.C = c.K, c.K
		case "half a panel":
			c.Groups, c.K, c.Stride.W = 1, 8, 1
		}
		return allOf(c)
	})
}

func TestAnyStencil(t *testing.T) {
	eachDevice(t, func(t *rapid.T) []devicetest.Case {
		channels := between(t, "channels", 2, 43)
		c := devicetest.Conv{N: between(t, "images", 1, 2), H: between(t, "height", 3, 6), W: between(t, "width", 3, 8), C: channels, K: channels}
		c.Window, c.Groups = devicetest.Square(3, 1, 0), channels
		c.Stride = kernels.Size{H: between(t, "stride", 1, 3), W: between(t, "stride", 1, 2)}
		c.Pad = kernels.Insets{
			Top: between(t, "top", 0, 3), Bottom: between(t, "bottom", 0, 3), Left: between(t, "left", 0, 1), Right: between(t, "right", 0, 2),
		}
		return allOf(c)
	})
}

func TestAnyWinogradConvolution(t *testing.T) {
	eachDevice(t, func(t *rapid.T) []devicetest.Case {
		c := devicetest.Conv{
			N: between(t, "images", 1, 2), H: between(t, "height", 3, 9), W: between(t, "width", 3, 9),
			C: 8 * between(t, "channels", 1, 3), K: 8 * between(t, "filters", 1, 3),
		}
		c.Window, c.Groups = devicetest.Square(3, 1, 0), 1
		for _, side := range []*int{&c.Pad.Top, &c.Pad.Left, &c.Pad.Bottom, &c.Pad.Right} {
			*side = between(t, "padding", 0, 3)
		}
		return []devicetest.Case{rapid.SampledFrom(allOf(c)).Draw(t, "case")}
	})
}

func TestAnyPooling(t *testing.T) {
	eachDevice(t, func(t *rapid.T) []devicetest.Case {
		w, image := drawWindow(t, true)
		n, channels, out := between(t, "images", 1, 4), between(t, "channels", 1, 43), w.Positions(image)
		return []devicetest.Case{pooling(w, []int{n, image.H, image.W, channels}, []int{n, out.H, out.W, channels})}
	})
}

func pooling(w kernels.Window, in, out []int) devicetest.Case {
	return devicetest.Case{Name: "pooling", Build: func(b *devicetest.Builder) []kernels.Op {
		// Few distinct values make many ties.
		x, dy, argmax := b.Whole(kernels.F32, -5, 1, in...), b.Normal(kernels.F32, out...), b.Empty(kernels.U8, out...)
		q := b.Whole(kernels.I8, -128, 127, in...)
		ops := []kernels.Op{
			&kernels.MaxPool{Window: w, X: x, Y: b.Like(dy), Argmax: argmax},
			&kernels.MaxPoolGrad{Window: w, DY: dy, Argmax: argmax, DX: b.Like(x)},
			&kernels.MaxPool{Window: w, X: q, Y: b.Empty(kernels.I8, out...)},
		}
		if w.Gap != (kernels.Size{}) {
			return ops
		}
		return append(ops,
			&kernels.AvgPool{Window: w, X: b.Between(kernels.F32, 0, 1, in...), Y: b.Like(dy)},
			&kernels.AvgPoolGrad{Window: w, DY: dy, DX: b.Like(x)},
			&kernels.IntAvgPool{Window: w, XZero: 11, YZero: -3, Multiplier: 0.31, X: q, Y: b.Empty(kernels.I8, out...)},
		)
	}}
}

func TestAnyBatchNorm(t *testing.T) {
	eachDevice(t, func(t *rapid.T) []devicetest.Case {
		return []devicetest.Case{batchNorm(between(t, "images", 2, 9), between(t, "height", 2, 16), 7, between(t, "channels", 4, 70))}
	})
}

func batchNorm(shape ...int) devicetest.Case {
	return devicetest.Case{Name: "batch norm", Build: func(b *devicetest.Builder) []kernels.Op {
		x, dy := b.Between(kernels.F32, -1, 4, shape...), b.Between(kernels.F32, -1, 2, shape...)
		affine := b.Between(kernels.F32, -2, 2, 2, shape[3])
		stats, dAffine, g := b.Like(affine), b.Like(affine), b.Like(x)
		return []kernels.Op{
			&kernels.Moments{Epsilon: 1e-5, Momentum: 0.1, X: x, Stats: stats, Running: b.Between(kernels.F32, 1, 2, 2, shape[3])},
			&kernels.Normalize{Activation: kernels.ReLU, X: x, Stats: stats, Affine: affine, Residual: dy, Y: b.Like(x)},
			&kernels.NormalizeGradSums{X: x, Stats: stats, DY: dy, Y: b.Normal(kernels.F32, shape...), G: g, DAffine: dAffine},
			&kernels.NormalizeGradInput{X: x, Stats: stats, Affine: affine, DY: g, DAffine: dAffine, DX: b.Like(x)},
			&kernels.ChannelSum{X: dy, Sum: b.Empty(kernels.F32, shape[3])},
		}
	}}
}

func square(n, side, channels, filters, size, stride, groups int) devicetest.Conv {
	geometry := kernels.Geometry{Window: devicetest.Square(size, stride, size/2), Groups: groups}
	return devicetest.Conv{Geometry: geometry, N: n, H: side, W: side, C: channels, K: filters}
}

// manyTasks holds cases too large for one task. Each leaves a short last block, chunk or panel.
func manyTasks() []devicetest.Case {
	cases := []devicetest.Case{
		batchNorm(5, 31, 33, 24), batchNorm(67, 3, 1, 523),
		pooling(devicetest.Square(3, 2, 1), []int{3, 45, 45, 24}, []int{3, 23, 23, 24}),
	}
	spread := square(1, 40, 16, 16, 3, 2, 1) // one phase of its input's gradient has all nine cells, and no gaps
	spread.Gap = kernels.Size{H: 1, W: 1}
	cases = slices.Concat(cases, manyGeneralTasks(), allOf(spread))
	cases = append(cases, square(49, 6, 16, 16, 3, 1, 1).Training()) // Winograd, with two shares of the filters' gradient
	for _, c := range []devicetest.Conv{
		square(1, 37, 16, 16, 3, 1, 1), // Winograd, on strips of an image
		square(67, 3, 16, 16, 3, 1, 1), // Winograd, on several images at once
		square(1, 8, 32, 104, 3, 1, 1), // Winograd, with the columns shared out
		square(3, 33, 3, 24, 5, 2, 1),
		square(67, 5, 8, 16, 3, 2, 2),
		square(1, 7, 72, 152, 1, 1, 1),
		square(3, 21, 40, 40, 3, 1, 40),
	} {
		cases = append(cases, allOf(c)...)
	}
	return cases
}

func TestManyTasks(t *testing.T) {
	devices := juries(t)
	for _, c := range manyTasks() {
		t.Run(c.Name, func(t *testing.T) {
			for _, d := range devices {
				devicetest.Check(t, d, kernels.FP32, c)
			}
		})
	}
}
