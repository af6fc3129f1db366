package model

// Zeros counts the zeros among float or int8 weights.
func (t *Tensor) Zeros() int { return zeros(t.F32) + zeros(t.I8) }

func zeros[T float32 | int8](values []T) (count int) {
	for _, v := range values {
		if v == 0 {
			count++
		}
	}
	return count
}
