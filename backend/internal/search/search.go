// Package search looks for the best way to compress a model within a budget. It only chooses recipes. A Lab makes and
// measures their models, so every decision rests on a measurement and none on an estimate.
//
// The search has one axis, how much to prune, along which it bisects. At each point it goes down a ladder of ways to
// narrow the weights, from the smallest file to the largest, until one keeps enough accuracy.
package search

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"
)

// Lab makes the models of recipes, and measures them.
type Lab interface {
	// Try returns ErrTimeUp once the time is spent, and an error that wraps ErrRefused for a recipe that does not
	// suit the model. Any other error ends the search.
	Try(Recipe) (Candidate, error)
	// Left returns the time that is left.
	Left() time.Duration
}

// The errors that a search survives.
var (
	ErrTimeUp  = errors.New("the time is up")
	ErrRefused = errors.New("the recipe does not suit the model")
)

// Problem describes a search.
type Problem struct {
	Budget
	// Original is the model as it came.
	Original Candidate
	// Images, ValImages and Classes count the data, and ImagesPerSecond is how fast the original trains.
	Images, ValImages, Classes int
	ImagesPerSecond            float64
}

const (
	// trainings is how many of them the time should hold, beside the rest of the work.
	trainings = 8
	// A training has at most mostEpochs, and at least fewestImages.
	mostEpochs, fewestImages = 10, 1024
	// teacherCost is how much longer a step takes with a teacher.
	teacherCost = 1.4
	// Bisection stops at shares this close together, and at leastKept.
	resolution, leastKept = 1.2, 1.0 / 256
	// longer is how much more the last round trains.
	longer = 3
)

type search struct {
	Problem
	lab   Lab
	tried []Candidate
}

// Run returns every candidate that it measured, starting with the original. finished is false if the time ran out first.
func Run(p Problem, lab Lab) (tried []Candidate, finished bool, err error) {
	s := &search{Problem: p, lab: lab, tried: []Candidate{p.Original}}
	if err = s.run(); errors.Is(err, ErrTimeUp) {
		return s.tried, false, nil
	}
	return s.tried, true, err
}

func (s *search) run() error {
	training := s.training(s.lab.Left() / trainings)
	if err := s.narrow(s.Original, training); err != nil {
		return err
	}
	failed, kept, err := s.bisect(1, training)
	// Time that is left goes to longer training, which may carry a model that just missed.
	if more := s.lab.Left().Seconds() / s.seconds(training); err == nil && failed > 0 && more > 2*longer {
		training.Epochs *= longer
		_, _, err = s.bisect(kept, training)
	}
	return err
}

// training returns one that takes about so long.
func (s *search) training(d time.Duration) Training {
	images := max(int(d.Seconds()*s.ImagesPerSecond/teacherCost), fewestImages, s.Classes)
	t := Training{Epochs: min(max(images/s.Images, 1), mostEpochs)}
	if images < s.Images {
		// A power of two, so that a second search is likely to find its trainings stored.
		t.Images = max(1<<int(math.Log2(float64(images))), s.Classes)
	}
	// Validation only fills in the history, so it should cost next to nothing.
	if few := max(s.Classes, 100); s.ValImages > max(images/4, few) {
		t.ValImages = few
	}
	return t
}

func (s *search) seconds(t Training) float64 {
	return float64(t.Epochs*cmp.Or(t.Images, s.Images)) * teacherCost / s.ImagesPerSecond
}

// bisect looks for the least share of the model that is accurate enough, below one that need not be tried. It returns the
// greatest share that failed, or zero, and the least that need not be tried.
func (s *search) bisect(kept float64, t Training) (float64, float64, error) {
	failed := 0.0
	for kept > leastKept && kept > failed*resolution {
		share := kept / 2
		if failed > 0 {
			share = math.Sqrt(failed * kept)
		}
		// No share that cannot fit is worth a training.
		if smallest := slices.MinFunc(s.tried, func(a, b Candidate) int { return a.Bytes - b.Bytes }); kept == 1 && failed == 0 {
			share = max(min(share, s.MaxBytes/float64(smallest.Bytes)), leastKept)
		}
		forms, err := s.level(s.pruning(share, t))
		switch {
		case err != nil && !errors.Is(err, ErrRefused):
			return failed, kept, err
		case slices.ContainsFunc(forms, s.accurate):
			kept = share
		case len(forms) > 1 && !slices.ContainsFunc(forms, s.small): // a larger share would not fit, and a smaller one would lose more
			return share, share, nil
		default:
			failed = share
		}
	}
	return failed, kept, nil
}

// level tries a pruned model and its narrower forms, and returns them all.
func (s *search) level(r Recipe) (forms []Candidate, err error) {
	pruned, err := s.try(r)
	// A model that lost too much is narrowed too while nothing fits, so that the nearest miss is a real one.
	if err == nil && (s.accurate(pruned) || !slices.ContainsFunc(s.tried, s.small)) {
		err = s.narrow(pruned, r.Tuning)
	}
	for _, c := range s.tried {
		if c.Recipe.Ratio == r.Ratio && c.Recipe.KeepMACs == r.KeepMACs && c.Recipe.Tuning == r.Tuning {
			forms = append(forms, c)
		}
	}
	return forms, err
}

// pruning returns the recipe that keeps about a share of what is to be minimised. A layer's weights shrink with both its
// inputs and its outputs, so with the square of the channels.
func (s *search) pruning(share float64, t Training) Recipe {
	if s.Minimize == Bytes || !slices.ContainsFunc(s.tried, s.small) {
		return Recipe{Ratio: math.Round(100*(1-math.Sqrt(share))) / 100, Tuning: t}
	}
	return Recipe{KeepMACs: math.Round(1000*share) / 1000, Tuning: t}
}

// narrow tries a float model with narrower weights. Eight bits come first, since they are quick to make and seldom fail.
func (s *search) narrow(float Candidate, t Training) error {
	t.Epochs = (t.Epochs + 1) / 2
	eight := []Recipe{{Bits: 8}, {Bits: 8, Repair: t}}
	fewer := []Recipe{{Bits: 4}, {Bits: 4, Repair: t}, {Bits: 4, Shared: true, Repair: t}, {Bits: 4.8}, {Bits: 6.4}}
	if !s.accurate(float) && float != s.Original { // then only the size is in question
		eight, fewer = nil, fewer[:1]
	}
	best, err := s.firstAccurate(float, eight)
	if err == nil && (s.Minimize == Bytes || !s.small(best)) {
		_, err = s.firstAccurate(float, fewer)
	}
	return err
}

// firstAccurate goes down a ladder of ways to narrow a float model. It returns the float one if none is accurate enough.
func (s *search) firstAccurate(float Candidate, ladder []Recipe) (Candidate, error) {
	for _, r := range ladder {
		r.Ratio, r.KeepMACs, r.Tuning = float.Recipe.Ratio, float.Recipe.KeepMACs, float.Recipe.Tuning
		if c, err := s.try(r); err == nil && s.accurate(c) || err != nil && !errors.Is(err, ErrRefused) {
			return c, err
		}
	}
	return float, nil
}

// try measures a recipe, unless that has been done.
func (s *search) try(r Recipe) (Candidate, error) {
	if i := slices.IndexFunc(s.tried, func(c Candidate) bool { return c.Recipe == r }); i >= 0 {
		return s.tried[i], nil
	}
	c, err := s.lab.Try(r)
	if err == nil {
		s.tried = append(s.tried, c)
	}
	return c, err
}
