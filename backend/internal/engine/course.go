package engine

import (
	"cmp"
	"slices"
)

// work is what a training program does after the forward pass.
type work int

const (
	update     work = iota // finds the gradients, and updates the weights
	accumulate             // finds the gradients, and only adds them to the sums
	estimate               // finds THOR's factors, and changes nothing else, not even the clock
)

// variant tells a Trainer's programs apart.
type variant struct {
	batch int
	work  work
	// level is how many groups of layers gradient freezing leaves out.
	level int
}

// course says what each step of a run does. It follows from the options alone, so a run can go on from any step.
type course struct {
	// perUpdate and perEpoch count steps. No update spans two epochs.
	perUpdate, perEpoch int
	// levels holds the level of each update.
	levels []uint8
}

func newCourse(o TrainOptions, groups int) course {
	c := course{perUpdate: max(o.Update.Accumulate, 1), perEpoch: cmp.Or(o.StepsPerEpoch, len(o.Rates), 1)}
	c.levels = o.Update.Freezing.Levels(c.updateOf(max(len(o.Rates)-1, 0))+1, groups, o.Seed)
	return c
}

// updateOf returns the number of the update that a step is a part of.
func (c course) updateOf(step int) int {
	return step/c.perEpoch*(roundUp(c.perEpoch, c.perUpdate)/c.perUpdate) + step%c.perEpoch/c.perUpdate
}

// opens reports whether a step is the first of its update.
func (c course) opens(step int) bool { return step%c.perEpoch%c.perUpdate == 0 }

func (c course) levelOf(step int) int { return int(c.levels[min(c.updateOf(step), len(c.levels)-1)]) }

func (c course) at(step, batch int) variant {
	v := variant{batch: batch, work: accumulate, level: c.levelOf(step)}
	if c.opens(step + 1) {
		v.work = update
	}
	return v
}

// variants lists the programs that the run may need. The first is a whole step.
func (c course) variants(batches []int, estimates bool) (all []variant) {
	for _, batch := range batches {
		for level := range int(slices.Max(c.levels)) + 1 {
			if level > 0 && !slices.Contains(c.levels, uint8(level)) {
				continue
			}
			if all = append(all, variant{batch, update, level}); c.perUpdate > 1 {
				all = append(all, variant{batch, accumulate, level})
			}
		}
		if estimates {
			all = append(all, variant{batch: batch, work: estimate})
		}
	}
	return all
}
