package onnx

import (
	"encoding/binary"
	"slices"
	"strings"

	"pith/backend/internal/model"
	"pith/kernels"
)

// site is a layer that is being written.
type site struct {
	g *graph
	*model.Layer
	// in describes the first input. x names the inputs in the file, and then the layer's tensors.
	in *model.Value
	x  []string
}

// call is a node that has no output yet.
type call struct {
	op         string
	inputs     []string
	attributes []message
}

func op(name string, inputs ...string) call { return call{op: name, inputs: inputs} }

func (c call) with(attributes ...message) call {
	c.attributes = append(c.attributes, attributes...)
	return c
}

// step adds a node on the way to the layer's last, and returns the name of its output.
func (s site) step(c call) string {
	return s.g.node(s.g.name(s.Name+"."+strings.ToLower(c.op)), c.op, c.inputs, c.attributes...)
}

func (s site) number(v float32) string {
	return s.g.literal(s.Name+".number", typeFloat, nil, kernels.Cast[uint8]([]float32{v}))
}

func (s site) list(values ...int) string {
	var raw []byte
	for _, v := range values {
		raw = binary.LittleEndian.AppendUint64(raw, uint64(v))
	}
	return s.g.literal(s.Name+".list", typeInt64, []int{len(values)}, raw)
}

// rank returns how many axes the input has in the file, after the batch.
func (s site) rank() int {
	if s.in.Flat {
		return 1
	}
	return 3
}

// form adds all but the last of a layer's nodes, and returns that one.
type form func(s site) call

func plain(name string) form { return func(s site) call { return op(name, s.x...) } }

var forms = map[model.Kind]form{
	model.Conv: func(s site) call {
		return op("Conv", s.x...).with(window(s.Window.WithoutCeil(s.in.Shape))...).with(intAttribute("group", s.Groups))
	},
	model.Dense:     func(s site) call { return op("Gemm", s.x...).with(intAttribute("transB", 1)) },
	model.BatchNorm: func(s site) call { return op("BatchNormalization", s.x...).with(floatAttribute("epsilon", s.Epsilon)) },
	model.Apply:     func(s site) call { return functions[s.Function.Name](s) },
	model.Concat:    func(s site) call { return op("Concat", s.x...).with(intAttribute("axis", 1)) },
	model.Arithmetic: func(s site) call {
		if s.Constant != nil && s.Constant.First {
			slices.Reverse(s.x)
		}
		return op(capital(s.Operator), s.x...)
	},
	model.ReLU:         plain("Relu"),
	model.GlobalPool:   plain("GlobalAveragePool"),
	model.Flatten:      plain("Flatten"),
	model.Add:          plain("Add"),
	model.Dropout:      plain("Identity"),
	model.MaxPool:      maxPool,
	model.AvgPool:      averagePool,
	model.AdaptivePool: adaptivePool,
	model.Reduce:       reduce,
	model.Slice:        slice,
	model.Pad:          pad,
	model.Rearrange:    rearrange,
}

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func reduce(s site) call {
	var axes []int
	for axis, letter := range "chw"[:s.rank()] {
		if strings.ContainsRune(s.Axes, letter) {
			axes = append(axes, axis+1)
		}
	}
	switch {
	case axes == nil:
		return op("Identity", s.x...)
	case s.Operator == "sum" || s.g.edition != usual: // the others' axes became an input in opset 18
		return op("Reduce"+capital(s.Operator), s.x[0], s.list(axes...))
	}
	return op("Reduce"+capital(s.Operator), s.x...).with(intsAttribute("axes", axes))
}

func slice(s site) call {
	var starts, ends, axes, steps []int
	for axis, r := range s.Ranges[:s.rank()] {
		end := r.Start + r.Count*r.Step
		if end < 0 { // ONNX counts a negative place from the far end
			end = -s.in.Shape.Sides()[axis] - 1
		}
		starts, ends, axes, steps = append(starts, r.Start), append(ends, end), append(axes, axis+1), append(steps, r.Step)
	}
	return op("Slice", s.x[0], s.list(starts...), s.list(ends...), s.list(axes...), s.list(steps...))
}

func pad(s site) call {
	p := s.Padding
	if p.Mode != "wrap" {
		c := op("Pad", s.x[0], s.list(slices.Concat([]int{0}, p.Before[:s.rank()], []int{0}, p.After[:s.rank()])...))
		if p.Mode != "zero" {
			return c.with(stringAttribute("mode", p.Mode))
		}
		return c
	}
	// Opset 13's Pad cannot wrap, so each axis lists the places that it takes.
	last := op("Identity", s.x...)
	for axis, side := range s.in.Shape.Sides() {
		places := make([]int, p.Before[axis]+side+p.After[axis])
		for i := range places {
			places[i], _ = s.Sources(axis, i, side, len(places))
		}
		if len(places) > side {
			last = op("Gather", s.after(last), s.list(places...)).with(intAttribute("axis", axis+1))
		}
	}
	return last
}

// after is step, except that it adds no Identity.
func (s site) after(c call) string {
	if c.op == "Identity" {
		return c.inputs[0]
	}
	return s.step(c)
}

func rearrange(s site) call {
	x := s.x[0]
	if p := s.Permutation; len(p.Sides) > 0 {
		order := []int{0}
		for _, axis := range p.Order {
			order = append(order, axis+1)
		}
		x = s.step(op("Reshape", x, s.list(append([]int{0}, p.Sides...)...))) // a 0 keeps the batch's size
		x = s.step(op("Transpose", x).with(intsAttribute("perm", order)))
	}
	return op("Reshape", x, s.list(0, s.To.C, s.To.H, s.To.W))
}
