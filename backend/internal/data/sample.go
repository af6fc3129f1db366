package data

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Sample returns data with that many training and validation images, drawn as Images.Sample draws them. Zero keeps
// a part whole. A count that cannot hold every class is an error.
func (d *Data) Sample(train, val int) (*Data, error) {
	out := d.clone()
	for _, part := range []struct {
		argument, words string
		count           int
		images          **Images
	}{{"train", "training", train, &out.Train}, {"val", "validation", val, &out.Val}} {
		whole := *part.images
		switch classes := len(whole.byClass()); {
		case part.count == 0:
		case whole.Count() == 0:
			return nil, fmt.Errorf("%s has no %s images to sample", d.Name, part.words)
		case part.count < classes:
			return nil, fmt.Errorf("%s=%d cannot hold all %d classes; use at least %[3]d", part.argument, part.count, classes)
		case part.count > whole.Count():
			out.note("%s=%d is more than the %d %s images there are, so all of them serve", part.argument, part.count, whole.Count(), part.words)
		case part.count < whole.Count():
			*part.images = whole.Sample(part.count, d.Seed)
			out.note("a stratified sample of %d of the %d %s images", part.count, whole.Count(), part.words)
		}
	}
	return out, nil
}

func (d *Data) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// Sample draws n images at random, each class in proportion to its size, and keeps their order. Every class is
// present, even if that takes more than n. It returns s itself if that has no more than n.
func (s *Images) Sample(n int, seed int64) *Images {
	if n >= s.Count() {
		return s
	}
	return s.filter(s.draw(n, 0, seed), true)
}

// split sets a stratified fraction aside, and leaves an image of every class in the rest.
func (s *Images) split(fraction float64, seed int64) (rest, aside *Images, err error) {
	drawn := s.draw(int(math.Round(fraction*float64(s.Count()))), 1, seed)
	if !slices.Contains(drawn, true) {
		return nil, nil, errors.New("no class has a second image to validate on; give val= a path")
	}
	return s.filter(drawn, false), s.filter(drawn, true), nil
}

// Halves splits images at random into two parts that share none, and that each hold every class with two images or more.
// It reports false if no class has two.
func (s *Images) Halves(seed int64) (first, second *Images, ok bool) {
	first, second, err := s.split(0.5, seed)
	return first, second, err == nil
}

// byClass lists the places of the images of each class that has any, in the order of the labels.
func (s *Images) byClass() [][]int {
	if s.Count() == 0 {
		return nil
	}
	classes := make([][]int, slices.Max(s.Labels)+1)
	for i, label := range s.Labels {
		classes[label] = append(classes[label], i)
	}
	return slices.DeleteFunc(classes, func(places []int) bool { return places == nil })
}

// draw marks about n images. It leaves spare images of each class unmarked, and marks one of each where it can.
func (s *Images) draw(n, spare int, seed int64) []bool {
	classes := s.byClass()
	drawn := make([]bool, s.Count())
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for c, quota := range quotas(classes, n, spare) {
		for _, i := range random.Perm(len(classes[c]))[:quota] {
			drawn[classes[c][i]] = true
		}
	}
	return drawn
}

// quotas shares n places among classes. Each starts with its share rounded down. Places are then given to the class
// that is furthest below its share, or taken from the one furthest above it, until they add up or none can move.
func quotas(classes [][]int, n, spare int) []int {
	total := 0
	for _, places := range classes {
		total += len(places)
	}
	quota, given := make([]int, len(classes)), 0
	for c, places := range classes {
		quota[c] = min(max(n*len(places)/total, 1), len(places)-spare)
		given += quota[c]
	}
	for given != n {
		step := 1
		if given > n {
			step = -1
		}
		best, widest := -1, math.MinInt
		for c, places := range classes {
			gap := step * (n*len(places) - quota[c]*total)
			if next := quota[c] + step; next >= 1 && next <= len(places)-spare && gap > widest {
				best, widest = c, gap
			}
		}
		if best < 0 {
			break
		}
		quota[best] += step
		given += step
	}
	return quota
}
