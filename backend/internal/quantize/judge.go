package quantize

import (
	"context"
	"math"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/backend/internal/score"
)

const (
	// judgedMACs is about the most work that a judge spends on a model, unless that would leave under fewestJudged images.
	judgedMACs   = 6e11
	fewestJudged = 32
	// A judge divides logits by up to hottest, until the float model gives its first choice this probability on average.
	unsure, hottest = 0.75, 16
)

// judge compares models with a float one, on some of the calibration images.
//
// A model is all but certain of the images that it was trained on, so their probabilities would hide almost any damage,
// and a handful of them would decide everything. The judge therefore softens the answers, as distillation does.
type judge struct {
	runner      runner.Runner
	images      *data.Images
	want        *model.Tensor
	temperature float32
}

// newJudge returns one that takes as many images as it can, if it is to run a model that often for one answer.
func (s *search) newJudge(ctx context.Context, float *model.Model, runs int) (j *judge, err error) {
	_, cost := float.Costs()
	j = &judge{runner: s.runner, images: s.images}
	if count := max(int(judgedMACs/float64(cost.MACs)/float64(runs)), fewestJudged); count < s.images.Count() {
		picks := make([]int32, count)
		for i := range picks {
			picks[i] = int32(i * s.images.Count() / count)
		}
		j.images = &data.Images{Shape: s.images.Shape, Pixels: make([]uint8, count*s.images.Shape.Len()), Labels: make([]int32, count)}
		if err := s.images.Read(j.images.Pixels, picks); err != nil {
			return nil, err
		}
	}
	if j.want, err = j.logits(ctx, float, s.progress.next()); err != nil {
		return nil, err
	}
	j.setTemperature()
	return j, nil
}

// setTemperature finds the least power of two at which the float model is unsure.
func (j *judge) setTemperature() {
	for j.temperature = 1; j.temperature < hottest; j.temperature *= 2 {
		confidence := 0.0
		for logits := range slices.Chunk(j.want.F32, j.want.Shape[1]) {
			top, odds := slices.Max(logits), 0.0
			for _, v := range logits {
				odds += math.Exp(float64((v - top) / j.temperature))
			}
			confidence += 1 / odds / float64(j.want.Shape[0])
		}
		if confidence <= unsure {
			return
		}
	}
}

// divergence returns how far some logits are from the float model's.
func (j *judge) divergence(got *model.Tensor) float64 {
	soften := func(logits *model.Tensor) *model.Tensor {
		soft := model.Floats(logits.Shape...)
		for i, v := range logits.F32 {
			soft.F32[i] = v / j.temperature
		}
		return soft
	}
	return score.Divergence(soften(j.want), soften(got))
}

func (j *judge) logits(ctx context.Context, m *model.Model, report runner.Report) (*model.Tensor, error) {
	return runner.Do(ctx, j.runner, runner.Predict{Model: m, Images: j.images, Batch: 32}, report)
}

// stages returns the most stages that the search can have.
func (s *search) stages() int {
	count := func(is bool, stages int) int {
		if is {
			return stages
		}
		return 0
	}
	judged, moments := s.Method == Auto || s.wants(s.CorrectBias), count(s.wants(s.Adapt) || s.wants(s.CorrectBias), 1)
	return 3 + moments + count(judged, 2) + count(s.Method == Auto, len(methods)-1) +
		count(s.Budget != 0, moments+3) + count(s.equalizes() && s.Equalize == ByMethod, 6)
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
