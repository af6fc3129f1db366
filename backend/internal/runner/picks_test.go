package runner

import (
	"slices"
	"testing"

	"pith/kernels"
)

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
