package cudnn

import "pith/kernels"

// Pass says which of a convolution's three tensors is computed from the other two.
type Pass uint8

// The passes.
const (
	Forward    Pass = iota // Y
	GradInput              // X
	GradFilter             // W
)

// Operand names a tensor of a problem. Its number is the tensor's id in the graph.
type Operand int64

// The operands. Scale and Bias are float32, one for each output channel. Residual is shaped and typed as Y.
const (
	X Operand = iota + 1
	W
	Y
	Scale
	Bias
	Residual
	// These are one float32 each, for a Sum.
	OwnRounder
	OwnShift
	OwnScale
	ResidualShift
	ResidualScale
	SumRounder
	SumShift
	firstVirtual // the tensors between a graph's operations, which are never in memory
)

// Problem is one pass of a convolution, and what follows it. Equal problems can share plans.
type Problem struct {
	Pass Pass
	kernels.Geometry
	// Type is that of X, W and Y.
	Type kernels.DType
	// TF32 lets float32 operands be rounded for tensor cores.
	TF32 bool
	// Input is the shape of X (N,H,W,C), and Outputs the channels of Y.
	Input   [4]int
	Outputs int
	// Accumulate adds the result to what its tensor holds. It cannot be combined with an epilogue.
	Accumulate bool
	Epilogue
}

// Epilogue is the steps that a forward pass applies to its sums, in float32 and in this order.
type Epilogue struct {
	Scale, Bias, Residual bool
	// ReLU raises values to Floor, and lowers them to Ceiling unless that is zero.
	ReLU           bool
	Floor, Ceiling int32
	// Sum goes on from v to an integer add, with one rounding in each operation:
	//
	//	(v + OwnRounder + OwnShift)·OwnScale + (residual + ResidualShift)·ResidualScale + SumRounder + SumShift
	Sum bool
	// SumReLU raises that to SumFloor.
	SumReLU  bool
	SumFloor int32
}

var dataTypes = map[kernels.DType]int32{kernels.F32: dataFloat, kernels.BF16: dataBFloat16, kernels.F16: dataHalf, kernels.I8: dataInt8}

// passes gives each pass its kind of operation and the names of its attributes.
var passes = [...]struct{ kind, alpha, beta, geometry, w, x, y int32 }{
	Forward:    {kindForward, attrForwardAlpha, attrForwardBeta, attrForwardConv, attrForwardW, attrForwardX, attrForwardY},
	GradInput:  {kindBackwardData, attrDataAlpha, attrDataBeta, attrDataConv, attrDataW, attrDataDX, attrDataDY},
	GradFilter: {kindBackwardFilter, attrFilterAlpha, attrFilterBeta, attrFilterConv, attrFilterDW, attrFilterX, attrFilterDY},
}

// operations describes a problem as a chain: the convolution, then each step of the epilogue.
func (a *arena) operations(p Problem) []descriptor {
	stored, sums := dataTypes[p.Type], int32(dataFloat)
	if p.Type == kernels.I8 {
		sums = dataInt32
	}
	size := p.Positions(kernels.Size{H: p.Input[1], W: p.Input[2]})
	output, perChannel := [4]int{p.Input[0], size.H, size.W, p.Outputs}, [4]int{1, 1, 1, p.Outputs}

	// virtual returns a tensor between two operations.
	next := firstVirtual
	virtual := func(dataType int32) descriptor {
		next++
		return a.tensor(next, dataType, output)
	}
	each := func(id Operand) descriptor { return a.tensor(id, dataFloat, perChannel) }

	var steps []step
	if p.Scale {
		steps = append(steps, step{mode: pointwiseMul, other: each(Scale)})
	}
	if p.Bias {
		steps = append(steps, step{mode: pointwiseAdd, other: each(Bias)})
	}
	if p.Residual {
		steps = append(steps, step{mode: pointwiseAdd, other: a.tensor(Residual, stored, output)})
	}
	if p.ReLU {
		steps = append(steps, step{mode: pointwiseReLU, floor: p.Floor, ceiling: p.Ceiling})
	}
	var branch []descriptor
	if p.Sum {
		by := func(mode int32, id Operand) step {
			return step{mode: mode, other: a.tensor(id, dataFloat, [4]int{1, 1, 1, 1})}
		}
		centred, scaled := virtual(dataFloat), virtual(dataFloat)
		branch = []descriptor{
			a.pointwise(by(pointwiseAdd, ResidualShift), a.tensor(Residual, stored, output), centred),
			a.pointwise(by(pointwiseMul, ResidualScale), centred, scaled),
		}
		steps = append(steps, by(pointwiseAdd, OwnRounder), by(pointwiseAdd, OwnShift), by(pointwiseMul, OwnScale),
			step{mode: pointwiseAdd, other: scaled}, by(pointwiseAdd, SumRounder), by(pointwiseAdd, SumShift))
	}
	if p.SumReLU {
		steps = append(steps, step{mode: pointwiseReLU, floor: p.SumFloor})
	}
	// link returns the output of operation i of the chain.
	link := func(i int, dataType int32) descriptor {
		if i == len(steps) {
			return a.tensor(Y, stored, output)
		}
		return virtual(dataType)
	}

	x := a.tensor(X, stored, p.Input)
	w := a.tensor(W, stored, [4]int{p.Outputs, p.Size.H, p.Size.W, p.Input[3] / p.Groups})
	last := link(0, sums)
	operations := append([]descriptor{a.convolution(p, sums, x, w, last)}, branch...)
	for i, s := range steps {
		result := link(i+1, dataFloat)
		operations, last = append(operations, a.pointwise(s, last, result)), result
	}
	return operations
}

