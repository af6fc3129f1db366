package prune

import (
	"fmt"

	"pgregory.net/rapid"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
)

// sketch is a random graph while it is drawn.
type sketch struct {
	*rapid.T
	model.Model
}

func (s *sketch) between(low, high int) int { return rapid.IntRange(low, high).Draw(s.T, "number") }

func pick[T any](s *sketch, choices ...T) T { return choices[s.between(0, len(choices)-1)] }

func (s *sketch) shape(x string) model.Shape {
	values, err := s.Values()
	must(s, err)
	return values[x].Shape
}

func (s *sketch) add(l model.Layer, inputs ...string) string {
	l.Name, l.Inputs = fmt.Sprint(l.Kind, len(s.Layers)), inputs
	s.Layers = append(s.Layers, l)
	return l.Name
}

func (s *sketch) plain(kind model.Kind, inputs ...string) string {
	return s.add(modeltest.Layer(kind, ""), inputs...)
}

func (s *sketch) conv(x string, channels, groups int) string {
	size := pick(s, 1, 3)
	return s.add(modeltest.Conv("", "", channels, groups, model.Square(size, 1, size/2)), x)
}

func (s *sketch) dense(x string, units int) string { return s.add(modeltest.Dense("", "", units), x) }

func (s *sketch) apply(x, function string) string {
	return s.add(modeltest.Apply("", "", function, 0, 0), x)
}

func (s *sketch) join(a, operator, b string) string {
	return s.add(modeltest.Arithmetic("", "", operator, ""), a, b)
}

func (s *sketch) reduce(x, operator, axes string) string {
	return s.add(model.Layer{Kind: model.Reduce, Operator: operator, Axes: axes}, x)
}

func (s *sketch) slice(x string, channels model.Range) string {
	in := s.shape(x)
	return s.add(model.Layer{Kind: model.Slice, Ranges: [3]model.Range{channels, {Count: in.H, Step: 1}, {Count: in.W, Step: 1}}}, x)
}

func (s *sketch) rearrange(x string, to model.Shape, sides, order []int) string {
	return s.add(model.Layer{Kind: model.Rearrange, To: to, Permutation: model.Permutation{Sides: sides, Order: order}}, x)
}

