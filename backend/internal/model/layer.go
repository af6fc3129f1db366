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
	Add        Kind = "add"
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

	// Integer says that a Conv or Dense has int8 weights. Its input then has a grid, and it has an int32 bias.
	Integer bool `json:"integer,omitempty"`
	// ReLU says that a Conv, Dense or Add of a quantized model ends in a ReLU, ahead of its grid.
	ReLU bool `json:"relu,omitempty"`
	// Grid, if set, rounds the layer's output to 8 bits, for every layer that reads it. The last layer has none.
	// A MaxPool or Flatten has the same grid as its input.
	Grid *Grid `json:"grid,omitempty"`
}

// Window is a patch that slides over a padded image.
type Window struct {
	Size   [2]int `json:"size"`   // height, width
	Stride [2]int `json:"stride"` // down, across
	Pad    [4]int `json:"pad"`    // top, left, bottom, right
}

// Square returns a window that is the same in both directions.
func Square(size, stride, pad int) Window {
	return Window{Size: [2]int{size, size}, Stride: [2]int{stride, stride}, Pad: [4]int{pad, pad, pad, pad}}
}

// ForKernels returns the window as devices take it.
func (w Window) ForKernels() kernels.Window {
	return kernels.Window{
		Size:   kernels.Size{H: w.Size[0], W: w.Size[1]},
		Stride: kernels.Size{H: w.Stride[0], W: w.Stride[1]},
		Pad:    kernels.Insets{Top: w.Pad[0], Left: w.Pad[1], Bottom: w.Pad[2], Right: w.Pad[3]},
	}
}

// Grid is the 256 real numbers that an int8 activation q can stand for: Scale·(q - Zero).
type Grid struct {
	Scale float32 `json:"scale"`
	Zero  int32   `json:"zero"`
}

// The names of a layer's tensors, after its own name.
const (
	Weight      = ".weight"       // Conv (K,C/Groups,R,S), Dense (K,inputs) or BatchNorm (C)
	Bias        = ".bias"         // (K); on an integer layer, in units of the input's scale times WeightScale
	WeightScale = ".weight_scale" // (K): what one step of each filter of an integer layer stands for
	RunningMean = ".running_mean"
	RunningVar  = ".running_var"
)

// Param describes a tensor that a layer needs.
type Param struct {
	Name  string
	Type  kernels.DType
	Shape []int
	// Learned is true for weights and biases, and false for statistics and scales.
	Learned bool
}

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
	case Conv:
		filters.Shape = []int{l.Channels, in.C / l.Groups, l.Window.Size[0], l.Window.Size[1]}
	case Dense:
		filters.Shape = []int{l.Channels, in.Len()}
	default:
		return nil
	}
	switch {
	case l.Integer:
		filters.Type = kernels.I8
		return []Param{filters, vector(Bias, kernels.I32, l.Channels, true), vector(WeightScale, kernels.F32, l.Channels, false)}
	case l.Bias:
		return []Param{filters, vector(Bias, kernels.F32, l.Channels, true)}
	}
	return []Param{filters}
}
