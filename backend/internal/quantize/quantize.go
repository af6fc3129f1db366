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
	// Skip names conv and dense layers that stay in float. "layer1" also stands for "layer1.0.conv1".
	Skip []string
}

func covers(pattern string, l *model.Layer) bool {
	return l.HasFilters() && (l.Name == pattern || strings.HasPrefix(l.Name, pattern+"."))
}

func (o Options) skips(l *model.Layer) bool {
	return slices.ContainsFunc(o.Skip, func(pattern string) bool { return covers(pattern, l) })
}

// Check reports whether the options suit the model. It does no work.
func (o Options) Check(m *model.Model) error {
	if m.Quantized() {
		return errors.New("the model is int8 already; pass the float model that it came from")
	}
	if !slices.Contains(Methods, o.Method) {
		return fmt.Errorf("method must be one of %s, not %q", strings.Join(Methods, ", "), o.Method)
	}
	var names []string
	left := 0
	for i := range m.Layers {
		if l := &m.Layers[i]; l.HasFilters() {
			names = append(names, l.Name)
			if !o.skips(l) {
				left++
			}
		}
	}
	for _, pattern := range o.Skip {
		if !slices.ContainsFunc(m.Layers, func(l model.Layer) bool { return covers(pattern, &l) }) {
			return fmt.Errorf("skip names %q, which is no conv or dense layer; the model has %s", pattern, strings.Join(names, ", "))
		}
	}
	if left == 0 {
		return errors.New("skip leaves no layer to quantize")
	}
	return nil
}

// Model quantizes a valid float model, calibrated on images of its own shape. The notes say what was chosen.
func Model(ctx context.Context, r runner.Runner, m *model.Model, images *data.Images, o Options, report runner.Report) (*model.Model, []string, error) {
	if err := o.Check(m); err != nil {
		return nil, nil, err
	}
	p, err := newPlan(m, o)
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
		q, err := p.apply(histograms, methods[i])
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
		q, err := p.apply(histograms, method)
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
