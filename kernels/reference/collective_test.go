package reference_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"pith/kernels"
	"pith/kernels/devicetest"
	"pith/kernels/reference"
)

func TestGroups(t *testing.T) { devicetest.RunGroup(t, []int{1, 3}, reference.New) }

func TestMergedMomentsAreTheWholeBatchsFarFromZero(t *testing.T) {
	const images, pixels, ranks, epsilon = 8, 5, 3, 1e-9
	moments := func(values []float64) (mean, variance float64) {
		for _, v := range values {
			mean += v / float64(len(values))
		}
		for _, v := range values {
			variance += (v - mean) * (v - mean) / float64(len(values))
		}
		return mean, variance
	}
	r, values := rand.New(rand.NewPCG(1, 2)), make([]float64, images*pixels)
	for i := range values {
		values[i] = 0.1 + (r.NormFloat64()+float64(i)/20)/1000
	}
	var shares []float32
	for _, share := range [ranks][]float64{values[:15], values[15:30], values[30:]} {
		mean, variance := moments(share)
		shares = append(shares, float32(mean), float32(1/math.Sqrt(variance+epsilon)))
	}
	got := make([]float32, 4)
	reference.MergeMoments(&kernels.MergeMoments{Epsilon: epsilon, Momentum: 1, Images: images, Pixels: pixels}, shares, got[:2], got[2:])
	mean, variance := moments(values)
	for i, want := range []float64{mean, 1 / math.Sqrt(variance+epsilon), mean, variance * 40 / 39} {
		if math.Abs(float64(got[i])/want-1) > 1e-5 {
			t.Errorf("number %d is %g, not %g", i, got[i], want)
		}
	}
}
