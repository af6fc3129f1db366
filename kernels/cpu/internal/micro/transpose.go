package micro

// Transpose copies each From[i·FromStep + j] to To[j·ToStep + i], for every column j and every i below Rows.
type Transpose struct {
	From, To               []float32
	FromStep, ToStep, Rows int
}

func transpose(p Transpose, lo, hi int) {
	for j := lo; j < hi; j++ {
		line := p.To[j*p.ToStep:][:p.Rows]
		for i := range line {
			line[i] = p.From[i*p.FromStep+j]
		}
	}
}
