package reference

import (
	"math"
	"slices"

	"pith/kernels"
	"pith/kernels/host"
)

func gather(o *kernels.Gather) {
	batch, height, width, padded := o.X.NHWC()
	images, channels := host.View[uint8](o.Images), o.Images.Channels()
	cursor := int(host.View[int32](o.Clock)[kernels.ClockCursor])
	table, x := load(o.Table), make([]float64, o.X.Len())
	for n := range batch {
		pick := host.View[int32](o.Picks)[(cursor+n)*kernels.PickLen:]
		image := int(pick[kernels.PickImage])
		if o.Targets != nil {
			host.View[int32](o.Targets)[n] = host.View[int32](o.Labels)[image]
		}
		for to := range height * width {
			i, j := to/width, to%width
			if pick[kernels.PickFlip] == 1 {
				j = width - 1 - j
			}
			i, j = i+int(pick[kernels.PickDown]), j+int(pick[kernels.PickRight])
			for c := range channels {
				pixel := 0
				if 0 <= i && i < height && 0 <= j && j < width {
					pixel = int(images[((image*height+i)*width+j)*channels+c])
				}
				x[(n*height*width+to)*padded+c] = table[c*256+pixel]
			}
		}
	}
	store(o.X, x)
}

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

func sgd(o *kernels.SGD) {
	weights, velocity, grad := load(o.Weights), load(o.Velocity), load(o.Grad)
	rate := float64(host.View[float32](o.Rates)[host.View[int32](o.Clock)[kernels.ClockStep]])
	momentum := float64(o.Momentum)
	for i := range weights {
		g := grad[i] + float64(o.Decay)*weights[i]
		velocity[i] = momentum*velocity[i] + g
		if o.Nesterov {
			weights[i] -= rate * (g + momentum*velocity[i])
		} else {
			weights[i] -= rate * velocity[i]
		}
	}
	store(o.Weights, weights)
	store(o.Velocity, velocity)
	store(o.Rounded, weights)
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
