package reference

import (
	"math"
	"slices"

	"pith/kernels"
	"pith/kernels/host"
)

// softmaxLoss turns logits into probabilities p, and measures them against the wanted distribution q as
// -Σ q·log p. The gradient of that with respect to the logits is simply p - q.
func softmaxLoss(o *kernels.SoftmaxLoss) {
	all, padded := load(o.Logits), o.Logits.Channels()
	targets := host.View[int32](o.Targets)
	scores, dLogits := make([]float64, o.Scores.Len()), make([]float64, len(all))
	for n, target := range targets {
		logits, score := all[n*padded:][:o.Classes], scores[n*kernels.ScoreLen:]
		// Taking the largest logit from each changes no probability, and keeps exp from overflowing.
		largest, sum := slices.Max(logits), 0.0
		for _, logit := range logits {
			sum += math.Exp(logit - largest)
		}
		for c, logit := range logits {
			logP := logit - largest - math.Log(sum)
			q := float64(o.Smoothing) / float64(o.Classes)
			if c == int(target) {
				q += 1 - float64(o.Smoothing)
			}
			score[kernels.ScoreLoss] -= q * logP
			dLogits[n*padded+c] = (math.Exp(logP) - q) / float64(len(targets))
		}
		if slices.Index(logits, largest) == int(target) {
			score[kernels.ScoreCorrect] = 1
		}
	}
	store(o.Scores, scores)
	store(o.DLogits, dLogits)
}

func tick(o *kernels.Tick) {
	var sums [kernels.ScoreLen]float64
	for i, v := range load(o.Scores) {
		sums[i%kernels.ScoreLen] += v
	}
	clock := host.View[int32](o.Clock)
	narrow(host.View[float32](o.Log)[clock[kernels.ClockStep]*kernels.ScoreLen:], sums[:])
	clock[kernels.ClockCursor] += int32(o.Scores.Shape[0])
	clock[kernels.ClockStep]++
}
