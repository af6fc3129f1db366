package cells

import (
	"math"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/model"
	"pith/backend/protocol"
)

// known returns a figure, or NaN, which tables show as missing.
func known(is bool, figure float64) float64 {
	if !is {
		return math.NaN()
	}
	return figure
}

// trainSpeed returns the images that an epoch trained on in a second, with the time of its validation left out.
func trainSpeed(e model.Epoch) float64 {
	return known(e.Images > 0 && e.Seconds > e.ValSeconds, float64(e.Images)/(e.Seconds-e.ValSeconds))
}

func valSpeed(e model.Epoch) float64 {
	return known(e.ValSeconds > 0, float64(e.ValImages)/e.ValSeconds)
}

func (m *modelValue) history() *protocol.Table {
	table := newCurve(countColumn("epoch"), numberColumn("seconds"), percentColumn("topk"), percentColumn("val_topk"), numberColumn("images_per_s"))
	for i, e := range m.History {
		val := !e.Unvalidated
		table.add(i+1, e.Loss, e.Top1, known(val, e.ValLoss), known(val, e.ValTop1), e.Rate, e.Seconds,
			known(e.K > 0, e.TopK), known(val && e.K > 0, e.ValTopK), trainSpeed(e))
	}
	return table.Table
}

// bestOf returns the largest or the smallest of the figures that are known, or NaN.
func bestOf(figures []float64, largest bool) float64 {
	switch figures = slices.DeleteFunc(slices.Clone(figures), math.IsNaN); {
	case len(figures) == 0:
		return math.NaN()
	case largest:
		return slices.Max(figures)
	}
	return slices.Min(figures)
}

func (m *modelValue) bestMetrics() any {
	history, best := m.history(), &starlark.Dict{}
	for _, name := range []string{"loss", "top1", "topk", "val_loss", "val_top1", "val_topk", "images_per_s"} {
		if x := bestOf(history.Column(name).Numbers, name != "loss" && name != "val_loss"); !math.IsNaN(x) {
			_ = best.SetKey(starlark.String(name), starlark.Float(x)) // a new dict takes any string
		}
	}
	return best
}
