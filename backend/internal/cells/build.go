package cells

import (
	"errors"
	"maps"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/model"
	"pith/backend/internal/zoo"
)

// buildFunctions lists build_model, and what an architecture is written with.
func buildFunctions() []*function { return append([]*function{buildModelFunction()}, nnFunctions()...) }

func archKind() kind { return oneOf(zoo.Names()...) }

// widthsKind takes a list of widths, and gives a []int. Lists within it are joined, for Dubhe's ResNet has one a stage.
func widthsKind() kind {
	width := whole(1, 1<<20)
	nested := listOf("a list of channel counts", either(width, listOf("", width, 1)), 1)
	return kind{wants: nested.wants, convert: func(v starlark.Value) (any, bool) {
		items, ok := nested.convert(v)
		if !ok {
			return nil, false
		}
		var widths []int
		for _, item := range items.([]any) {
			stage, isList := item.([]any)
			if !isList {
				stage = []any{item}
			}
			for _, n := range stage {
				widths = append(widths, n.(int))
			}
		}
		return widths, true
	}}
}

// initializerKind takes an initializer's name, or a distribution's with its deviation, and gives a zoo.Initializer.
func initializerKind() kind {
	fixed := map[string]func(float64) zoo.Initializer{"normal": zoo.Normal, "truncated_normal": zoo.TruncatedNormal}
	named := oneOf(slices.Sorted(maps.Keys(zoo.Initializers))...)
	pair := listOf("", either(oneOf(slices.Collect(maps.Keys(fixed))...), number("", func(x float64) bool { return x > 0 && x <= 100 })), 2)
	return kind{
		wants: named.wants + `, or a pair such as ("normal", 0.01) or ("truncated_normal", 0.01)`, choices: named.choices,
		convert: func(v starlark.Value) (any, bool) {
			if name, ok := named.convert(v); ok {
				return zoo.Initializers[name.(string)], true
			}
			items, ok := pair.convert(v)
			if !ok || starlark.Len(v) != 2 {
				return nil, false
			}
			name, isName := items.([]any)[0].(string)
			deviation, isNumber := items.([]any)[1].(float64)
			if !isName || !isNumber {
				return nil, false
			}
			return fixed[name](deviation), true
		},
	}
}

var (
	epsilonKind  = number("a number from 1e-12 to 1", func(x float64) bool { return x >= 1e-12 && x <= 1 })
	momentumKind = number("a number from 1e-6 to 1", func(x float64) bool { return x >= 1e-6 && x <= 1 })
)

func buildModelFunction() *function {
	return &function{
		name: "build_model",
		help: "Returns a fresh model for the data's shape and classes. It standardises its input with the data's statistics, " +
			"and scales up images that are too small for a named architecture. [models.md](models.md) describes them all.",
		params: []parameter{
			{"arch", either(archKind(), is[*starlark.Function]("a function of x")), "The architecture. A function is given the image, and returns the logits that it makes with `nn`."},
			{"data", dataKind, "What the model is for."},
		},
		options: []parameter{
			{"widths=None", optional(widthsKind()), "Channel counts in place of a named architecture's own. The number of classes may follow them, as in Dubhe's `cfg`."},
			{"seed=0", seedKind, "Decides the initial weights."},
			{"multiplier=1", number("a number above 0 and at most 16", func(x float64) bool { return x > 0 && x <= 16 }), "Scales every width of a named architecture."},
			{"conv_init=None", optional(initializerKind()), "Where the weights of convolutions start, in place of the architecture's own choice."},
			{"dense_init=None", optional(initializerKind()), "Likewise for dense layers."},
			{"zero_gamma=False", boolean, "Starts the last batch norm of each residual branch at a scale of 0."},
			{"batch_norm=True", boolean, "`False` leaves out every batch norm, and gives the layer before it a bias."},
			{"norm_momentum=None", optional(momentumKind), "The weight of a new batch in every batch norm's statistics, as in PyTorch. A named architecture has 0.1."},
			{"norm_epsilon=None", optional(epsilonKind), "What every batch norm adds to the variance, in place of its own."},
			{"fewer_norms=False", boolean, "Keeps only the last batch norm in each residual branch of three convolutions."},
			{"cosine_head=False", boolean, "Makes each logit the cosine between the features and the class's weights, times one learned number."},
			{"auxiliary=True", boolean, "`False` leaves out the auxiliary heads of `googlenet` and `inception_v3`."},
		},
		run: runBuildModel,
	}
}

func runBuildModel(c *cell, a arguments) (_ any, err error) {
	d := get[*dataValue](a, "data")
	o := zoo.Options{
		Input: d.Input(), Outputs: len(d.Classes), Classes: d.Classes,
		Widths: get[[]int](a, "widths"), Multiplier: get[float64](a, "multiplier"), NoAuxiliary: !get[bool](a, "auxiliary"),
		Seed: int64(get[int](a, "seed")), ZeroGamma: get[bool](a, "zero_gamma"),
		ConvInit: get[zoo.Initializer](a, "conv_init"), DenseInit: get[zoo.Initializer](a, "dense_init"),
		NoNorms: !get[bool](a, "batch_norm"), FewerNorms: get[bool](a, "fewer_norms"), CosineHead: get[bool](a, "cosine_head"),
		NormMomentum: float32(get[float64](a, "norm_momentum")), NormEpsilon: float32(get[float64](a, "norm_epsilon")),
	}
	var m *model.Model
	var notes []string
	switch arch := get[any](a, "arch").(type) {
	case string:
		m, notes, err = zoo.BuildNoting(arch, o)
	case *starlark.Function:
		if o.Widths != nil || o.Multiplier != 1 {
			return nil, errors.New("widths and multiplier are for named architectures; a function chooses its own widths")
		}
		m, notes, err = c.trace(arch, o)
	}
	if err != nil {
		return nil, err
	}
	c.notes("build_model", notes)
	return newModel(m, nil, a.String()), nil
}
