package runner

import (
	"math"
	"slices"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/kernels"
)

func picks(count int, a Augment, seed int64, epoch int) []int32 {
	return newDeck(&data.Images{Labels: make([]int32, count)}, false, seed, epoch).deal(0, count, a, model.Shape{}).picks
}

func byImage(rows []int32) [][]int32 {
	return slices.SortedFunc(slices.Chunk(rows, kernels.PickLen), slices.Compare)
}

func TestPicksShuffleAndAugmentEvenly(t *testing.T) {
	const count = 9000
	a := Augment{Flip: true, PadCrop: 1}
	rows := byImage(picks(count, a, 1, 0))
	outcomes := map[[3]int32]int{}
	for i, row := range rows {
		if row[kernels.PickImage] != int32(i) {
			t.Fatalf("image %d is missing", i)
		}
		outcomes[[3]int32(row[kernels.PickDown:])]++
	}
	// Each of the 3·3·2 outcomes is due 500 times, with a deviation of 22.
	for outcome, n := range outcomes {
		if len(outcomes) != 18 || n < 400 || n > 600 || slices.Min(outcome[:]) < -1 || slices.Max(outcome[:]) > 1 {
			t.Errorf("%v came %d times, among %d outcomes", outcome, n, len(outcomes))
		}
	}
	if fewer := byImage(picks(50, a, 1, 0)); !slices.EqualFunc(fewer, rows[:50], slices.Equal) {
		t.Error("an image's augmentation depends on the other images")
	}
	if next := byImage(picks(50, a, 1, 1)); slices.EqualFunc(next, rows[:50], slices.Equal) {
		t.Error("the next epoch has the same augmentations")
	}
}

func TestBalancedEpochsDrawClassesEquallyAndRepeatLast(t *testing.T) {
	images := &data.Images{Labels: slices.Concat(slices.Repeat([]int32{0}, 90), slices.Repeat([]int32{2}, 7), slices.Repeat([]int32{5}, 3))}
	seen := map[int32]bool{}
	for epoch := range 30 {
		rows := byImage(newDeck(images, true, 1, epoch).deal(0, 100, Augment{PadCrop: 1000}, model.Shape{}).picks)
		classes, times := map[int32]int{}, map[int32]int{}
		for _, row := range rows {
			image := row[kernels.PickImage]
			classes[images.Labels[image]]++
			times[image]++
			seen[image] = true
		}
		for image, n := range times {
			label := images.Labels[image]
			if fair := float64(classes[label]) / map[int32]float64{0: 90, 2: 7, 5: 3}[label]; classes[label]/2 != 16 && classes[label] != 34 || math.Abs(float64(n)-fair) >= 1 {
				t.Fatalf("image %d came %d times, and the classes %v", image, n, classes)
			}
		}
		if len(slices.CompactFunc(rows, slices.Equal)) != 100 {
			t.Fatal("an image came twice with the same augmentation")
		}
	}
	if len(seen) != 100 {
		t.Errorf("30 epochs saw %d images", len(seen))
	}
}

func TestCropsHaveTheirShapeInTheOriginalPicture(t *testing.T) {
	// The photographs are stored square, but are twice as wide as high, or far too narrow for any try to fit.
	images := &data.Images{Shape: model.Shape{C: 3, H: 1000, W: 1000}, Labels: make([]int32, 400), Aspects: slices.Repeat([]float32{2, 0.01}, 200)}
	a := Augment{Crop: Crop{Area: [2]float64{0.1, 0.4}, Aspect: [2]float64{0.75, 1.25}}}
	h := newDeck(images, false, 0, 0).deal(0, 400, a, model.Shape{C: 3, H: 8, W: 8})
	for i := range 400 {
		stretch, change := images.Aspects[h.picks[i*kernels.PickLen]], h.changes[i*kernels.ChangeLen:]
		height, width := change[kernels.ChangeHeight], change[kernels.ChangeWidth]
		aspect, area := width*stretch/height, height*width/1e6
		if aspect < 0.74 || aspect > 1.26 || stretch == 2 && (area < 0.099 || area > 0.401) || stretch != 2 && width != 1000 ||
			change[kernels.ChangeTop]+height > 1000 || change[kernels.ChangeLeft]+width > 1000 {
			t.Fatalf("a picture of the aspect %g has the crop %v", stretch, change[:4])
		}
	}
}
