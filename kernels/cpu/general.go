package cpu

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

func init() {
	register(func(c *compiler, o *kernels.Map) error { return c.function(o.Function, o.X, nil, o.Y) })
	register(func(c *compiler, o *kernels.MapGrad) error { return c.function(o.Function, o.X, o.DY, o.DX) })
	register((*compiler).convert)
	register((*compiler).concat)
	register((*compiler).route)
	register((*compiler).dropout)
}

// function plans y = f(x), or with dy its gradient.
func (c *compiler) function(f kernels.Function, x, dy, y *kernels.Tensor) error {
	if f.Kind >= kernels.FunctionKinds {
		return fmt.Errorf("there is no function number %d", f.Kind)
	}
	kernel, p := c.micro.Functions[f.Kind], micro.Function{X: floats(x), DY: floats(dy), Y: floats(y), Alpha: f.Alpha, Beta: f.Beta}
	local := reserve[float32](&c.localPlan, 2*micro.Lanes)
	c.spans(y.Len(), grain, func(w *worker, lo, hi int) {
		rest := hi - (hi-lo)%micro.Lanes
		kernel(p, lo, rest)
		if rest == hi {
			return
		}
		// The last few values are made up to a vector. The portable kernel would round them differently, and which
		// values come last depends on the batch.
		last, both := p, local.in(&w.local)
		last.X, last.Y = both[:micro.Lanes], both[:micro.Lanes]
		copy(last.X, p.X[rest:])
		if p.DY != nil {
			last.DY = both[micro.Lanes:]
			copy(last.DY, p.DY[rest:])
		}
		kernel(last, 0, micro.Lanes)
		copy(p.Y[rest:], last.Y)
	})
	return holds(kernels.F32, y.Len(), x, dy, y)
}

// convert is a copy, since every op's 16-bit operands are converted around it.
func (c *compiler) convert(o *kernels.Convert) error {
	x, y := floats(o.X), floats(o.Y)
	c.spans(len(y), grain, func(_ *worker, lo, hi int) { copy(y[lo:hi], x[lo:hi]) })
	return holds(kernels.F32, o.Y.Len(), o.X, o.Y)
}

func (c *compiler) concat(o *kernels.Concat) error {
	type part struct {
		values          []float32
		channels, count int
	}
	var parts []part
	y, channels, first, end := floats(o.Y), o.Y.Channels(), o.At, o.At
	pixels := o.Y.Len() / channels
	for _, p := range o.Parts {
		if err := holds(kernels.F32, pixels*p.X.Channels(), p.X); err != nil {
			return err
		}
		if p.From < 0 || p.Count < 0 || p.From+p.Count > p.X.Channels() {
			return fmt.Errorf("%v does not have %d channels from channel %d on", p.X, p.Count, p.From)
		}
		parts, end = append(parts, part{floats(p.X)[p.From:], p.X.Channels(), p.Count}), end+p.Count
	}
	if first < 0 || end > channels {
		return fmt.Errorf("%v does not have the channels from %d up to %d", o.Y, first, end)
	}
	c.spans(pixels, grain/channels, func(_ *worker, lo, hi int) {
		if end-first < channels {
			clear(y[lo*channels : hi*channels])
		}
		to := y[lo*channels+first:]
		for _, p := range parts {
			c.micro.CopyRows(micro.CopyRows{From: p.values[lo*p.channels:], To: to, Rows: hi - lo, FromStep: p.channels, ToStep: channels}, 0, p.count)
			to = to[p.count:]
		}
	})
	return holds(kernels.F32, o.Y.Len(), o.Y)
}

func (c *compiler) route(o *kernels.Route) error {
	images := o.X.Shape[0]
	inputs, outputs := o.X.Len()/images, o.Y.Len()/o.Y.Shape[0]
	if err := errors.Join(
		holds(kernels.F32, images*inputs, o.X), holds(kernels.F32, images*outputs, o.Y),
		holds(kernels.I32, outputs+1, o.Starts), holds(kernels.I32, o.Sources.Len(), o.Sources),
	); err != nil {
		return err
	}
	x, y, starts, sources := floats(o.X), floats(o.Y), int32s(o.Starts), int32s(o.Sources)
	if !o.Starts.Constant || !o.Sources.Constant || !slices.IsSorted(starts) || starts[0] < 0 || int(starts[outputs]) > len(sources) ||
		slices.Min(sources) < 0 || int(slices.Max(sources)) >= inputs {
		return fmt.Errorf("its lists must be constant, and name only elements of an image of %v", o.X)
	}
	if moves, ok := movesOf(starts, sources); ok {
		c.spans(images*len(moves), grain*len(moves)/outputs, func(_ *worker, lo, hi int) {
			for i := lo; i < hi; i++ {
				image, m := i/len(moves), moves[i%len(moves)]
				if to := y[image*outputs+m.to:][:m.count]; m.from == absent {
					clear(to)
				} else {
					copy(to, x[image*inputs+m.from:])
				}
			}
		})
		return nil
	}
	c.spans(len(y), grain/4, func(_ *worker, lo, hi int) {
		image, i := x[lo/outputs*inputs:], lo%outputs
		for k := lo; k < hi; k, i = k+1, i+1 {
			if i == outputs {
				image, i = image[inputs:], 0
			}
			sum := float32(0)
			for _, source := range sources[starts[i]:starts[i+1]] {
				sum += image[source]
			}
			y[k] = sum
		}
	})
	return nil
}

// A move copies neighbouring values, or writes zeros if they come from nowhere.
type move struct{ from, to, count int }

// movesOf describes a route as moves, if it adds nothing up and its values travel together, as a pixel's channels do.
func movesOf(starts, sources []int32) (moves []move, ok bool) {
	for i := range len(starts) - 1 {
		from := absent
		switch starts[i+1] - starts[i] {
		case 0:
		case 1:
			from = int(sources[starts[i]])
		default:
			return nil, false
		}
		if n := len(moves) - 1; n >= 0 && moves[n].leadsTo(from) {
			moves[n].count++
		} else {
			moves = append(moves, move{from: from, to: i, count: 1})
		}
	}
	return moves, len(moves)*micro.Lanes < len(starts)
}

func (m move) leadsTo(from int) bool {
	return m.from == absent && from == absent || m.from != absent && from == m.from+m.count
}

func (c *compiler) dropout(o *kernels.Dropout) error {
	if !(o.Rate >= 0 && o.Rate <= 1) {
		return fmt.Errorf("the rate %g does not lie from 0 to 1", o.Rate)
	}
	p := micro.Dropout{Scale: 1 / (1 - o.Rate), Threshold: uint32(o.Rate * (1 << 24))}
	x, y, clock, key, first := floats(o.X), floats(o.Y), int32s(o.Clock), o.Key, o.First
	c.spans(o.Y.Len(), grain, func(_ *worker, lo, hi int) {
		// The kernel counts from zero. Below a number's lowest set bit, adding to it is an xor, which the key can take.
		for now := p; lo < hi; {
			at := first + uint32(lo)
			n := min(hi-lo, 1<<min(bits.TrailingZeros32(at), 30))
			now.X, now.Y, now.Key = x[lo:], y[lo:], kernels.Scramble(key+uint32(clock[kernels.ClockStep]))^at
			c.micro.Dropout(now, 0, n)
			lo += n
		}
	})
	return errors.Join(holds(kernels.F32, o.Y.Len(), o.X, o.Y), holds(kernels.I32, kernels.ClockLen, o.Clock))
}
