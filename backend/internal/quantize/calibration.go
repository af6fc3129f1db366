package quantize

import (
	"context"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

// Calibration knows the range of each of a float model's values, so it can make many integer models with no more work
// on a device. Their ranges are those of the method "mse", and their weights are rounded to the nearest step.
type Calibration struct {
	source *model.Model
	// outputs gives the name of each layer's output after any ReLU that it can take.
	outputs    map[string]string
	histograms map[string]*runner.Histogram
	chosen     map[*runner.Histogram]span
}

// Calibrate measures a valid float model on images of its own shape.
func Calibrate(ctx context.Context, r runner.Runner, m *model.Model, images *data.Images, report runner.Report) (*Calibration, error) {
	if err := (Options{Method: Auto}).Check(m); err != nil {
		return nil, err
	}
	p, err := newPlan(m, model.Names{}.Has)
	if err != nil {
		return nil, err
	}
	// Skipping layers can only lessen what needs a grid, so every value that some plan measures is one of these.
	c := &Calibration{source: m, outputs: map[string]string{}, chosen: map[*runner.Histogram]span{}}
	var measured []string
	for _, l := range p.graph.Layers {
		if p.measuredAt[l.Name] != "" || l.HasFilters() {
			c.outputs[l.Name], measured = p.floatName(l.Name), append(measured, p.floatName(l.Name))
		}
	}
	if c.histograms, err = runner.Do(ctx, r, runner.Calibrate{Model: p.float, Images: images, Values: measured}, report); err != nil {
		return nil, err
	}
	for _, h := range c.histograms {
		c.chosen[h] = cheapest(h, squaredError)
	}
	return c, nil
}

// Model returns the integer model whose weights have that many bits, but for the skipped layers, which stay float.
func (c *Calibration) Model(skip model.Names, bits int) (*model.Model, error) {
	if err := (Options{Method: Auto, Skip: skip, Bits: bits}).Check(c.source); err != nil {
		return nil, err
	}
	return c.Only(func(l *model.Layer) bool { return !skip.Has(l) }, bits)
}

// Only is like Model, but is told of each conv and dense layer whether it is to be an integer one. At least one must be.
func (c *Calibration) Only(integer func(*model.Layer) bool, bits int) (*model.Model, error) {
	p, err := newPlan(c.source, func(l *model.Layer) bool { return !integer(l) })
	if err != nil {
		return nil, err
	}
	weights := p.nearestFilters(Options{Bits: bits}.widths(p), false)
	return p.apply(p.spans(c.histograms, method{choose: func(h *runner.Histogram) span { return c.chosen[h] }}), weights)
}

// Range returns the least and the largest value that a conv or dense layer gave, widened to hold zero. That is after
// the batch norm and the ReLU that merge into it. ok is false for a layer that inference does not run.
func (c *Calibration) Range(layer string) (low, high float64, ok bool) {
	h := c.histograms[c.outputs[layer]]
	if h == nil {
		return 0, 0, false
	}
	return h.Min, h.Max, true
}
