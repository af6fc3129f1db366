package quantize

import (
	"context"
	"fmt"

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
		at, needed := p.measuredAt[l.Name]
		if !needed && l.HasFilters() {
			at, needed = l.Name, true
			if l.ReLU {
				at = firstReader(p.float, l.Name)
			}
		}
		if needed {
			c.outputs[l.Name], measured = at, append(measured, at)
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
	if bits < 2 || bits > 8 {
		return nil, fmt.Errorf("weights can have from 2 to 8 bits, not %d", bits)
	} else if err := checkSkip(c.source, skip); err != nil {
		return nil, err
	}
	p, err := newPlan(c.source, skip.Has)
	if err != nil {
		return nil, err
	}
	return p.apply(p.spans(c.histograms, method{choose: func(h *runner.Histogram) span { return c.chosen[h] }}), plainly(p.graph, bits))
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

func firstReader(m *model.Model, name string) string {
	for _, l := range m.Layers {
		if l.Inputs[0] == name {
			return l.Name
		}
	}
	return ""
}
