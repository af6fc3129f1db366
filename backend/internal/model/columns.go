package model

// SumByInput multiplies two tensors that are shaped as a conv or dense layer's weights, and adds up the products that
// belong to each channel of the layer's input.
func (l *Layer) SumByInput(a, b *Tensor) []float64 {
	groups, width := max(l.Groups, 1), a.Shape[1]
	sums, run := make([]float64, groups*width), len(a.F32)/l.Channels/width
	for filter := range l.Channels {
		group := sums[filter/(l.Channels/groups)*width:][:width]
		for c := range group {
			first := (filter*width + c) * run
			for i := first; i < first+run; i++ {
				group[c] += float64(a.F32[i]) * float64(b.F32[i])
			}
		}
	}
	return sums
}
