package devicetest

import (
	"fmt"
	"math"
	"slices"

	"pith/kernels"
)

// functions has every kind, with a range of inputs on which it is finite in every float type.
var functions = []struct {
	kernels.Function
	low, high float64
}{
	{kernels.Function{Kind: kernels.Line, Alpha: -1.5, Beta: 0.25}, -9, 9},
	{kernels.Function{Kind: kernels.Clip, Alpha: 0, Beta: 6}, -9, 9},
	{kernels.Function{Kind: kernels.LeakyReLU, Alpha: 0.125}, -9, 9},
	{kernels.Function{Kind: kernels.ELU, Alpha: 1.5}, -9, 9},
	{kernels.Function{Kind: kernels.Sigmoid}, -9, 9},
	{kernels.Function{Kind: kernels.Tanh}, -4, 4},
	{kernels.Function{Kind: kernels.HardSigmoid, Alpha: 0.25, Beta: 0.5}, -4, 4},
	{kernels.Function{Kind: kernels.HardSwish}, -5, 5},
	{kernels.Function{Kind: kernels.SiLU}, -9, 9},
	{kernels.Function{Kind: kernels.GELU}, -5, 5},
	{kernels.Function{Kind: kernels.GELUTanh}, -5, 5},
	{kernels.Function{Kind: kernels.Softplus}, -9, 9},
	{kernels.Function{Kind: kernels.Mish}, -9, 9},
	{kernels.Function{Kind: kernels.Exp}, -4, 3},
	{kernels.Function{Kind: kernels.Log}, 1, 9},
	{kernels.Function{Kind: kernels.Erf}, -3, 3},
	{kernels.Function{Kind: kernels.Abs}, -9, 9},
	{kernels.Function{Kind: kernels.Power, Alpha: -0.5}, 1, 9},
	{kernels.Function{Kind: kernels.Power, Alpha: 3}, -3, 3},
}

func generalCases() []Case {
	cases := []Case{{"concat", concatenate}, {"route", reroute}, {"dropout", drop}, {"convert", convert}}
	for _, f := range functions {
		cases = append(cases, Case{fmt.Sprint("map/", f.Function), func(b *Builder) (ops []kernels.Op) {
			inputs := []*kernels.Tensor{
				b.Between(b.Float, f.low, f.high, 2, 4, 4, 16),
				b.Whole(b.Float, int(f.low), int(f.high), 3, 5, 1, 7), // these hit the kinks
			}
			if f.Kind < kernels.Exp {
				inputs = append(inputs, b.Between(b.Float, -200, 200, 1, 4, 4, 8)) // exp of these overflows
			}
			for _, x := range inputs {
				dy := b.Normal(b.Float, x.Shape...)
				ops = append(ops, &kernels.Map{Function: f.Function, X: x, Y: b.Like(x)}, &kernels.MapGrad{Function: f.Function, X: x, DY: dy, DX: b.alias(dy)})
			}
			nan := b.Between(b.Float, math.NaN(), math.NaN(), 1, 1, 1, 19)
			return append(ops, &kernels.Map{Function: f.Function, X: nan, Y: b.Like(nan)})
		}})
	}
	for _, whole := range [][]int{{3, 5, 4, 16}, {2, 3, 7, 11}, {5, 24, 20, 8}} {
		cases = append(cases, Case{fmt.Sprint("broadcast/", whole), func(b *Builder) []kernels.Op { return broadcast(b, whole) }})
	}
	return cases
}

// broadcast tries every set of repeated sides.
func broadcast(b *Builder, whole []int) (ops []kernels.Op) {
	keep := func(sides int) []int {
		shape := slices.Clone(whole)
		for axis := range shape {
			if sides>>axis&1 == 0 {
				shape[axis] = 1
			}
		}
		return shape
	}
	x, factor, steps := b.Normal(b.Float, whole...), b.Normal(b.Float, whole...), b.Whole(b.Float, 1, 4, whole...)
	for sides := range 16 {
		small, operator := b.Whole(b.Float, 1, 4, keep(sides)...), kernels.Operator(sides)%kernels.Operators
		ops = append(ops,
			&kernels.Combine{Operator: kernels.Times, A: x, B: small, Y: b.Like(x)},
			&kernels.Combine{Operator: operator, A: small, B: steps, Y: b.Like(x)},
			&kernels.Combine{Operator: operator, A: b.Normal(b.Float, keep(sides*7%16)...), B: small, Y: b.Like(x)},
			&kernels.Reduce{Operator: kernels.Plus, Scale: 0.25, X: steps, Y: b.Like(small)},
			&kernels.Reduce{Operator: kernels.Plus, Scale: 1, X: x, Factor: factor, Y: b.Like(small)},
			&kernels.Reduce{Operator: kernels.Larger, Scale: 1, X: b.Between(b.Float, -9, -1, whole...), Y: b.Like(small)},
		)
	}
	return ops
}