// structures each add some layers after x, whose shape is in. Those that pin never lose channels.
var structures = []struct {
	name string
	pins bool
	add  func(s *sketch, x string, in model.Shape) string
}{
	{"conv", false, func(s *sketch, x string, _ model.Shape) string {
		return s.plain(model.ReLU, s.plain(model.BatchNorm, s.conv(x, s.between(1, 9), 1)))
	}},
	{"function", false, func(s *sketch, x string, _ model.Shape) string {
		return s.plain(model.Dropout, s.apply(x, pick(s, "sigmoid", "silu", "softplus")))
	}},
	{"pool", false, func(s *sketch, x string, _ model.Shape) string {
		return s.add(pick(s, model.Layer{Kind: model.AdaptivePool, To: model.Shape{H: 2, W: 3}},
			modeltest.Pool(model.MaxPool, "", "", model.Square(3, 2, 1)), modeltest.Pool(model.AvgPool, "", "", model.Square(3, 1, 1))), x)
	}},
	{"identity shortcut", false, func(s *sketch, x string, in model.Shape) string {
		return s.plain(model.Add, x, s.conv(s.plain(model.ReLU, s.conv(x, s.between(1, 6), 1)), in.C, 1))
	}},
	{"projection shortcut", false, func(s *sketch, x string, _ model.Shape) string {
		width := s.between(2, 8)
		return s.plain(model.Add, s.conv(x, width, 1), s.conv(s.conv(x, 4, 1), width, 1))
	}},
	{"zero-padded shortcut", false, func(s *sketch, x string, in model.Shape) string {
		p := model.Padding{Before: [3]int{s.between(0, 3)}, After: [3]int{s.between(1, 3)}, Mode: "zero"}
		return s.plain(model.Add, s.add(model.Layer{Kind: model.Pad, Padding: p}, x), s.conv(x, in.C+p.Before[0]+p.After[0], 1))
	}},
	{"copied channels", true, func(s *sketch, x string, _ model.Shape) string {
		return s.add(model.Layer{Kind: model.Pad, Padding: model.Padding{After: [3]int{1}, Mode: pick(s, "edge", "wrap")}}, x)
	}},
	{"concat", false, func(s *sketch, x string, _ model.Shape) string {
		side := s.conv(x, s.between(1, 5), 1)
		return s.plain(model.Concat, side, x, pick(s, x, side))
	}},
	{"depthwise conv", false, func(s *sketch, x string, in model.Shape) string { return s.conv(x, in.C*s.between(1, 2), in.C) }},
	{"grouped conv", false, func(s *sketch, x string, in model.Shape) string {
		groups := s.between(2, 4)
		if in.C%groups != 0 {
			x = s.conv(x, groups*s.between(1, 5), 1)
		}
		return s.conv(x, groups*s.between(1, 4), groups)
	}},
	{"squeeze and excite", false, func(s *sketch, x string, in model.Shape) string {
		gates := s.dense(s.plain(model.ReLU, s.dense(s.plain(model.Flatten, s.plain(model.GlobalPool, x)), 3)), in.C)
		return s.join(x, "mul", s.rearrange(s.apply(gates, "sigmoid"), model.Shape{C: in.C, H: 1, W: 1}, nil, nil))
	}},
	{"spatial gate", false, func(s *sketch, x string, _ model.Shape) string {
		return s.join(s.apply(s.conv(x, 1, 1), "sigmoid"), pick(s, "mul", "add"), x)
	}},
	{"constant", false, func(s *sketch, x string, in model.Shape) string {
		shape := model.Shape{C: pick(s, 1, in.C), H: pick(s, 1, in.H), W: 1}
		return s.add(model.Layer{Kind: model.Arithmetic, Operator: pick(s, "mul", "sub", "max"), Constant: &model.Constant{Shape: shape}}, x)
	}},
	{"reduction", false, func(s *sketch, x string, _ model.Shape) string {
		return s.join(x, "add", s.reduce(x, pick(s, "sum", "mean", "max"), pick(s, "c", "hw", "w", "chw")))
	}},
	{"slice", false, func(s *sketch, x string, in model.Shape) string {
		step := pick(s, 1, 2, 3, -1, -2)
		r := model.Range{Start: s.between(0, in.C/3), Step: max(step, -step)}
		if r.Count = s.between(1, (in.C-1-r.Start)/r.Step+1); step < 0 {
			r.Start, r.Step = in.C-1-r.Start, step
		}
		return s.plain(model.Concat, s.conv(x, 2, 1), s.slice(x, r))
	}},
	{"channel shuffle", false, func(s *sketch, x string, in model.Shape) string {
		groups, each := s.between(2, 3), s.between(2, 5)
		x = s.plain(model.Concat, s.conv(x, each, 1), s.conv(x, (groups-1)*each, 1))
		return s.rearrange(x, s.shape(x), []int{groups, each, in.H * in.W}, []int{1, 0, 2})
	}},
	{"pixel shuffle", false, func(s *sketch, x string, in model.Shape) string {
		c := s.between(2, 4)
		return s.rearrange(s.conv(x, 2*c, 1), model.Shape{C: c, H: in.H, W: 2 * in.W}, []int{c, 2, in.H * in.W}, []int{0, 2, 1})
	}},
	{"reshape", false, func(s *sketch, x string, in model.Shape) string {
		return s.rearrange(x, pick(s, model.Shape{C: in.C * in.H, H: 1, W: in.W}, model.Shape{C: in.C, H: in.W, W: in.H}), nil, nil)
	}},
	{"transposition", true, func(s *sketch, x string, in model.Shape) string {
		return s.rearrange(x, model.Shape{C: in.H, H: in.C, W: in.W}, []int{in.C, in.H, in.W}, []int{1, 0, 2})
	}},
	{"quantizer", false, func(s *sketch, x string, _ model.Shape) string {
		return s.add(model.Layer{Kind: model.Quantizer, Rule: model.MovingAbsMax, Watch: true}, x)
	}},
	{"auxiliary head", false, func(s *sketch, x string, _ model.Shape) string {
		s.dense(s.plain(model.Flatten, s.conv(x, 3, 1)), 4)
		s.Layers[len(s.Layers)-1].Loss = 0.3
		return s.plain(model.ReLU, x)
	}},
}

// randomModel returns a model of 4 classes, and the name of the structure that ends in each layer.
func randomModel(t *rapid.T) (*model.Model, map[string]string) {
	s, made := &sketch{T: t, Model: model.Model{Input: modeltest.Input(3, 4, 3)}}, map[string]string{}
	x := s.conv(model.InputName, s.between(4, 10), 1)
	for range s.between(2, 6) {
		if s.shape(x).C > 30 {
			x = s.conv(x, 8, 1)
		}
		next := pick(s, structures...)
		x = next.add(s, x, s.shape(x))
		made[x] = next.name
	}
	if x = s.plain(model.Flatten, x); pick(s, false, true) {
		x = s.plain(model.ReLU, s.dense(s.plain(model.BatchNorm, x), 6))
	}
	s.dense(x, 4)
	s.Layers[len(s.Layers)-1].Cosine = pick(s, false, true)
	return withRanges(s.Input, s.Layers), made
}

// withRanges is modeltest.New for layers that may be quantizers, whose state cannot be random.
func withRanges(input model.Input, layers []model.Layer) *model.Model {
	quantizers := map[int]model.Layer{}
	for i, l := range layers {
		if l.Kind == model.Quantizer {
			quantizers[i], layers[i] = l, modeltest.Layer(model.ReLU, l.Name, l.Inputs...)
		}
	}
	m := modeltest.New(input, layers...)
	for i, l := range quantizers {
		m.Layers[i], m.Weights[l.Name+model.RangeState] = l, &model.Tensor{Shape: []int{model.RangeLen}, F32: []float32{4, 1, 4, 1}}
	}
	return m
}
