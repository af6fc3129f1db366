package model

import "pith/kernels"

// Kind is what a layer computes.
type Kind string

// The kinds of layer.
const (
	Conv       Kind = "conv"
	Dense      Kind = "dense" // takes a flat input, in the order (C,H,W)
	BatchNorm  Kind = "batch_norm"
	ReLU       Kind = "relu"
	MaxPool    Kind = "max_pool"
	AvgPool    Kind = "avg_pool" // padding counts as zeros
	GlobalPool Kind = "global_pool"
	Flatten    Kind = "flatten"
	Add        Kind = "add" // of two values of one shape

	Apply        Kind = "function"      // applies Function to each value
	Arithmetic   Kind = "arithmetic"    // joins two inputs, or one and its Constant, by Operator; a side of 1 is repeated
	Reduce       Kind = "reduce"        // takes Axes down to sides of 1 by Operator
	Concat       Kind = "concat"        // joins any number of inputs along their channels
	Slice        Kind = "slice"         // keeps a Range of each axis
	Pad          Kind = "pad"           // extends each axis by Padding
	Rearrange    Kind = "rearrange"     // moves the values about by Permutation, and gives them the shape To
	AdaptivePool Kind = "adaptive_pool" // averages the map down or up to To's height and width, as PyTorch does
	Dropout      Kind = "dropout"       // zeroes the share Rate in training
	Quantizer    Kind = "quantizer"     // rounds floats to Bits within a range that it learns by Rule, and leaves them floats
)

// Layer is a node of the graph. Its name is also that of its output, and the prefix of its tensors' names.
type Layer struct {
	Name   string   `json:"name"`
	Kind   Kind     `json:"kind"`
	Inputs []string `json:"inputs"`

	// Channels is the number of filters of a Conv, or units of a Dense.
	Channels int `json:"channels,omitempty"`
	// Window belongs to a Conv, MaxPool or AvgPool.
	Window Window `json:"window,omitzero"`
	// Groups belongs to a Conv, and is at least 1.
	Groups int `json:"groups,omitempty"`
	// Bias says whether a Conv or Dense has one.
	Bias bool `json:"bias,omitempty"`
	// Epsilon and Momentum belong to a BatchNorm. Momentum is the weight of the new batch, as in PyTorch.
	Epsilon  float32 `json:"epsilon,omitempty"`
	Momentum float32 `json:"momentum,omitempty"`
	// ExcludePad says that an AvgPool divides by the pixels under its window, and not by its padding too.
	ExcludePad bool `json:"exclude_pad,omitempty"`
	// Cosine says that a Dense scales each unit's weights to a length of 1.
	Cosine bool `json:"cosine,omitempty"`

	// These belong to the kinds whose descriptions name them.
	Function Function `json:"function,omitzero"`
	// Operator is one of Operators for an Arithmetic, and "mean", "sum" or "max" for a Reduce.
	Operator string    `json:"operator,omitempty"`
	Constant *Constant `json:"constant,omitempty"`
	// Axes has some of the letters "chw".
	Axes string `json:"axes,omitempty"`
	// Ranges is for channels, rows and columns.
	Ranges      [3]Range    `json:"ranges,omitzero"`
	Padding     Padding     `json:"padding,omitzero"`
	Permutation Permutation `json:"permutation,omitzero"`
	To          Shape       `json:"to,omitzero"`
	Rate        float32     `json:"rate,omitempty"`

	// Loss, if above zero, makes the layer an auxiliary head: training adds that share of the loss of its logits.
	// Inference leaves out whatever only such heads need.
	Loss float32 `json:"loss,omitempty"`

	// Integer says that a Conv or Dense has int8 weights. Its input then has a grid, and it has an int32 bias.
	Integer bool `json:"integer,omitempty"`
	// ReLU says that a Conv, Dense or Add of a quantized model ends in a ReLU, ahead of its grid.
	ReLU bool `json:"relu,omitempty"`
	// ReLUName is what that ReLU was called, where it is known. A calibration table names the output so.
	ReLUName string `json:"relu_name,omitempty"`
	// Grid, if set, rounds the layer's output to 8 bits, for every layer that reads it. The last layer has none.
	// A MaxPool or Flatten has the same grid as its input.
	Grid *Grid `json:"grid,omitempty"`
	// Reach is the grid that would hold an output which stays float, such as the logits. Only a format that has
	// nothing but integers uses it.
	Reach *Grid `json:"reach,omitempty"`

	// Bits is the width of a Quantizer, or of the weights of an Integer layer or one with a Rule. Zero stands for 8.
	Bits int `json:"bits,omitempty"`
	// Rule is one of ActivationRules for a Quantizer. On a float Conv or Dense it is one of WeightRules, and says that
	// the weights are rounded each time that they are used.
	Rule string `json:"rule,omitempty"`
	// Watch says that a Quantizer learns its range, but passes values on as they are.
	Watch bool `json:"watch,omitempty"`
	// Masked says that a Conv or Dense has a Mask. Its weights are zero where that is, and stay so in training.
	Masked bool `json:"masked,omitempty"`
	// Shared, unless it is zero, says that the weights of a float Conv or Dense have at most 2^Shared different values.
	// Weights that are equal stay equal in training.
	Shared int `json:"shared,omitempty"`
}

