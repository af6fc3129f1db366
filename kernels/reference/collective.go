package reference

import (
	"math"
	"slices"

	"pith/kernels"
	"pith/kernels/host"
)

func exchange(o kernels.Collective, group kernels.Group) error {
	start, err := host.Exchanger(o, group)
	if err != nil {
		return err
	}
	return start().Wait()
}

func mergeMoments(o *kernels.MergeMoments) {
	MergeMoments(o, host.View[float32](o.Shares), host.View[float32](o.Stats), host.View[float32](o.Running))
}

// MergeMoments runs that op on its tensors' values. They are few, so the CPU device uses it too.
func MergeMoments(o *kernels.MergeMoments, shares, stats, running []float32) {
	channels, ranks, count := len(stats)/2, len(shares)/len(stats), float64(o.Images)*float64(o.Pixels)
	for c := range channels {
		of := func(rank int) (weight, mean, invStd float64) {
			_, n := kernels.Share(o.Images, rank, ranks)
			row := shares[rank*len(stats):]
			return float64(n) / float64(o.Images), float64(row[c]), float64(row[channels+c])
		}
		var mean, spread float64 // spread is the variance with its epsilon
		for rank := range min(ranks, o.Images) {
			weight, own, _ := of(rank)
			mean += weight * own
		}
		for rank := range min(ranks, o.Images) {
			weight, own, invStd := of(rank)
			spread += weight * (1/(invStd*invStd) + (own-mean)*(own-mean))
		}
		stats[c], stats[channels+c] = float32(mean), float32(1/math.Sqrt(spread))
		if running == nil {
			continue
		}
		unbiased := max(spread-float64(o.Epsilon), 0) * count / max(count-1, 1)
		for row, v := range [...]float64{mean, unbiased} {
			old := &running[row*channels+c]
			*old = float32(float64(*old) + float64(o.Momentum)*(v-float64(*old)))
		}
	}
}

func adaSum(o *kernels.AdaSum) {
	weights, proposed, starts := load(o.Before), load(o.Proposed), host.View[int32](o.Starts)
	for i := range proposed {
		proposed[i] -= weights[i%len(weights)]
	}
	for i, end := range starts[1:] {
		var changes [][]float64
		for row := range slices.Chunk(proposed, len(weights)) {
			changes = append(changes, row[starts[i]:end])
		}
		for j, change := range MergeChanges(changes, dot) {
			weights[int(starts[i])+j] += change
		}
	}
	store(o.Weights, weights)
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// MergeChanges is AdaSum's rounds on some vectors, which it overwrites. They may be coordinates in any basis, as long
// as dot is the dot product of what they stand for.
func MergeChanges(changes [][]float64, dot func(a, b []float64) float64) []float64 {
	for apart := 1; apart < len(changes); apart *= 2 {
		for i := 0; i+apart < len(changes); i += 2 * apart {
			a, b := changes[i], changes[i+apart]
			ab, aa, bb := dot(a, b)+kernels.AdaSumEpsilon, dot(a, a)+kernels.AdaSumEpsilon, dot(b, b)+kernels.AdaSumEpsilon
			for j := range a {
				a[j] = (1-ab/(2*aa))*a[j] + (1-ab/(2*bb))*b[j]
			}
		}
	}
	return changes[0]
}
