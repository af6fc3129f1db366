package quantize

import (
	"cmp"
	"context"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

// The two widths that a budget chooses between. They are those at which files store weights.
const narrow, wide = 4, 8

// spend sets the widths within the budget. It measures how much each layer harms the answers when it alone is narrow,
// and widens layers in the order of their harm for each weight, as long as they fit.
func (s *search) spend(ctx context.Context, p *plan, moments map[string]*runner.Moments) error {
	layers := p.integers()
	for _, l := range layers {
		s.widths[l.Name] = narrow
	}
	weights, err := s.round(ctx, p, moments)
	if err != nil {
		return err
	}
	judge, err := s.newJudge(ctx, p.float, len(layers))
	if err != nil {
		return err
	}
	size := func(l *model.Layer) float64 { return float64(p.graph.Weights[l.Name+model.Weight].Len()) }
	harm, spare, report := map[*model.Layer]float64{}, 0.0, s.progress.next()
	for i, l := range layers {
		got, err := judge.logits(ctx, weights[l.Name].simulated(p.float, l.Name), nil)
		if err != nil {
			return err
		}
		harm[l], spare = judge.divergence(got)/size(l), spare+(s.Budget-narrow)*size(l)
		report(runner.Event{Done: i + 1, Total: len(layers)})
	}
	slices.SortStableFunc(layers, func(a, b *model.Layer) int { return cmp.Compare(harm[b], harm[a]) })
	for _, l := range layers {
		if price := (wide - narrow) * size(l); price <= spare {
			s.widths[l.Name], spare = wide, spare-price
		}
	}
	return nil
}

// simulated returns a float model in which one layer has the rounded filters.
func (f *filters) simulated(float *model.Model, layer string) *model.Model {
	m := float.Clone()
	weights := &model.Tensor{Shape: m.Weights[layer+model.Weight].Shape}
	for k, filter := range f.weights {
		for _, w := range filter {
			weights.F32 = append(weights.F32, float32(f.rounded(k, w)))
		}
	}
	m.Layer(layer).Bias = true
	m.Weights[layer+model.Weight], m.Weights[layer+model.Bias] = weights, &model.Tensor{Shape: []int{len(f.bias)}, F32: f.bias}
	return m
}
