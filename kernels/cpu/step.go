package cpu

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"pith/kernels"
	"pith/kernels/host"
)

func int32s(t *kernels.Tensor) []int32 { return host.View[int32](t) }

func (c *compiler) softmaxLoss(o *kernels.SoftmaxLoss) error {
	batch, padded, classes := o.Targets.Len(), o.Logits.Channels(), o.Classes
	if classes < 1 || classes > padded {
		return fmt.Errorf("logits of %v cannot hold %d classes", o.Logits, classes)
	}
	all, targets, scores, dLogits := floats(o.Logits), int32s(o.Targets), floats(o.Scores), floats(o.DLogits)
	spread, kept := float64(o.Smoothing)/float64(classes), 1-float64(o.Smoothing)
	local := reserve[float64](&c.localPlan, classes)
	c.spans(batch, grain/32/classes, func(w *worker, lo, hi int) {
		powers := local.in(&w.local)
		for n := lo; n < hi; n++ {
			logits, target := all[n*padded:][:classes], int(targets[n])
			largest, sum := slices.Max(logits), 0.0
			for i, logit := range logits {
				powers[i] = math.Exp(float64(logit) - float64(largest))
				sum += powers[i]
			}
			logSum, loss := math.Log(sum), 0.0
			for i, logit := range logits {
				wanted := spread
				if i == target {
					wanted += kept
				}
				loss -= wanted * (float64(logit) - float64(largest) - logSum)
				if dLogits != nil {
					dLogits[n*padded+i] = float32((powers[i]/sum - wanted) / float64(batch))
				}
			}
			if dLogits != nil {
				clear(dLogits[n*padded+classes : (n+1)*padded])
			}
			score := scores[n*kernels.ScoreLen:]
			score[kernels.ScoreLoss], score[kernels.ScoreCorrect] = float32(loss), 0
			if slices.Index(logits, largest) == target {
				score[kernels.ScoreCorrect] = 1
			}
		}
	})
	return errors.Join(
		holds(kernels.F32, batch*padded, o.Logits, o.DLogits),
		holds(kernels.I32, batch, o.Targets), holds(kernels.F32, batch*kernels.ScoreLen, o.Scores),
	)
}

// stepWithin returns a check that the clock's step has a row in a table.
func stepWithin(clock []int32, rows int, table string) func() error {
	return func() error {
		if step := int(clock[kernels.ClockStep]); step < 0 || step >= rows {
			return fmt.Errorf("cpu: step %d lies outside the %d rows of the %s", step, rows, table)
		}
		return nil
	}
}

func (c *compiler) tick(o *kernels.Tick) error {
	scores, clock, log := floats(o.Scores), int32s(o.Clock), floats(o.Log)
	c.serial(func() {
		var sums [kernels.ScoreLen]float64
		for i, v := range scores {
			sums[i%kernels.ScoreLen] += float64(v)
		}
		for i, sum := range sums {
			log[int(clock[kernels.ClockStep])*kernels.ScoreLen+i] = float32(sum)
		}
		clock[kernels.ClockCursor] += int32(len(scores) / kernels.ScoreLen)
		clock[kernels.ClockStep]++
	}).check = stepWithin(clock, len(log)/kernels.ScoreLen, "log")
	return holds(kernels.I32, kernels.ClockLen, o.Clock)
}
