package micro

import "math"

// Winograd's method, F(4×4, 3×3), computes a tile of 4×4 outputs of a 3×3 convolution with 36 products in place of 144.
//
// Convolving is multiplying polynomials, and that can be done by multiplying their values at enough points. Along one
// side, six points do: 0, ±a, ±b and infinity. Three small matrices carry a filter g, a 6×6 patch d and the products to
// and from those 6×6 values, each of which is called a plane here:
//
//	y = Aᵀ·[(G·g·Gᵀ) ⊙ (Bᵀ·d·B)]·A
//
// The sum over input channels happens between the transforms, as one ordinary Product for each plane.
const (
	TileSide  = 4
	PatchSide = 6
	Planes    = PatchSide * PatchSide
)

// Floats use a = 1/√2 and b = √2, which round far less than whole numbers do. Integers use a = 1 and b = 2, with G
// multiplied by 24 to clear its fractions, so their sums come out 576 times too large. Arithmetic modulo 2³² can undo
// the factor 9 of that, and the factor 64 costs six bits: a result is exact if it lies within ±IntWinogradLimit.
const (
	floatA, floatB   = 1 / math.Sqrt2, math.Sqrt2
	inverseOfNine    = 0x38e38e39
	IntWinogradLimit = 1<<25 - 1
)

