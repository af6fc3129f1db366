package micro

import "pith/kernels"

// Panel is the number of columns of B that lie side by side in memory.
const Panel = 2 * Lanes

// Operand is an element of a Product. An int16 stands in a pair with the next one: a product of two pairs is the sum
// of both products, exact in int32.
type Operand interface{ float32 | int16 }

// Product is a matrix product whose left matrix is never built: two tables of offsets find it in A.
//
//	dense      sum[m][j] = Σ A[Rows[m] + Taps[k]]     · B[k][j]
//	depthwise  sum[m][j] = Σ A[Rows[m] + Taps[k] + j] · B[k][j]
//
// With pixels as rows and a filter's cells as taps, that is a convolution. With the two exchanged, it is the gradient
// of the filters. An integer depthwise product uses only the first of each pair of B, and needs the second to be zero.
//
// Each sum is taken in the order of the taps, whatever the other rows and columns are.
type Product[T Operand, O any] struct {
	A          []T
	Rows, Taps []int
	// B[k][j] starts at element k·TapStep + j/Panel·PanelStep, plus j%Panel columns. lo is a multiple of Panel.
	B                  []T
	TapStep, PanelStep int
	// Output receives sum[m][j] at Places[m] + j.
	Places []int
	Output O
	// Reads and Writes are memory that the next product will need. They are hints, which a kernel may ignore.
	Reads, Writes Ahead
}

// Ahead is memory to be brought into the cache while a product is busy with arithmetic: Step bytes for each of its tiles.
type Ahead struct {
	Memory []byte
	Step   int
}

// AheadOf spreads some memory over a product of the given size.
func AheadOf(memory []byte, rows, columns int) Ahead {
	const tileRows, cacheLine = 6, 64
	tiles := max(1, (rows+tileRows-1)/tileRows*((columns+Panel-1)/Panel))
	return Ahead{Memory: memory, Step: (len(memory)/cacheLine + tiles - 1) / tiles * cacheLine}
}

// FloatOutput finishes a sum as Y = max(sum + Bias + Addend, Floor), kept to the Ceiling. NaN passes through.
type FloatOutput struct {
	Y      []float32
	Addend []float32 // optional; laid out as Y, which it may be
	Bias   []float32 // optional; one for each column
	Floor  float32
	// Ceiling is the most that a result may be. Zero stands for no limit, here and in the other kernels that have one.
	Ceiling float32
}

func limit(v, floor, ceiling float32) float32 {
	if ceiling != 0 {
		v = min(v, ceiling)
	}
	return max(v, floor)
}

// From returns the output that starts at an element of Y, which belongs to the given column.
func (o FloatOutput) From(element, column int) FloatOutput {
	o.Y, o.Addend, o.Bias = o.Y[element:], Skip(o.Addend, element), Skip(o.Bias, column)
	return o
}

// Memory returns the bytes that finishing the elements from lo up to hi touches.
func (o FloatOutput) Memory(lo, hi int) (written, read []byte) {
	return Bytes(o.Y, lo, hi), Bytes(o.Addend, lo, hi)
}

func (o *FloatOutput) put(place, column int, sum float32) {
	if o.Bias != nil {
		sum += o.Bias[column]
	}
	if o.Addend != nil {
		sum += o.Addend[place+column]
	}
	o.Y[place+column] = limit(sum, o.Floor, o.Ceiling)
}

// IntOutput finishes a sum as float32(sum + Bias)·Multiplier, which is rounded to Y or, without Y, goes to Floats.
type IntOutput struct {
	Y          []int8
	Floats     []float32 // only Rounding.Low applies to these
	Raw        []int32   // if present, takes the sums as they are, and the rest is unused
	Bias       []int32
	Multiplier []float32
	Rounding   Rounding
}

// From returns the output that starts at an element of Y or Floats, which belongs to the given column.
func (o IntOutput) From(element, column int) IntOutput {
	o.Y, o.Floats, o.Raw = Skip(o.Y, element), Skip(o.Floats, element), Skip(o.Raw, element)
	o.Bias, o.Multiplier = Skip(o.Bias, column), Skip(o.Multiplier, column)
	return o
}

// Memory returns the bytes that finishing the elements from lo up to hi touches, leaving out the few of Floats.
func (o IntOutput) Memory(lo, hi int) (written, read []byte) { return Bytes(o.Y, lo, hi), nil }

