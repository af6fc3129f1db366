package sparse

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sync"

	"pith/backend/internal/model"
)

// tile is the magnitudes of four rows of four weights, row by row.
type tile [16]float64

// choice has a bit for each place of a tile, which is set if that weight is kept.
type choice uint16

// The bits of a choice's first row, and of its first column.
const firstRow, firstColumn choice = 0x000f, 0x1111

func (c choice) count() int { return bits.OnesCount16(uint16(c)) }

// Methods lists the ways to choose two of every four weights. The first looks at each row alone. The others keep at
// most two in each column of a tile as well, so that the transposed weights are 2:4 too.
var Methods = []string{"mask_1d", "mask_2d_greedy", "mask_2d_best"}

var methods = map[string]func(*tile) choice{"mask_1d": byRows, "mask_2d_greedy": greedy, "mask_2d_best": best}

// byRows keeps the two largest of each row, and the later of equals.
func byRows(t *tile) (kept choice) {
	for i, size := range t {
		beaten := 0
		for j := i / 4 * 4; j < i/4*4+4; j++ {
			if t[j] > size || t[j] == size && j > i {
				beaten++
			}
		}
		if beaten < 2 {
			kept |= 1 << i
		}
	}
	return kept
}

// greedy goes from the largest down, the later of equals first, and keeps each whose row and column have room.
// It can end with fewer than eight.
func greedy(t *tile) (kept choice) {
	var order [len(t)]int
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order[:], func(i, j int) int { return cmp.Or(cmp.Compare(t[j], t[i]), j-i) })
	for _, i := range order {
		if (kept&(firstRow<<(i/4*4))).count() < 2 && (kept&(firstColumn<<(i%4))).count() < 2 {
			kept |= 1 << i
		}
	}
	return kept
}

// balanced lists the 90 choices that have two in each row and in each column.
var balanced = sync.OnceValue(func() (all []choice) {
	for c := range choice(math.MaxUint16) {
		even := true
		for i := range 4 {
			even = even && (c&(firstRow<<(4*i))).count() == 2 && (c&(firstColumn<<i)).count() == 2
		}
		if even {
			all = append(all, c)
		}
	}
	return all
})

// best keeps the balanced choice with the greatest sum of magnitudes.
func best(t *tile) (kept choice) {
	var ofRow [4][16]float64 // the sum of each part of each row
	for row := range ofRow {
		for part := 1; part < 16; part++ {
			ofRow[row][part] = ofRow[row][part&(part-1)] + t[4*row+bits.TrailingZeros(uint(part))]
		}
	}
	most := -1.0
	for _, c := range balanced() {
		if sum := ofRow[0][c&15] + ofRow[1][c>>4&15] + ofRow[2][c>>8&15] + ofRow[3][c>>12]; sum >= most {
			kept, most = c, sum
		}
	}
	return kept
}

// twoOfFour returns the mask of weights (O,I) or (O,I,H,W) whose inputs divide by 4. As in Paddle's ASP, they are a
// matrix with I columns and a row for each (w, h, o), with o running fastest. Rows of zeros complete the last tiles.
func twoOfFour(w *model.Tensor, choose func(*tile) choice) []int8 {
	sides := slices.Concat(w.Shape, []int{1, 1})
	outputs, inputs, height, width := sides[0], sides[1], sides[2], sides[3]
	rows, keep := outputs*height*width, make([]int8, w.Len())
	for top := 0; top < rows; top += 4 {
		var starts []int // where each of the tiles' rows starts in the tensor
		for row := top; row < min(top+4, rows); row++ {
			starts = append(starts, (row%outputs*inputs*height+row/outputs%height)*width+row/outputs/height)
		}
		var t tile
		for left := 0; left < inputs; left += 4 {
			at := func(i int) int { return starts[i/4] + (left+i%4)*height*width }
			for i := range 4 * len(starts) {
				t[i] = math.Abs(float64(w.F32[at(i)]))
			}
			kept := choose(&t)
			for i := range 4 * len(starts) {
				keep[at(i)] = int8(kept >> i & 1)
			}
		}
	}
	return keep
}

// isTwoOfFour reports whether a mask keeps at most two of every four along the input channels.
func isTwoOfFour(mask *model.Tensor) bool {
	if mask.Shape[1]%4 != 0 {
		return false
	}
	places := mask.Len() / mask.Shape[0] / mask.Shape[1]
	for four := range slices.Chunk(mask.I8, 4*places) {
		for i := range places {
			if four[i]+four[places+i]+four[2*places+i]+four[3*places+i] > 2 {
				return false
			}
		}
	}
	return true
}