// Grid is the 256 real numbers that an int8 activation q can stand for: Scale·(q - Zero).
type Grid struct {
	Scale float32 `json:"scale"`
	Zero  int32   `json:"zero"`
}

// The names of a layer's tensors, after its own name.
const (
	Weight      = ".weight"       // Conv (K,C/Groups,R,S), Dense (K,inputs), BatchNorm (C) or a Constant (C,H,W)
	Bias        = ".bias"         // (K); on an integer layer, in units of the input's scale times WeightScale
	WeightScale = ".weight_scale" // (K): what one step of each filter of an integer layer stands for
	RunningMean = ".running_mean"
	RunningVar  = ".running_var"
	Mask        = ".weight_mask"  // int8, shaped as the weights: 1 where a weight is kept
	RangeState  = ".range"        // (RangeLen): what a Quantizer has learned
	RangeWindow = ".range_window" // (RangeWindowLen): the recent batches' largest magnitudes, for RangeAbsMax
)

// Param describes a tensor that a layer needs.
type Param struct {
	Name  string
	Type  kernels.DType
	Shape []int
	// Learned is true for weights and biases, and false for statistics and scales.
	Learned bool
}

// HasFilters reports whether the layer is a Conv or a Dense.
func (l *Layer) HasFilters() bool { return l.Kind == Conv || l.Kind == Dense }

// Params lists the tensors that the layer needs for an input of that shape.
func (l *Layer) Params(in Shape) []Param {
	vector := func(suffix string, t kernels.DType, n int, learned bool) Param {
		return Param{Name: l.Name + suffix, Type: t, Shape: []int{n}, Learned: learned}
	}
	filters := Param{Name: l.Name + Weight, Type: kernels.F32, Learned: true}
	switch l.Kind {
	case BatchNorm:
		return []Param{
			vector(Weight, kernels.F32, in.C, true), vector(Bias, kernels.F32, in.C, true),
			vector(RunningMean, kernels.F32, in.C, false), vector(RunningVar, kernels.F32, in.C, false),
		}
	case Arithmetic:
		if c := l.Constant; c != nil {
			return []Param{{Name: l.Name + Weight, Type: kernels.F32, Shape: []int{c.Shape.C, c.Shape.H, c.Shape.W}, Learned: c.Learned}}
		}
		return nil
	case Quantizer:
		state := []Param{vector(RangeState, kernels.F32, RangeLen, false)}
		if l.Rule == RangeAbsMax {
			return append(state, vector(RangeWindow, kernels.F32, RangeWindowLen, false))
		}
		return state
	case Conv:
		filters.Shape = []int{l.Channels, in.C / l.Groups, l.Window.Size[0], l.Window.Size[1]}
	case Dense:
		filters.Shape = []int{l.Channels, in.Len()}
	default:
		return nil
	}
	all := []Param{filters}
	switch {
	case l.Integer:
		all[0].Type = kernels.I8
		all = append(all, vector(Bias, kernels.I32, l.Channels, true), vector(WeightScale, kernels.F32, l.Channels, false))
	case l.Bias:
		all = append(all, vector(Bias, kernels.F32, l.Channels, true))
	}
	if l.Masked {
		all = append(all, Param{Name: l.Name + Mask, Type: kernels.I8, Shape: filters.Shape})
	}
	return all
}
