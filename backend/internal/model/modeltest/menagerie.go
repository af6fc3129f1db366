package modeltest

import "pith/backend/internal/model"

// Apply returns a layer that applies a function.
func Apply(name, input, function string, alpha, beta float32) model.Layer {
	return model.Layer{Name: name, Kind: model.Apply, Inputs: []string{input}, Function: model.Function{Name: function, Alpha: alpha, Beta: beta}}
}

// Arithmetic returns a layer that joins two values.
func Arithmetic(name, a, operator, b string) model.Layer {
	return model.Layer{Name: name, Kind: model.Arithmetic, Inputs: []string{a, b}, Operator: operator}
}

// Menagerie returns a model of 4 classes that has the kinds of layer and the settings that Tangle lacks.
func Menagerie() *model.Model {
	on := func(input string, l model.Layer) model.Layer {
		l.Inputs = []string{input}
		return l
	}
	all := func(count int) model.Range { return model.Range{Count: count, Step: 1} }
	dilated, ceil := model.Square(3, 1, 2), model.Square(3, 2, 1)
	dilated.Gap, ceil.Ceil = [2]int{1, 1}, true
	return New(Input(3, 6, 7),
		on(model.InputName, model.Layer{Name: "centre", Kind: model.Arithmetic, Operator: "sub", Constant: &model.Constant{Shape: model.Shape{C: 3, H: 1, W: 7}, First: true}}),
		Conv("stem", "centre", 6, 1, dilated),
		Apply("silu", "stem", "silu", 0, 0),
		on("silu", model.Layer{Name: "mirror", Kind: model.Pad, Padding: model.Padding{Before: [3]int{0, 2, 1}, Mode: "reflect"}}), // (6,8,8)

		// Squeeze and excite, then attention over the pixels.
		Layer(model.GlobalPool, "squeeze", "mirror"),
		Layer(model.Flatten, "squeezed", "squeeze"),
		Dense("excite", "squeezed", 6),
		Apply("gate", "excite", "sigmoid", 0, 0),
		on("gate", model.Layer{Name: "gates", Kind: model.Rearrange, To: model.Shape{C: 6, H: 1, W: 1}}),
		Arithmetic("gated", "mirror", "mul", "gates"),
		on("gated", model.Layer{Name: "peak", Kind: model.Reduce, Operator: "max", Axes: "c"}),
		Apply("soft", "peak", "softplus", 0, 0),
		Arithmetic("ratio", "gated", "div", "soft"),
		on("ratio", model.Layer{Name: "rows", Kind: model.Reduce, Operator: "mean", Axes: "w"}),
		Arithmetic("floor", "rows", "max", "ratio"),
		Conv("mix", "floor", 5, 1, model.Square(1, 1, 0)),

		// Four ways from (5,8,8) to a side of 5.
		Pool(model.MaxPool, "max", "mix", ceil),
		on("mix", model.Layer{Name: "average", Kind: model.AvgPool, Window: ceil, ExcludePad: true}),
		on("mix", model.Layer{Name: "adaptive", Kind: model.AdaptivePool, To: model.Shape{H: 5, W: 5}}),
		on("mix", model.Layer{Name: "sparse", Kind: model.Slice, Ranges: [3]model.Range{{Start: 4, Count: 2, Step: -3}, {Start: 1, Count: 4, Step: 2}, all(5)}}),
		on("sparse", model.Layer{Name: "wrap", Kind: model.Pad, Padding: model.Padding{After: [3]int{1, 1, 0}, Mode: "wrap"}}),
		Layer(model.Concat, "joined", "max", "average", "adaptive", "wrap"), // (18,5,5)

		on("joined", model.Layer{Name: "shuffle", Kind: model.Rearrange, To: model.Shape{C: 18, H: 5, W: 5},
			Permutation: model.Permutation{Sides: []int{3, 6, 25}, Order: []int{1, 0, 2}}}),
		on("shuffle", model.Layer{Name: "some", Kind: model.Slice, Ranges: [3]model.Range{{Start: 2, Count: 13, Step: 1}, all(5), all(5)}}),
		on("some", model.Layer{Name: "widen", Kind: model.Pad, Padding: model.Padding{Before: [3]int{2}, After: [3]int{3}, Mode: "zero"}}),
		Layer(model.Add, "sum", "widen", "joined"),
		Conv("narrow", "sum", 3, 1, model.Square(3, 2, 0)),

		Layer(model.Flatten, "aux.flatten", "mix"),
		on("aux.flatten", model.Layer{Name: "aux.dropout", Kind: model.Dropout, Rate: 0.25}),
		on("aux.dropout", model.Layer{Name: "aux.head", Kind: model.Dense, Channels: 4, Loss: 0.3}),

		Layer(model.Flatten, "flatten", "narrow"),
		Layer(model.BatchNorm, "norm", "flatten"),
		on("norm", model.Layer{Name: "cosine", Kind: model.Dense, Channels: 4, Cosine: true}),
		on("cosine", model.Layer{Name: "scale", Kind: model.Arithmetic, Operator: "mul", Constant: &model.Constant{Shape: model.Shape{C: 1, H: 1, W: 1}, Learned: true}}),
	)
}
