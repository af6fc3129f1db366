package cells

import (
	"fmt"
	"math"

	"go.starlark.net/starlark"

	"pith/backend/internal/runner"
)

// setting is a part of a training recipe. It has no attributes, and its text is the call that made it.
type setting struct{ kind, call string }

func (s setting) String() string { return s.call }
func (s setting) class() class   { return class{name: s.kind} }

// schedule is a factor on the learning rate: a straight rise for warmup epochs, and then a curve.
type schedule struct {
	setting
	warmup float64
	// curve takes how much of the time after the warm-up has passed, from 0 up to 1.
	curve func(passed float64) float64
}

func scheduleFunction(name, help string, curve func(float64) float64) *function {
	return &function{
		name: name, help: help,
		params: []parameter{{"warmup=0", nonNegative, "The epochs over which the factor first rises to 1, in equal steps."}},
		run: func(_ *cell, a arguments) (any, error) {
			return &schedule{setting{"schedule", a.String()}, get[float64](a, "warmup"), curve}, nil
		},
	}
}

func cosineFunction() *function {
	return scheduleFunction("schedules.cosine", "Returns a factor on the learning rate that falls from 1 towards 0 along half a cosine, step by step.",
		func(passed float64) float64 { return (1 + math.Cos(math.Pi*passed)) / 2 })
}

func constantFunction() *function {
	return scheduleFunction("schedules.constant", "Returns a factor on the learning rate that stays at 1.", func(float64) float64 { return 1 })
}

var scheduleKind = either(instance[*schedule]("a schedule"), is[*starlark.Function]("a function of (step, total)"))

// rates returns the learning rate of every step, for an argument of scheduleKind.
func (c *cell) rates(chosen any, rate float64, epochs, stepsPerEpoch int) ([]float32, error) {
	const mostSteps = 50_000_000
	total := epochs * stepsPerEpoch
	if total > mostSteps {
		return nil, fmt.Errorf("%d epochs of %d steps are more than the %d steps that one call takes; lower epochs, or raise batch", epochs, stepsPerEpoch, mostSteps)
	}
	rates := make([]float32, total)
	if s, ok := chosen.(*schedule); ok {
		rising := math.Round(s.warmup * float64(stepsPerEpoch))
		if rising > float64(total) {
			c.note("train: the warm-up is longer than the training, so the rate never reaches %g", rate)
		}
		for step := range rates {
			if at := float64(step); at < rising {
				rates[step] = float32(rate * (at + 1) / rising)
			} else {
				rates[step] = float32(rate * s.curve((at-rising)/(float64(total)-rising)))
			}
		}
		return rates, nil
	}
	for step := range rates {
		v, err := starlark.Call(c.thread, chosen.(starlark.Value), toTuple(step, total), nil)
		if err != nil {
			return nil, fmt.Errorf("schedule: %w", err)
		}
		factor, err := nonNegative.check(fmt.Sprintf("what schedule returns for step %d", step), v)
		if err != nil {
			return nil, err
		}
		rates[step] = float32(rate * factor.(float64))
	}
	return rates, nil
}

// transform is an augmentation.
type transform struct {
	setting
	name  string
	apply func(*runner.Augment)
}

func flipFunction() *function {
	return &function{
		name: "transforms.flip",
		help: "Returns an augmentation that mirrors half of the images, left to right.",
		run: func(_ *cell, a arguments) (any, error) {
			return &transform{setting{"transform", a.String()}, "flip", func(to *runner.Augment) { to.Flip = true }}, nil
		},
	}
}

func padCropFunction() *function {
	return &function{
		name:   "transforms.pad_crop",
		help:   "Returns an augmentation that pads each image with black, and cuts a window of the old size from it at random.",
		params: []parameter{{"padding=4", whole(0, 1024), "The pixels added on each side."}},
		run: func(_ *cell, a arguments) (any, error) {
			return &transform{setting{"transform", a.String()}, "pad_crop", func(to *runner.Augment) { to.PadCrop = get[int](a, "padding") }}, nil
		},
	}
}

func combine(transforms []*transform) (runner.Augment, error) {
	var augment runner.Augment
	seen := map[string]bool{}
	for _, t := range transforms {
		if seen[t.name] {
			return augment, fmt.Errorf("augment has transforms.%s twice; keep one", t.name)
		}
		seen[t.name] = true
		t.apply(&augment)
	}
	return augment, nil
}
