// Package quantize turns a trained float model into one that runs on 8-bit integers, with no further training.
//
// It folds batch norm away, runs sample images through the model to see how each value is spread, gives each value
// a grid of 256 numbers that covers that spread, and rounds each filter to a scale of its own.
package quantize

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/backend/internal/score"
)

// Auto is the method that tries the others, and keeps the one that disturbs the model's answers least.
const Auto = "auto"

// Methods lists the ways to choose the activations' ranges.
var Methods = append([]string{Auto}, methodNames()...)

// Options say how to quantize.
type Options struct {
	// Method is one of Methods.
	Method string
	// Skip names the layers that stay in float.
	Skip model.Names
}

// Check reports whether the options suit the model. It does no work.
func (o Options) Check(m *model.Model) error {
	if m.Quantized() {
		return errors.New("the model is int8 already; pass the float model that it came from")
	}
	if !slices.Contains(Methods, o.Method) {
		return fmt.Errorf("method must be one of %s, not %q", strings.Join(Methods, ", "), o.Method)
	}
	return checkSkip(m, o.Skip)
}

func checkSkip(m *model.Model, skip model.Names) error {
	if !slices.ContainsFunc(m.Layers, func(l model.Layer) bool { return l.HasFilters() && !skip.Has(&l) }) {
		return errors.New("skip leaves no layer to quantize")
	}
	return skip.Check("skip", m)
}

// Model quantizes a valid float model, calibrated on images of its own shape. The notes say what was chosen.
func Model(ctx context.Context, r runner.Runner, m *model.Model, images *data.Images, o Options, report runner.Report) (*model.Model, []string, error) {
	if err := o.Check(m); err != nil {
		return nil, nil, err
	}
	p, err := newPlan(m, o.Skip.Has)
	if err != nil {
		return nil, nil, err
	}
	progress := &stages{report: report, count: 1}
	if o.Method == Auto {
		progress.count += 1 + len(methods)
	}
	measured := slices.Compact(slices.Sorted(maps.Values(p.measuredAt)))
	histograms, err := runner.Do(ctx, r, runner.Calibrate{Model: p.float, Images: images, Values: measured}, progress.next())
	if err != nil {
		return nil, nil, err
	}
	if i := slices.Index(methodNames(), o.Method); i >= 0 {
		q, err := p.apply(p.spans(histograms, methods[i]), plainly(p.graph, 8))
		return q, p.notes, err
	}

	predict := func(m *model.Model) (*model.Tensor, error) {
		return runner.Do(ctx, r, runner.Predict{Model: m, Images: images, Batch: 64}, progress.next())
	}
	want, err := predict(p.float)
	if err != nil {
		return nil, nil, err
	}
	var best *model.Model
	chosen, least := "", math.Inf(1)
	for _, method := range methods {
		q, err := p.apply(p.spans(histograms, method), plainly(p.graph, 8))
		if err != nil {
			return nil, nil, err
		}
		got, err := predict(q)
		if err != nil {
			return nil, nil, err
		}
		if d := score.Divergence(want, got); d < least {
			best, chosen, least = q, method.name, d
		}
	}
	note := fmt.Sprintf("chose method=%q: of %s, it changed the model's answers least on the %d calibration images",
		chosen, strings.Join(methodNames(), ", "), images.Count())
	return best, append(p.notes, note), nil
}

// stages reports several jobs as one, with an equal share for each.
type stages struct {
	report      runner.Report
	done, count int
}

func (s *stages) next() runner.Report {
	const share = 1000
	before := s.done * share
	s.done++
	return func(e runner.Event) {
		if s.report != nil {
			s.report(runner.Event{Done: before + share*e.Done/e.Total, Total: share * s.count})
		}
	}
}

