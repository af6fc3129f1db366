// Package analysis finds where a model is sensitive. It changes one conv or dense layer at a time, by quantizing it alone,
// by sparing it alone or by pruning it, and measures each such model on the same images.
package analysis

import (
	"context"
	"math"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/prune"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/backend/internal/score"
)

// Options say what to try. The images are fitted to the model.
type Options struct {
	// Calibration gives the ranges, and Scored the accuracies and the noise.
	Calibration, Scored *data.Images
	WeightBits          int
	// Ratios lists the shares of a layer's filters to prune.
	Ratios []float64
}

// Result is what was measured. Accuracies are in percent, and signal-to-noise ratios in decibels. NaN stands for a
// figure that does not exist, such as the ratio where there is no noise.
type Result struct {
	// Float and Quantized are the accuracies of the whole model.
	Float, Quantized float64
	Layers           []Layer
}

// Layer is what was measured of one layer.
type Layer struct {
	Name string
	// OutputSNR is that of its output when the whole model is quantized, so it holds the noise of the layers before.
	OutputSNR float64
	// WeightSNR is that of its rounded weights, and LogitSNR that of the logits when it alone is quantized.
	WeightSNR, LogitSNR float64
	// Alone is the accuracy when it alone is quantized, and Spared when all the others are.
	Alone, Spared float64
	// Low and High bound its output, and Largest is its largest weight by magnitude.
	Low, High, Largest float64
	// Pruned is the accuracy at each of the ratios, with no training.
	Pruned []float64
}

type study struct {
	Options
	ctx         context.Context
	runner      runner.Runner
	model       *model.Model
	calibration *quantize.Calibration
	// logits holds those of each model so far by its hash. Layers that are tied together give the same pruned models.
	logits map[string]*model.Tensor
}

// Run analyses a valid float model. It reports each layer that it has finished.
func Run(ctx context.Context, r runner.Runner, m *model.Model, o Options, report runner.Report) (*Result, error) {
	float := model.ForInference(m)
	names := float.FilterLayers()
	report(runner.Event{Total: len(names)})
	calibration, err := quantize.Calibrate(ctx, r, m, o.Calibration, nil)
	if err != nil {
		return nil, err
	}
	s := &study{Options: o, ctx: ctx, runner: r, model: m, calibration: calibration, logits: map[string]*model.Tensor{}}
	whole, err := calibration.Model(nil, o.WeightBits)
	if err != nil {
		return nil, err
	}
	result := &Result{}
	if result.Float, _, err = s.score(m); err != nil {
		return nil, err
	}
	if result.Quantized, _, err = s.score(whole); err != nil {
		return nil, err
	}
	noise, err := runner.Do(ctx, r, runner.Differ{Original: float, Changed: whole, Images: o.Scored, Values: twins(float, whole, names)}, nil)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		var rounding runner.Noise
		weights := float.Weights[name+model.Weight].F32
		rounding.Add(weights, whole.RealWeights(whole.Layer(name)).F32)
		l := Layer{
			Name: name, OutputSNR: noise[name].Decibels(), WeightSNR: rounding.Decibels(),
			Largest: float64(max(slices.Max(weights), -slices.Min(weights))),
		}
		l.Low, l.High, _ = calibration.Range(name)
		if err := s.quantizing(&l, whole); err != nil {
			return nil, err
		}
		if err := s.pruning(&l); err != nil {
			return nil, err
		}
		result.Layers = append(result.Layers, l)
		report(runner.Event{Done: i + 1, Total: len(names)})
	}
	return result, nil
}

// twins gives the value of the float model that each of some integer layers stands for: its own, or that of the ReLU it took.
func twins(float, integer *model.Model, names []string) map[string]string {
	twin := map[string]string{}
	for _, name := range names {
		if twin[name] = name; integer.Layer(name).ReLU {
			twin[name] = float.Layers[slices.IndexFunc(float.Layers, func(l model.Layer) bool { return l.Inputs[0] == name })].Name
		}
	}
	return twin
}

func (s *study) score(m *model.Model) (top1 float64, logits *model.Tensor, err error) {
	hash := m.Hash()
	if s.logits[hash] == nil {
		if s.logits[hash], err = runner.Do(s.ctx, s.runner, runner.Predict{Model: m, Images: s.Scored, Batch: 64}, nil); err != nil {
			return 0, nil, err
		}
	}
	return score.Evaluate(s.logits[hash], s.Scored.Labels, 1).Top1, s.logits[hash], nil
}

// quantizing measures the model with only the layer quantized, and with only that one spared.
func (s *study) quantizing(l *Layer, whole *model.Model) error {
	with := func(integer func(*model.Layer) bool) (float64, *model.Tensor, error) {
		if !slices.ContainsFunc(whole.Layers, func(l model.Layer) bool { return l.Integer && integer(&l) }) {
			return s.score(s.model)
		}
		q, err := s.calibration.Only(integer, s.WeightBits)
		if err != nil {
			return 0, nil, err
		}
		return s.score(q)
	}
	_, want, err := s.score(s.model)
	if err != nil {
		return err
	}
	var got *model.Tensor
	if l.Alone, got, err = with(func(other *model.Layer) bool { return other.Name == l.Name }); err != nil {
		return err
	}
	var noise runner.Noise
	noise.Add(want.F32, got.F32)
	l.LogitSNR = noise.Decibels()
	l.Spared, _, err = with(func(other *model.Layer) bool { return other.Name != l.Name })
	return err
}

// pruning measures the model with some of the layer's filters gone, and whatever is tied to them.
func (s *study) pruning(l *Layer) error {
	l.Pruned = slices.Repeat([]float64{math.NaN()}, len(s.Ratios))
	for _, tied := range prune.Prunable(s.model) {
		for i := 0; i < len(s.Ratios) && slices.Contains(tied, l.Name); i++ {
			pruned, _, err := prune.Model(s.ctx, s.model, prune.Options{Ratio: s.Ratios[i], Method: prune.Auto, Only: tied[0]})
			if err == nil {
				l.Pruned[i], _, err = s.score(pruned)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
