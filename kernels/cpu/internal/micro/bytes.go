package micro

// ByteProduct is a depthwise Product that reads its integers as they are stored, and two taps at a time:
//
//	sum[m][j] = Σ A[Rows[m] + Taps[2k] + j]·B[k][j][0] + A[Rows[m] + Taps[2k+1] + j]·B[k][j][1]
//
// The taps are even in number, and there are some. The zero point is still in A, so Output.Bias must take it out.
type ByteProduct struct {
	A                  []int8
	Rows, Taps         []int
	B                  []int16
	TapStep, PanelStep int
	Places             []int
	Output             IntOutput
}

func byteDepthwise(p ByteProduct, lo, hi int) {
	for m, row := range p.Rows {
		for j := lo; j < hi; j++ {
			a, b, sum := p.A[row+j:], p.B[j/Panel*p.PanelStep+j%Panel*2:], int32(0)
			for k := range len(p.Taps) / 2 {
				sum += int32(a[p.Taps[2*k]])*int32(b[k*p.TapStep]) + int32(a[p.Taps[2*k+1]])*int32(b[k*p.TapStep+1])
			}
			p.Output.put(p.Places[m], j, sum)
		}
	}
}
