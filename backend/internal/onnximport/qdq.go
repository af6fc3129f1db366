package onnximport

import (
	"cmp"
	"math"
	"slices"

	"pith/backend/internal/model"
)

// codeRanges holds the least and the greatest integer of each type that values are quantized to.
var codeRanges = map[int][2]float64{typeInt8: {math.MinInt8, math.MaxInt8}, typeUint8: {0, math.MaxUint8}, typeInt4: {-8, 7}, typeUint4: {0, 15}}

// scaleAndZero returns the second and third inputs of a QuantizeLinear or DequantizeLinear, shaped to go with the first.
func (n *node) scaleAndZero(dataType int) (scale, zero *value) {
	x := n.input(0)
	need(n.int("block_size", 0) == 0, "Pith reads no scales by block")
	shaped := func(c *value) *value {
		if c.count() == 1 {
			return c.reshaped()
		}
		need(x.layer == nil, "it has a scale for each channel of an activation, and Pith has one for each tensor")
		return c.reshaped(append([]int{c.count()}, ones(len(x.dims)-1-x.axis(n.int("axis", 1)))...)...)
	}
	if scale, zero = shaped(n.constant(1)), typed(scalar(0), dataType); n.has(2) {
		zero = shaped(n.constant(2))
	}
	return scale, zero
}

// gridOf returns the grid of an activation. Pith's integers are signed.
func gridOf(scale, zero *value) model.Grid {
	codes, known := codeRanges[zero.dataType]
	need(known && !fourBit(zero.dataType), "Pith reads only activations of 8 bits")
	return model.Grid{Scale: float32(scale.at(0)), Zero: int32(zero.at(0) - codes[0] + math.MinInt8)}
}

func quantizeLinear(b *builder, n *node) *value {
	x := n.input(0)
	scale, zero := n.scaleAndZero(cmp.Or(n.int("output_dtype", 0), typeUint8))
	if x.layer == nil {
		codes, known := codeRanges[zero.dataType]
		need(known, "Pith reads only weights of 4 or 8 bits")
		steps := b.fold(x, scale, func(x, scale float64) float64 { return math.RoundToEven(float64(float32(x / scale))) })
		q := typed(b.apply(b.join("add", steps, zero), "clip", codes[0], codes[1]), zero.dataType)
		q.stored, q.label = x.stored, x.label
		return q
	}
	grid := gridOf(scale, zero)
	if l := x.layer; l.Grid == nil || *l.Grid != grid {
		if scores := x.scores; !x.sole || l.Grid != nil || l.keepsGrid() {
			x = b.onEach(x, identity)
			x.scores = scores
		}
		x.layer.Grid = &grid
	}
	x.coded, x.dataType, x.padded = &grid, zero.dataType, nil
	return x
}

// clipCodes reads a Clip on an activation's integers.
func (b *builder) clipCodes(x *value, low, high float64) *value {
	l, grid, codes := x.layer, x.coded, codeRanges[x.dataType]
	zero := float64(grid.Zero) - math.MinInt8 + codes[0]
	if x.sole && low == zero && high >= codes[1] && (l.HasFilters() || l.Kind == model.Add) {
		l.ReLU = true
		return x
	}
	y := b.clip(x, (low-zero)*float64(grid.Scale), (high-zero)*float64(grid.Scale))
	y.layer.Grid, y.coded, y.dataType = grid, grid, x.dataType
	return y
}

func dequantizeLinear(b *builder, n *node) *value {
	x := n.input(0)
	scale, zero := n.scaleAndZero(x.dataType)
	if x.layer != nil {
		need(x.coded != nil && *x.coded == gridOf(scale, zero), "it does not undo a QuantizeLinear with the same scale and zero point")
		x.coded, x.dataType = nil, typeFloat
		return x
	}
	y := typed(b.join("mul", b.join("sub", x, zero), scale), typeFloat)
	y.stored, y.label, y.steps = x.stored, x.label, b.expand(typed(b.mapConstant(scale, math.Abs), typeFloat), y.dims)
	y.narrow = fourBit(x.dataType)
	return y
}

// makeInteger gives a conv or dense layer its weights as integers, if they have the form that Pith's kernels take.
// Otherwise it keeps the floats that they stand for, which give the same result.
func (b *builder) makeInteger(l *layer, weights, bias *value) {
	b.spend(weights.count())
	integers := &model.Tensor{Shape: l.tensors[model.Weight].Shape, I8: make([]int8, weights.count())}
	biases, scales := &model.Tensor{Shape: []int{l.Channels}, I32: make([]int32, l.Channels)}, model.Floats(l.Channels)
	perFilter, fits := weights.count()/l.Channels, true
	for k := range l.Channels {
		scale := weights.steps.at(k * perFilter)
		for i := k * perFilter; i < (k+1)*perFilter; i++ {
			q := math.Round(weights.at(i) / scale)
			integers.I8[i], fits = int8(q), fits && math.Abs(q) <= math.MaxInt8 && weights.steps.at(i) == scale
		}
		if scales.F32[k] = float32(scale); bias != nil {
			q := math.Round(bias.at(k) / float64(l.inputs[0].Grid.Scale*scales.F32[k]))
			biases.I32[k], fits = int32(q), fits && math.Abs(q) <= math.MaxInt32
		}
	}
	if !fits {
		b.note("some quantized weights pass ±127 or have no one scale for each filter, so their layers run in float")
		return
	}
	l.Integer, l.Bias = true, true
	// Pith's 4-bit weights are symmetric, so a layer that uses -8 is held in 8 bits.
	if weights.narrow && slices.Min(integers.I8) >= -7 && slices.Max(integers.I8) <= 7 {
		l.Bits = 4
	}
	l.tensors = map[string]*model.Tensor{model.Weight: integers, model.Bias: biases, model.WeightScale: scales}
}
