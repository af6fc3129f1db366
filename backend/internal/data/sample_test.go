package data

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"pith/backend/internal/model"
)

var dot = model.Shape{C: 1, H: 1, W: 1}

func classCounts(s *Images) []int {
	counts := make([]int, slices.Max(s.Labels)+1)
	for _, label := range s.Labels {
		counts[label]++
	}
	return counts
}

func TestSamplesAreStratified(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		labels := rapid.SliceOfN(rapid.Int32Range(0, 7), 1, 250).Draw(t, "labels")
		whole := &Images{Shape: dot, Pixels: counting(0, len(labels)), Labels: labels}
		n := rapid.IntRange(-1, 260).Draw(t, "n")
		sample := whole.Sample(n, rapid.Int64().Draw(t, "seed"))
		if want := min(max(n, len(whole.byClass())), len(labels)); sample.Count() != want {
			t.Fatalf("drew %d images, want %d", sample.Count(), want)
		}
		for i, pixel := range sample.Pixels {
			if sample.Labels[i] != labels[pixel] || i > 0 && pixel <= sample.Pixels[i-1] {
				t.Fatalf("image %d is mislabelled, doubled or out of order", pixel)
			}
		}
		have, drawn := classCounts(whole), classCounts(sample)
		// A class whose share is under one image takes its place from the others.
		forced := slices.ContainsFunc(have, func(count int) bool { return count > 0 && count*n < len(labels) })
		for c, count := range have {
			share := float64(count*sample.Count()) / float64(len(labels))
			if count > 0 && drawn[c] == 0 || !forced && math.Abs(float64(drawn[c])-share) >= 1 {
				t.Fatalf("drew %v of %v", drawn, have)
			}
		}
	})
}

func TestSampleOfData(t *testing.T) {
	d, err := Synthetic(model.Shape{C: 1, H: 2, W: 2}, 4, 400)
	check(t, err)
	small, err := d.Sample(20, 0)
	check(t, err)
	same(t, "classes", classCounts(small.Train), []int{5, 5, 5, 5})
	same(t, "val", small.Val, d.Val)
	same(t, "the original's notes", d.Notes, nil)
	noted(t, small, "20 of the 400 training images")
	same(t, "same seed", d.Train.Sample(20, 0).Hash() == small.Train.Hash(), true)
	same(t, "other seed", d.Train.Sample(20, 1).Hash() == small.Train.Hash(), false)

	all, err := d.Sample(0, 1000)
	check(t, err)
	noted(t, all, "val=1000 is more than the 40")
	_, err = d.Sample(3, 0)
	fails(t, err, "train=3 cannot hold all 4 classes; use at least 4")
	_, err = (&Data{Name: "x", Val: d.Val}).Sample(8, 8)
	fails(t, err, "x has no training images")
}

func TestSynthetic(t *testing.T) {
	shape := model.Shape{C: 3, H: 4, W: 5}
	d, err := Synthetic(shape, 3, 10)
	check(t, err)
	again, err := Synthetic(shape, 3, 10)
	check(t, err)
	same(t, "data", again, d)
	same(t, "pixels", len(d.Train.Pixels), 600)
	same(t, "training classes", classCounts(d.Train), []int{4, 3, 3})
	same(t, "validation classes", classCounts(d.Val), []int{1, 1, 1})

	for want, c := range map[string]struct {
		shape          model.Shape
		classes, count int
	}{
		"shape must": {model.Shape{C: 1, H: -1, W: -1}, 2, 1}, "classes must": {dot, 1, 1}, "count must": {dot, 2, 0},
		"at most 4 GiB": {model.Shape{C: 1 << 32, H: 1 << 32, W: 1}, 2, 1},
	} {
		_, err := Synthetic(c.shape, c.classes, c.count)
		fails(t, err, want)
	}
}

func TestHashCoversShapePixelsAndLabels(t *testing.T) {
	base := Images{Shape: model.Shape{C: 1, H: 1, W: 2}, Pixels: []uint8{1, 2}, Labels: []int32{0}}
	hash := base.Hash()
	for what, change := range map[string]func(*Images){
		"nothing": func(*Images) {},
		"shape":   func(s *Images) { s.Shape.H, s.Shape.W = 2, 1 },
		"pixels":  func(s *Images) { s.Pixels = []uint8{1, 3} },
		"labels":  func(s *Images) { s.Labels = []int32{1} },
	} {
		other := base
		change(&other)
		same(t, "same hash after changing "+what, other.Hash() == hash, what == "nothing")
	}
	base.Pixels[0]++
	same(t, "the remembered hash", base.Hash(), hash)
}

func TestInputStatistics(t *testing.T) {
	train := &Images{Shape: model.Shape{C: 3, H: 1, W: 1}, Pixels: []uint8{0, 51, 7, 255, 153, 7}, Labels: []int32{0, 1}}
	same(t, "input", (&Data{Train: train, Resize: "pad"}).Input(), model.Input{
		Shape: train.Shape, Resize: "pad", Color: "rgb", Mean: []float32{0.5, 0.4, 7.0 / 255}, Std: []float32{0.5, 0.2, 1},
	})
}
