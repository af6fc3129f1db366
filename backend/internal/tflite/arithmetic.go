package tflite

import (
	"math"
	"slices"
	"strings"

	"pith/backend/internal/model"
	"pith/kernels/reference"
)

// regrid returns x on the layer's grid.
func (s site) regrid(x *tensor) *tensor {
	if x.grid == s.grid {
		return x
	}
	return s.rescale(x, fusedNone)
}

// rescale moves x to the layer's grid by multiplying it by one. The operator that is meant for this keeps only 8 bits
// of the scales' ratio in XNNPACK, and has no ReLU.
func (s site) rescale(x *tensor, activation fused) *tensor {
	one := s.constant("/one", []int{1}, model.Grid{Scale: s.bounded(x, 1)}, []int8{1})
	return s.step(opMul, []any{activation}, x.shape, s.grid, x, one)
}

// reachable returns the layer's grid, or a coarser one if a step of the operands would pass its whole range. That
// happens where a layer was dead in calibration, and LiteRT's kernels stop at such a ratio.
func (s site) reachable(step float32) model.Grid {
	return model.Grid{Scale: max(s.grid.Scale, step/maxMultiplier), Zero: s.grid.Zero}
}

// combine adds, subtracts or multiplies two tensors. A side of 1 is repeated.
func (s site) combine(op operator, a, b *tensor) *tensor {
	step := max(a.grid.Scale, b.grid.Scale)
	if op == opMul {
		step = a.grid.Scale * b.grid.Scale
	}
	return s.step(op, []any{s.activation()}, sides(s.out), s.reachable(step), a, b)
}

func (s site) mean(letters string) *tensor {
	var axes []int
	for axis, letter := range "chw" {
		if strings.ContainsRune(letters, letter) && s.in.Sides()[axis] > 1 {
			axes = append(axes, fileAxes[axis])
		}
	}
	if slices.Sort(axes); axes == nil {
		return s.x[0]
	}
	const keepAxes = true
	return s.step(opMean, []any{keepAxes}, sides(s.out), s.reachable(s.x[0].grid.Scale), s.x[0], s.list(axes...))
}

var arithmeticOperators = map[string]operator{"add": opAdd, "sub": opSub, "mul": opMul}

func arithmetic(s site) *tensor {
	op, x := arithmeticOperators[s.Operator], s.x[0]
	if s.Constant == nil {
		return s.combine(op, x, s.x[1])
	}
	shape, values := s.Constant.Shape, s.model.Weights[s.Name+model.Weight].F32
	if shape.H*shape.W == 1 && s.in == s.out {
		return s.scaleAndShift(x, func(channel int) (a, b float64) {
			switch c := float64(values[channel%shape.C]); {
			case op == opMul:
				return c, 0
			case op == opAdd:
				return 1, c
			case s.Constant.First:
				return -1, c
			default:
				return 1, -c
			}
		})
	}
	// A constant that differs from pixel to pixel is rounded to 8 bits, like any other map.
	low, high := float64(min(slices.Min(values), 0)), float64(max(slices.Max(values), 0))
	scale := max(high-low, model.LeastRange) / math.MaxUint8
	grid := model.Grid{Scale: float32(scale), Zero: math.MinInt8 + int32(math.RoundToEven(-low/scale))}
	rounded := make([]int8, len(values))
	for i, v := range transposed(values, shape.C, shape.H*shape.W) {
		rounded[i] = reference.Round(v/grid.Scale, grid.Zero)
	}
	c := s.constant(model.Weight, sides(shape), grid, rounded)
	if s.Constant.First {
		return s.combine(op, c, x)
	}
	return s.combine(op, x, c)
}

// lookUp applies a function through a table of its results for the 256 values that its input can have.
func lookUp(s site) *tensor {
	x, table := s.x[0], make([]int8, 256)
	for i := range table {
		y, _ := reference.Evaluate(s.Function.ForKernels(), float64(x.grid.Scale*float32(int32(i)+math.MinInt8-x.grid.Zero)))
		table[i] = reference.Round(float32(y)/s.grid.Scale, s.grid.Zero)
	}
	signed := s.step(opCast, nil, x.shape, model.Grid{}, x)
	places := s.step(opAdd, []any{fusedNone}, x.shape, model.Grid{}, signed, s.list(-math.MinInt8))
	signed.dataType, places.dataType = typeInt32, typeInt32
	return s.step(opGather, nil, x.shape, s.grid, s.constant("/table", []int{len(table)}, s.grid, table), places)
}