// tensor describes dense memory of a shape (N,H,W,C). cuDNN wants the sides in the order N, C, H, W whatever the layout.
func (a *arena) tensor(id Operand, dataType int32, shape [4]int) descriptor {
	n, h, w, c := int64(shape[0]), int64(shape[1]), int64(shape[2]), int64(shape[3])
	return a.build("a tensor", kindTensor,
		attr(attrTensorAlignment, typeInt64, int64(16)),
		attr(attrTensorType, typeDataType, dataType),
		attr(attrTensorSides, typeInt64, n, c, h, w),
		attr(attrTensorStrides, typeInt64, h*w*c, 1, w*c, c),
		attr(attrTensorID, typeInt64, id),
		attr(attrTensorVirtual, typeBool, id >= firstVirtual))
}

// convolution describes the pass. cuDNN works out the groups from the channels of x and w.
func (a *arena) convolution(p Problem, sums int32, x, w, y descriptor) descriptor {
	geometry := a.build("a convolution's geometry", kindConvolution,
		attr(attrConvMath, typeDataType, sums),
		attr(attrConvMode, typeConvMode, int32(crossCorrelation)),
		attr(attrConvRank, typeInt64, int64(2)),
		attr(attrConvDilations, typeInt64, int64(p.Gap.H+1), int64(p.Gap.W+1)),
		attr(attrConvStrides, typeInt64, int64(p.Stride.H), int64(p.Stride.W)),
		attr(attrConvPadAfter, typeInt64, int64(p.Pad.Bottom), int64(p.Pad.Right)),
		attr(attrConvPadBefore, typeInt64, int64(p.Pad.Top), int64(p.Pad.Left)))
	var beta float32
	if p.Accumulate {
		beta = 1
	}
	pass := passes[p.Pass]
	return a.build("a convolution", pass.kind,
		attr(pass.alpha, typeFloat, float32(1)),
		attr(pass.beta, typeFloat, beta),
		attr(pass.geometry, typeDescriptor, geometry),
		attr(pass.w, typeDescriptor, w),
		attr(pass.x, typeDescriptor, x),
		attr(pass.y, typeDescriptor, y))
}

// step is y = x + other, y = x·other, or x kept from a floor up to any ceiling that is not zero.
type step struct {
	mode, floor, ceiling int32
	other                descriptor
}

func (a *arena) pointwise(s step, x, y descriptor) descriptor {
	how := []attribute{attr(attrPointwiseMode, typePointwiseMode, s.mode), attr(attrPointwiseMath, typeDataType, int32(dataFloat))}
	operands := []attribute{attr(attrStepX, typeDescriptor, x), attr(attrStepY, typeDescriptor, y)}
	if s.ceiling != 0 {
		how = append(how, attr(attrReLUCeiling, typeDouble, float64(s.ceiling)))
	}
	if s.mode == pointwiseReLU {
		how = append(how, attr(attrPointwiseNaN, typeNaNPropagation, int32(propagateNaN)), attr(attrReLUFloor, typeDouble, float64(s.floor)))
	} else {
		operands = append(operands, attr(attrStepB, typeDescriptor, s.other))
	}
	kind := attr(attrStepKind, typeDescriptor, a.build("a pointwise function", kindPointwise, how...))
	return a.build("a pointwise step", kindPointwiseOp, append([]attribute{kind}, operands...)...)
}
