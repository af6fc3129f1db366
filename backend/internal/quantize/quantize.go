// Package quantize turns a float model into one that runs on 8-bit integers.
//
// Model does so with no further training. It folds batch norm away (plan.go), runs sample images through the model to
// see how each value is spread, gives each value a grid of 256 numbers that covers that spread (ranges.go), and rounds
// each filter to a scale of its own (round.go). Three repairs lessen the damage: equalize.go evens out the channels
// that share a grid, and adapt.go chooses the weights' steps by the error of the output, and corrects the biases.
package quantize

import (
	"context"
	"maps"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

// search is one call of Model.
type search struct {
	Options
	runner   runner.Runner
	images   *data.Images
	progress stages
	survey   map[string]*runner.Channels
	// widths has the bits of each integer layer.
	widths map[string]int
	// equalized counts the layers that equalization changed.
	equalized int
	// judge is nil until something needs it.
	judge *judge
}

// candidate is an integer model, and how it was made.
type candidate struct {
	*model.Model
	plan       *plan
	method     string
	divergence float64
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
	s := &search{Options: o, runner: r, images: images, widths: o.widths(p)}
	s.progress = stages{report: report, count: s.stages()}
	given, notes, err := o.Table.ranges(m, p)
	if err != nil {
		return nil, nil, err
	}
	best, err := s.run(ctx, p, given)
	if err != nil {
		return nil, nil, err
	}
	return best.Model, slices.Concat(p.notes, notes, s.notes(m, best, len(given) < len(p.measuredAt))), nil
}

// run returns the best candidate. given has the ranges that come from a table.
func (s *search) run(ctx context.Context, p *plan, given map[string]float64) (_ *candidate, err error) {
	surveyed := slices.Collect(maps.Values(p.measuredAt))
	for _, l := range p.integers() {
		if s.equalizes() {
			surveyed = append(surveyed, p.floatName(l.Inputs[0]))
		}
	}
	if s.survey, err = runner.Do(ctx, s.runner, runner.Survey{Model: p.float, Images: s.images, Values: surveyed}, s.progress.next()); err != nil {
		return nil, err
	}
	if s.Method == Auto || s.wants(s.CorrectBias) {
		if s.judge, err = s.newJudge(ctx, p.float, 1); err != nil {
			return nil, err
		}
	}
	var moments map[string]*runner.Moments
	if s.Budget != 0 {
		if moments, err = s.moments(ctx, p); err != nil {
			return nil, err
		} else if err = s.spend(ctx, p, moments); err != nil {
			return nil, err
		}
	}

	if s.equalizes() {
		if p, err = s.equalize(ctx, p); err != nil {
			return nil, err
		}
	}
	if moments == nil || s.equalized > 0 {
		if moments, err = s.moments(ctx, p); err != nil {
			return nil, err
		}
	}
	return s.choose(ctx, p, moments, given)
}

func (s *search) equalizes() bool { return s.wants(s.Equalize) && s.Table == nil }

// equalize returns the plan with its channels evened out, unless the method is to decide and finds that no better.
func (s *search) equalize(ctx context.Context, p *plan) (*plan, error) {
	even, changed, err := p.equalized(s.survey, s.widths, s.OneScale)
	if err != nil || changed == 0 {
		return p, err
	}
	gains := s.Equalize != ByMethod
	// The survey's ranges cost nothing, but outliers can make them so coarse that their noise hides the gain.
	for _, by := range []method{minmax, clipping} {
		if !gains {
			if gains, err = s.gains(ctx, p, even, by); err != nil {
				return nil, err
			}
		}
	}
	if !gains {
		return p, nil
	}
	s.equalized = changed
	return even, nil
}

// gains reports whether one plan does better than another, with the ranges of a method and no other repair.
func (s *search) gains(ctx context.Context, before, after *plan, by method) (_ bool, err error) {
	var divergences [2]float64
	for i, p := range []*plan{before, after} {
		histograms := map[string]*runner.Histogram{}
		for name, channels := range s.survey {
			histograms[name] = channels.Histogram()
		}
		if by.name != minmax.name {
			if histograms, err = s.histograms(ctx, p, s.judge.images); err != nil {
				return false, err
			}
		}
		q, err := p.apply(p.spans(histograms, by), p.nearestFilters(s.widths, s.OneScale))
		if err != nil {
			return false, err
		} else if divergences[i], err = s.measure(ctx, q); err != nil {
			return false, err
		}
	}
	return divergences[1] < divergences[0], nil
}

func (s *search) histograms(ctx context.Context, p *plan, images *data.Images) (map[string]*runner.Histogram, error) {
	job := runner.Calibrate{Model: p.float, Images: images, Values: slices.Collect(maps.Values(p.measuredAt)), Survey: s.survey}
	return runner.Do(ctx, s.runner, job, s.progress.next())
}

// choose rounds the weights of a plan, and returns the candidate of the best method.
func (s *search) choose(ctx context.Context, p *plan, moments map[string]*runner.Moments, given map[string]float64) (best *candidate, err error) {
	weights, err := s.round(ctx, p, moments)
	if err != nil {
		return nil, err
	}
	histograms, err := s.histograms(ctx, p, s.images)
	if err != nil {
		return nil, err
	}
	for _, by := range methods {
		if s.Method != Auto && s.Method != by.name {
			continue
		}
		spans := p.spans(histograms, by)
		for name, reach := range given {
			spans[name] = symmetric(reach, histograms[p.measuredAt[name]])
		}
		c := &candidate{plan: p, method: by.name}
		if c.Model, err = p.apply(spans, weights); err != nil {
			return nil, err
		}
		if s.judge != nil {
			if c.divergence, err = s.measure(ctx, c.Model); err != nil {
				return nil, err
			}
		}
		if best == nil || c.divergence < best.divergence {
			best = c
		}
	}
	return best, nil
}

// moments measures the patches of a plan's integer layers, if a repair needs them.
func (s *search) moments(ctx context.Context, p *plan) (map[string]*runner.Moments, error) {
	if !s.wants(s.Adapt) && !s.wants(s.CorrectBias) {
		return map[string]*runner.Moments{}, nil
	}
	job := runner.Patches{Model: p.float, Images: s.images, Layers: slices.Sorted(maps.Keys(s.widths))}
	return runner.Do(ctx, s.runner, job, s.progress.next())
}

// round returns the filters of each integer layer of a plan, at its width and with the repairs that are wanted.
func (s *search) round(ctx context.Context, p *plan, moments map[string]*runner.Moments) (map[string]*filters, error) {
	weights, report := p.nearestFilters(s.widths, s.OneScale), s.progress.next()
	for i, l := range p.integers() {
		plain, f := weights[l.Name], weights[l.Name]
		if s.wants(s.Adapt) {
			f = plain.adapted(ctx, moments[l.Name], s.OneScale, s.wants(s.CorrectBias))
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if s.wants(s.CorrectBias) {
			f.correctBias(plain, moments[l.Name])
		}
		weights[l.Name] = f
		report(runner.Event{Done: i + 1, Total: len(s.widths)})
	}
	return weights, nil
}

// measure returns how far a new integer model's answers are from the float one's. First, if biases are corrected, the
// last one takes up the mean of all the errors that reach the logits.
func (s *search) measure(ctx context.Context, q *model.Model) (float64, error) {
	got, err := s.judge.logits(ctx, q, s.progress.next())
	if err != nil {
		return 0, err
	}
	if l := q.Layer(q.Output()); l.Integer && !l.ReLU && s.wants(s.CorrectBias) {
		bias, images := q.Weights[l.Name+model.Bias].I32, got.Shape[0]
		for k, scale := range q.Weights[l.Name+model.WeightScale].F32 {
			step, lost := float64(scale)*float64(inputGrid(q, l).Scale), 0.0
			for i := k; i < len(got.F32); i += l.Channels {
				lost += float64(s.judge.want.F32[i]-got.F32[i]) / float64(images)
			}
			steps := nearest(float64(bias[k])+lost/step, maxBias) - float64(bias[k])
			for i := k; i < len(got.F32); i += l.Channels {
				got.F32[i] += float32(steps * step)
			}
			bias[k] += int32(steps)
		}
	}
	return s.judge.divergence(got), nil
}
