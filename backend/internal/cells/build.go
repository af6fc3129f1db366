package cells

import "pith/backend/internal/zoo"

// buildFunctions lists build_model, and what an architecture is written with.
func buildFunctions() []*function { return []*function{buildModelFunction()} }

func archKind() kind { return forNow(oneOf(zoo.Names()...)) }

func buildModelFunction() *function {
	return &function{
		name: "build_model",
		help: "Returns a fresh model for the data's shape and classes. It standardises its input with the data's statistics.",
		params: []parameter{
			{"arch", archKind(), "The architecture."},
			{"data", dataKind, "What the model is for."},
		},
		options: []parameter{
			{"widths=None", optional(listOf("a list of channel counts", whole(1, 1<<14), 1)), "Channel counts in place of the architecture's own."},
			{"seed=0", seedKind, "Decides the initial weights."},
		},
		run: func(_ *cell, a arguments) (any, error) {
			d := get[*dataValue](a, "data")
			m, err := zoo.Build(get[string](a, "arch"), zoo.Options{
				Input: d.Input(), Outputs: len(d.Classes), Classes: d.Classes,
				Widths: getList[int](a, "widths"), Seed: int64(get[int](a, "seed")),
			})
			if err != nil {
				return nil, err
			}
			return newModel(m, nil, a.String()), nil
		},
	}
}
