package optim

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// Curvature is how THOR estimates the curvature of the loss. For each layer it keeps two factors: the covariances of
// the layer's inputs and of its output's gradients. Only square blocks along their diagonals are kept.
type Curvature struct {
	// Damping is added to the curvature, and is multiplied by Decay every ten epochs.
	Damping, Decay float64
	// Frequency is the number of steps from one estimate to the next.
	Frequency int
	// Block is the side of the blocks.
	Block int
}

// DampingAt returns the damping of a step.
func (c Curvature) DampingAt(step, stepsPerEpoch int) float64 {
	return c.Damping * math.Pow(c.Decay, float64(step+1)/float64(stepsPerEpoch)/10)
}

// Invert replaces a symmetric block of finite numbers by gain·(scale·block + damping·I)⁻¹.
func Invert(block []float32, side int, scale, damping, gain float64) {
	damped, largest := mat.NewSymDense(side, nil), 0.0
	for i := range side {
		largest = max(largest, scale*float64(block[i*side+i]))
	}
	// A covariance that was rounded to float32 may have eigenvalues a little below zero. A damping that is too small
	// to lift them is raised.
	var cholesky mat.Cholesky
	for damping = max(damping, 1e-7*largest, 1e-12); ; damping *= 10 {
		for i := range side {
			for j := i; j < side; j++ {
				damped.SetSym(i, j, scale*float64(block[i*side+j]))
			}
			damped.SetSym(i, i, damped.At(i, i)+damping)
		}
		if cholesky.Factorize(damped) && cholesky.InverseTo(damped) == nil {
			break
		}
	}
	for i := range block {
		block[i] = float32(gain * damped.At(i/side, i%side))
	}
}