func (o *IntOutput) put(place, column int, sum int32) {
	if o.Raw != nil {
		o.Raw[place+column] = sum
		return
	}
	v := float32(sum+o.Bias[column]) * o.Multiplier[column]
	if o.Y != nil {
		o.Y[place+column] = o.Rounding.round(v)
	} else {
		o.Floats[place+column] = max(v, o.Rounding.Low)
	}
}

// Skip drops the first n elements of an optional operand.
func Skip[T any](operand []T, n int) []T {
	if operand == nil {
		return nil
	}
	return operand[n:]
}

// Bytes returns the memory of those elements from lo up to hi that exist.
func Bytes[T kernels.Element](values []T, lo, hi int) []byte {
	return kernels.Cast[uint8](values[min(lo, len(values)):min(hi, len(values))])
}

// column returns B from B[0][j] on, for columns that are width elements wide.
func (p *Product[T, O]) column(j, width int) []T { return p.B[j/Panel*p.PanelStep+j%Panel*width:] }

// strip is the number of columns whose sums the portable dense kernels keep in registers.
const strip = 8

func dense(p Product[float32, FloatOutput], lo, hi int) {
	j := lo
	for ; j+strip <= hi; j += strip {
		b := p.column(j, 1)
		for m, row := range p.Rows {
			for i, sum := range floatStrip(p.A[row:], p.Taps, b, p.TapStep) {
				p.Output.put(p.Places[m], j+i, sum)
			}
		}
	}
	floatColumns(&p, j, hi, 0)
}

func floatStrip(a []float32, taps []int, b []float32, step int) [strip]float32 {
	var s0, s1, s2, s3, s4, s5, s6, s7 float32
	for k, tap := range taps {
		v, w := a[tap], (*[strip]float32)(b[k*step:])
		s0, s1, s2, s3 = s0+v*w[0], s1+v*w[1], s2+v*w[2], s3+v*w[3]
		s4, s5, s6, s7 = s4+v*w[4], s5+v*w[5], s6+v*w[6], s7+v*w[7]
	}
	return [strip]float32{s0, s1, s2, s3, s4, s5, s6, s7}
}

func depthwise(p Product[float32, FloatOutput], lo, hi int) { floatColumns(&p, lo, hi, 1) }

// floatColumns computes one sum at a time. Each column starts shift elements further into A than the one before.
func floatColumns(p *Product[float32, FloatOutput], lo, hi, shift int) {
	for m, row := range p.Rows {
		for j := lo; j < hi; j++ {
			a, b, sum := p.A[row+j*shift:], p.column(j, 1), float32(0)
			for k, tap := range p.Taps {
				sum += a[tap] * b[k*p.TapStep]
			}
			p.Output.put(p.Places[m], j, sum)
		}
	}
}

func intDense(p Product[int16, IntOutput], lo, hi int) {
	j := lo
	for ; j+strip <= hi; j += strip {
		b := p.column(j, 2)
		for m, row := range p.Rows {
			for i, sum := range intStrip(p.A[row:], p.Taps, b, p.TapStep) {
				p.Output.put(p.Places[m], j+i, sum)
			}
		}
	}
	intColumns(&p, j, hi, 0)
}

func intStrip(a []int16, taps []int, b []int16, step int) [strip]int32 {
	var s0, s1, s2, s3, s4, s5, s6, s7 int32
	for k, tap := range taps {
		u, v, w := int32(a[tap]), int32(a[tap+1]), (*[2 * strip]int16)(b[k*step:])
		s0 += u*int32(w[0]) + v*int32(w[1])
		s1 += u*int32(w[2]) + v*int32(w[3])
		s2 += u*int32(w[4]) + v*int32(w[5])
		s3 += u*int32(w[6]) + v*int32(w[7])
		s4 += u*int32(w[8]) + v*int32(w[9])
		s5 += u*int32(w[10]) + v*int32(w[11])
		s6 += u*int32(w[12]) + v*int32(w[13])
		s7 += u*int32(w[14]) + v*int32(w[15])
	}
	return [strip]int32{s0, s1, s2, s3, s4, s5, s6, s7}
}

func intDepthwise(p Product[int16, IntOutput], lo, hi int) { intColumns(&p, lo, hi, 1) }

func intColumns(p *Product[int16, IntOutput], lo, hi, shift int) {
	for m, row := range p.Rows {
		for j := lo; j < hi; j++ {
			a, b, sum := p.A[row+j*shift:], p.column(j, 2), int32(0)
			for k, tap := range p.Taps {
				sum += int32(a[tap])*int32(b[k*p.TapStep]) + int32(a[tap+1])*int32(b[k*p.TapStep+1])
			}
			p.Output.put(p.Places[m], j, sum)
		}
	}
}
