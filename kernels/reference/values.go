package reference

import (
	"pith/kernels"
	"pith/kernels/host"
)

// load returns a copy of a tensor's values. A float64 holds any element exactly.
func load(t *kernels.Tensor) []float64 {
	switch t.Type {
	case kernels.BF16, kernels.F16:
		values := make([]float64, t.Len())
		for i, bits := range host.View[uint16](t) {
			values[i] = float64(t.Type.Widen(bits))
		}
		return values
	case kernels.I8:
		return widen(host.View[int8](t))
	case kernels.U8:
		return widen(host.View[uint8](t))
	case kernels.I32:
		return widen(host.View[int32](t))
	}
	return widen(host.View[float32](t))
}

// loadOrZeros stands n zeros in for an optional operand that is absent.
func loadOrZeros(t *kernels.Tensor, n int) []float64 {
	if t == nil {
		return make([]float64, n)
	}
	return load(t)
}

// store rounds values to a tensor's type and writes them. It does nothing for an optional result that is absent.
func store(t *kernels.Tensor, values []float64) {
	if t == nil {
		return
	}
	switch t.Type {
	case kernels.BF16, kernels.F16:
		bits := host.View[uint16](t)
		for i, v := range values {
			bits[i] = t.Type.Round(float32(v))
		}
	case kernels.I8:
		narrow(host.View[int8](t), values)
	case kernels.U8:
		narrow(host.View[uint8](t), values)
	case kernels.I32:
		narrow(host.View[int32](t), values)
	case kernels.F32:
		narrow(host.View[float32](t), values)
	}
}

func widen[T kernels.Element](from []T) []float64 {
	values := make([]float64, len(from))
	for i, v := range from {
		values[i] = float64(v)
	}
	return values
}

func narrow[T kernels.Element](to []T, values []float64) {
	for i, v := range values {
		to[i] = T(v)
	}
}
