// Package modeltest makes small models and images for tests.
package modeltest

import (
	"math"
	"math/rand/v2"
	"slices"

	"pith/backend/internal/model"
)

// Input returns plain preprocessing for a shape.
func Input(c, h, w int) model.Input {
	return model.Input{
		Shape: model.Shape{C: c, H: h, W: w}, Resize: "crop", Color: "rgb",
		Mean: slices.Repeat([]float32{0.45}, c), Std: slices.Repeat([]float32{0.3}, c),
	}
}

// Layer returns a layer with the usual settings for its kind.
func Layer(kind model.Kind, name string, inputs ...string) model.Layer {
	l := model.Layer{Name: name, Kind: kind, Inputs: inputs}
	if kind == model.BatchNorm {
		l.Epsilon, l.Momentum = 1e-3, 0.1
	}
	return l
}

// Conv returns a convolution with a bias.
func Conv(name, input string, channels, groups int, w model.Window) model.Layer {
	return model.Layer{Name: name, Kind: model.Conv, Inputs: []string{input}, Channels: channels, Groups: groups, Window: w, Bias: true}
}

// Dense returns a dense layer with a bias.
func Dense(name, input string, units int) model.Layer {
	return model.Layer{Name: name, Kind: model.Dense, Inputs: []string{input}, Channels: units, Bias: true}
}

// Pool returns a max or average pool.
func Pool(kind model.Kind, name, input string, w model.Window) model.Layer {
	return model.Layer{Name: name, Kind: kind, Inputs: []string{input}, Window: w}
}

// New returns a valid model of the layers, in which every tensor is random. It panics on a graph that cannot run.
func New(input model.Input, layers ...model.Layer) *model.Model {
	m := &model.Model{Arch: "test", Input: input, Layers: layers, Weights: map[string]*model.Tensor{}}
	values, err := m.Values()
	if err != nil {
		panic(err)
	}
	r := rand.New(rand.NewPCG(3, 4))
	for _, l := range layers {
		for _, p := range l.Params(values[l.Inputs[0]].Shape) {
			t := model.Floats(p.Shape...)
			for i := range t.F32 {
				switch {
				case len(p.Shape) > 1:
					t.F32[i] = float32(r.NormFloat64() * math.Sqrt(float64(p.Shape[0])/float64(t.Len())))
				case p.Name == l.Name+model.RunningVar:
					t.F32[i] = 0.5 + r.Float32()
				case p.Name == l.Name+model.Weight: // some of a batch norm's scales are negative
					t.F32[i] = (0.5 + r.Float32()) * float32(1-2*(i%3/2))
				default:
					t.F32[i] = r.Float32() - 0.5
				}
			}
			m.Weights[p.Name] = t
		}
	}
	if err := m.Validate(); err != nil {
		panic(err)
	}
	return m
}

// Tangle returns a model of 5 classes that has every kind of layer, and the connections that the zoo lacks.
func Tangle() *model.Model {
	lopsided := model.Window{Size: [2]int{3, 2}, Stride: [2]int{1, 2}, Pad: [4]int{0, 1, 2, 0}}
	return New(Input(3, 8, 14),
		Conv("stem", model.InputName, 6, 1, lopsided),
		Layer(model.BatchNorm, "shared_norm", "stem"), // stem has other readers, so this cannot be folded
		Layer(model.ReLU, "relu1", "shared_norm"),
		Conv("depthwise", "relu1", 6, 6, model.Square(3, 1, 1)),
		Layer(model.Add, "add1", "depthwise", "stem"),
		Layer(model.Add, "twice", "add1", "add1"),
		Layer(model.Add, "add2", "stem", "twice"),
		Pool(model.MaxPool, "max", "add2", model.Square(3, 2, 1)),
		Layer(model.ReLU, "relu2", "max"),
		Conv("widen", "relu2", 10, 1, model.Square(1, 1, 0)),
		Layer(model.BatchNorm, "norm", "widen"),
		Layer(model.ReLU, "relu3", "norm"),
		Conv("grouped", "relu3", 4, 2, model.Square(3, 1, 1)),
		Pool(model.AvgPool, "average", "grouped", model.Square(3, 2, 1)),
		Layer(model.Flatten, "flatten", "average"),
		Dense("hidden", "flatten", 7),
		Layer(model.BatchNorm, "flat_norm", "hidden"),
		Layer(model.ReLU, "relu4", "flat_norm"),
		Layer(model.GlobalPool, "global", "relu3"),
		Layer(model.Flatten, "flatten2", "global"),
		Dense("side", "flatten2", 7),
		Layer(model.Add, "add3", "relu4", "side"),
		Dense("head", "add3", 5),
	)
}

// Images returns random pixels (count,H,W,C) and labels for a model.
func Images(m *model.Model, count int) (pixels []uint8, labels []int32) {
	r, outputs := rand.New(rand.NewPCG(5, 6)), m.Outputs()
	for range count {
		labels = append(labels, int32(r.IntN(outputs)))
		contrast := 64 + r.IntN(192)
		for range m.Input.Shape.Len() {
			pixels = append(pixels, uint8(r.IntN(contrast)))
		}
	}
	return pixels, labels
}

// Distance returns the length of got - want over that of want, or over floor if that is larger.
func Distance(got, want []float32, floor float64) float64 {
	if len(got) != len(want) {
		return math.Inf(1)
	}
	var difference, length float64
	for i, w := range want {
		d := float64(got[i]) - float64(w)
		difference, length = difference+d*d, length+float64(w)*float64(w)
	}
	if math.IsNaN(difference) {
		return math.Inf(1)
	}
	return math.Sqrt(difference) / max(math.Sqrt(length), floor, math.SmallestNonzeroFloat32)
}