// FloatG and IntG are the matrix G. The last row of IntG is a quarter of what it should be, which keeps transformed
// filters within int16, and the output transform makes up for it.
var (
	FloatG = [PatchSide][3]float64{
		{1, 0, 0},
		{-2.0 / 3, -2 * floatA / 3, -1.0 / 3}, {-2.0 / 3, 2 * floatA / 3, -1.0 / 3},
		{1.0 / 6, floatB / 6, 1.0 / 3}, {1.0 / 6, -floatB / 6, 1.0 / 3},
		{0, 0, 1},
	}
	IntG = [PatchSide][3]float64{{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}
)

// ToPlanes transforms squares of pixels. Square m starts at Corners[m] in X, and its plane i goes to
// m·TileStep + i·PlaneStep in Y.
type ToPlanes[T Operand] struct {
	X                   []T
	Corners             []int
	RowStep, PixelStep  int
	Y                   []T
	TileStep, PlaneStep int
}

// FromPlanes transforms the planes that products have left in Sums, laid out as for ToPlanes, into tiles of the
// output. Tile m starts at Places[m], and the image's edges leave Heights[m] by Widths[m] of it.
type FromPlanes[O any] struct {
	Sums                    O
	TileStep, PlaneStep     int
	Places, Heights, Widths []int
	RowStep, PixelStep      int
	Output                  O
}

// Stack is the dense Products of several planes, and gives their very bits. Its matrices need no tables and its sums no
// finishing, which saves much where the channels are few. Plane i starts i steps into A, B and Sums.
type Stack[T Operand] struct {
	// A has Rows rows of Depth values, and Sums as many of Columns, which are multiples of Lanes. B has whole panels.
	A, B                   []T
	Sums                   []float32 // int32s, for integers
	Rows, Depth, Columns   int
	Planes                 int
	AStep, BStep, SumsStep int
}

type number interface{ float32 | int16 | int32 }

// A line is a row or a column of a square. Shorter ones leave the end unused.
type line[T number] = [PatchSide]T

// patchLine multiplies by Bᵀ.
func patchLine[T number](d *line[T], a, b, aa, bb T) {
	evenA, oddA := d[4]-bb*d[2], a*(d[3]-bb*d[1])
	evenB, oddB := d[4]-aa*d[2], b*(d[3]-aa*d[1])
	d[0], d[5] = aa*bb*d[0]-(aa+bb)*d[2]+d[4], aa*bb*d[1]-(aa+bb)*d[3]+d[5]
	d[1], d[2], d[3], d[4] = evenA+oddA, evenA-oddA, evenB+oddB, evenB-oddB
}

// outputLine multiplies by Aᵀ, with a weight on the last value.
func outputLine[T number](m *line[T], a, b, aa, bb, last T) {
	evenA, oddA, evenB, oddB := m[1]+m[2], m[1]-m[2], m[3]+m[4], m[3]-m[4]
	m[0], m[1], m[2], m[3] = m[0]+evenA+evenB, a*oddA+b*oddB, aa*evenA+bb*evenB, a*aa*oddA+b*bb*oddB+last*m[5]
}

// gradientLine multiplies by A, which takes a gradient back through outputLine.
func gradientLine(y *line[float32]) {
	evenA, oddA := y[0]+y[2]/2, floatA*(y[1]+y[3]/2)
	evenB, oddB := y[0]+y[2]*2, floatB*(y[1]+y[3]*2)
	y[1], y[2], y[3], y[4], y[5] = evenA+oddA, evenA-oddA, evenB+oddB, evenB-oddB, y[3]
}

// A form names one of the transforms of a line. Passing a function instead would move the square to the heap.
type form int

const (
	patchForm form = iota
	outputForm
	gradientForm
)

// square applies a transform to each row, and then to each column.
func square[T number](s *[PatchSide]line[T], f form) {
	for range 2 {
		for i := range s {
			switch l := any(&s[i]).(type) {
			case *line[int16]:
				patchLine(l, 1, 2, 1, 4)
			case *line[int32]:
				outputLine(l, 1, 2, 1, 4, 4)
			case *line[float32]:
				floatLine(l, f)
			}
		}
		for i := range s {
			for j := range i {
				s[i][j], s[j][i] = s[j][i], s[i][j]
			}
		}
	}
}

func floatLine(l *line[float32], f form) {
	switch f {
	case patchForm:
		patchLine(l, floatA, floatB, 0.5, 2)
	case outputForm:
		outputLine(l, floatA, floatB, 0.5, 2, 1)
	case gradientForm:
		gradientLine(l)
	}
}

func toPlanes[T Operand](p *ToPlanes[T], side int, f form, lo, hi int) {
	for m, corner := range p.Corners {
		for column := lo; column < hi; column++ {
			var s [PatchSide]line[T]
			for i := range side {
				for j := range side {
					s[i][j] = p.X[corner+i*p.RowStep+j*p.PixelStep+column]
				}
			}
			square(&s, f)
			for i := range s {
				for j, v := range &s[i] {
					p.Y[m*p.TileStep+(i*PatchSide+j)*p.PlaneStep+column] = v
				}
			}
		}
	}
}

func patches(p ToPlanes[float32], lo, hi int)   { toPlanes(&p, PatchSide, patchForm, lo, hi) }
func intPatches(p ToPlanes[int16], lo, hi int)  { toPlanes(&p, PatchSide, patchForm, lo, hi) }
func gradients(p ToPlanes[float32], lo, hi int) { toPlanes(&p, TileSide, gradientForm, lo, hi) }

func fromPlanes[T number, O any](p *FromPlanes[O], sums []T, lo, hi int, put func(place, column int, sum T)) {
	for m, place := range p.Places {
		for column := lo; column < hi; column++ {
			var s [PatchSide]line[T]
			for i := range s {
				for j := range s[i] {
					s[i][j] = sums[m*p.TileStep+(i*PatchSide+j)*p.PlaneStep+column]
				}
			}
			square(&s, outputForm)
			for i := range p.Heights[m] {
				for j := range p.Widths[m] {
					put(place+i*p.RowStep+j*p.PixelStep, column, s[i][j])
				}
			}
		}
	}
}

func tiles(p FromPlanes[FloatOutput], lo, hi int) { fromPlanes(&p, p.Sums.Y, lo, hi, p.Output.put) }

func intTiles(p FromPlanes[IntOutput], lo, hi int) {
	fromPlanes(&p, p.Sums.Raw, lo, hi, func(place, column int, sum int32) { p.Output.put(place, column, sum*inverseOfNine>>6) })
}