func concatenate(b *Builder) []kernels.Op {
	part := func(channels, from, count int) kernels.Part {
		return kernels.Part{X: b.Normal(b.Float, 2, 3, 5, channels), From: from, Count: count}
	}
	out := func(channels int) *kernels.Tensor { return b.Empty(b.Float, 2, 3, 5, channels) }
	many := make([]kernels.Part, 20)
	for i := range many {
		many[i] = part(8, 0, 1+i%3)
	}
	return []kernels.Op{
		&kernels.Concat{Parts: []kernels.Part{part(16, 0, 16), part(8, 0, 8), part(32, 8, 24)}, Y: out(48)},
		&kernels.Concat{Parts: []kernels.Part{part(8, 0, 5), part(3, 0, 3), part(8, 1, 6)}, Y: out(16)},
		&kernels.Concat{Parts: []kernels.Part{part(48, 16, 8)}, At: 8, Y: out(24)},
		&kernels.Concat{Parts: []kernels.Part{part(13, 5, 3)}, At: 1, Y: out(7)},
		&kernels.Concat{Parts: many, Y: out(40)},
	}
}

func reroute(b *Builder) []kernels.Op {
	x, y := b.Normal(b.Float, 3, 4, 5, 8), b.Empty(b.Float, 3, 9, 3, 13)
	outputs := y.Len() / 3
	starts := []float64{0}
	for i := range outputs {
		starts = append(starts, starts[i]+float64(b.Rand.IntN(4)))
	}
	sources := b.Whole(kernels.I32, 0, x.Len()/3-1, int(starts[outputs]))
	return []kernels.Op{
		&kernels.Route{X: x, Starts: constant(b.List(kernels.I32, starts...)), Sources: constant(sources), Y: y}, movePixels(b, x),
	}
}

// movePixels keeps the channels of each pixel together, as a slice or a border does. Some pixels come from nowhere.
func movePixels(b *Builder, x *kernels.Tensor) kernels.Op {
	pixels, channels := []int{-1, -1, 0, 1, 7, -1, 19, 19, 3}, x.Channels()
	starts, sources := []float64{0}, []float64(nil)
	for _, pixel := range pixels {
		for c := range channels {
			if pixel >= 0 {
				sources = append(sources, float64(pixel*channels+c))
			}
			starts = append(starts, float64(len(sources)))
		}
	}
	return &kernels.Route{
		X: x, Starts: constant(b.List(kernels.I32, starts...)), Sources: constant(b.List(kernels.I32, sources...)),
		Y: b.Empty(b.Float, x.Shape[0], 3, 3, channels),
	}
}

// drop ends in a tick, so that the second run drops other elements.
func drop(b *Builder) []kernels.Op {
	x, odd, clock := b.Normal(b.Float, 16, 8, 8, 32), b.Normal(b.Float, 3, 1, 1, 37), b.List(kernels.I32, 0, 1)
	return []kernels.Op{
		&kernels.Dropout{Rate: 0.2, Key: math.MaxUint32, X: x, Clock: clock, Y: b.Like(x)},
		&kernels.Dropout{Rate: 0.7, Key: 5, X: odd, Clock: clock, Y: b.alias(odd)},
		tick(b, clock, 3),
	}
}

func convert(b *Builder) (ops []kernels.Op) {
	for _, shape := range maps {
		if b.Float != kernels.F32 {
			ops = append(ops,
				&kernels.Convert{X: b.Normal(kernels.F32, shape...), Y: b.Empty(b.Float, shape...)},
				&kernels.Convert{X: b.Normal(b.Float, shape...), Y: b.Empty(kernels.F32, shape...)},
			)
		}
	}
	return ops
}

func functionGradients() (cases []gradientCase) {
	for _, f := range functions {
		cases = append(cases, gradientCase{fmt.Sprint("map/", f.Function), func(b *Builder) gradient {
			// Every kink is at a whole number.
			x := b.Fill(kernels.F32, func(int) float64 {
				return f.low + float64(b.Rand.IntN(int(f.high-f.low))) + 0.1 + 0.8*b.Rand.Float64()
			}, 1, 1, 2, 8)
			dy, y, dx := b.Normal(b.Float, x.Shape...), b.Like(x), b.Like(x)
			return gradient{y: y, dy: dy, of: [][2]*kernels.Tensor{{x, dx}}, ops: []kernels.Op{
				&kernels.Map{Function: f.Function, X: x, Y: y}, &kernels.MapGrad{Function: f.Function, X: x, DY: dy, DX: dx},
			}}
		}})
	}
	return cases
}
