package sparse

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pith/backend/internal/model"
)

func squaredError(sorted []float32, k int) (sum float64) {
	tops, centres := kMeans(sorted, k)
	for _, x := range sorted {
		cluster, _ := slices.BinarySearch(tops, x)
		sum += math.Pow(float64(x)-float64(centres[cluster]), 2)
	}
	return sum
}

// leastError tries every way to cut the values into at most k stretches.
func leastError(sorted []float32, k int) float64 {
	var sum, squares float64
	for _, x := range sorted {
		sum, squares = sum+float64(x), squares+float64(x)*float64(x)
	}
	least := squares - sum*sum/float64(len(sorted))
	for cut := 1; cut < len(sorted) && k > 1; cut++ {
		least = min(least, leastError(sorted[:cut], 1)+leastError(sorted[cut:], k-1))
	}
	return least
}

func TestKMeansIsOptimalOnShortLists(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		values, k := make([]float32, 1+r.IntN(14)), 1+r.IntN(6)
		for i := range values {
			values[i] = float32(math.Round(4 * r.NormFloat64() * r.ExpFloat64())) // with ties, and outliers
		}
		slices.Sort(values)
		if got, want := squaredError(values, k), leastError(values, k); math.Abs(got-want) > 1e-6 {
			t.Fatalf("%d clusters of %v have the error %g, and the least is %g", k, values, got, want)
		}
	}
}

func normal(n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(math.Sqrt2 * math.Erfinv((2*float64(i)+1)/float64(n)-1))
	}
	return values
}

// The errors for 2 to 16 levels are those of Max's optimal quantizers for a normal distribution. That for 256 is the
// limit for many levels, √3·π/2 over their number squared, which the optimum stays below.
func TestKMeansIsNearlyOptimalOnLongLists(t *testing.T) {
	values := normal(200_000)
	for k, want := range map[int]float64{2: 0.3634, 4: 0.1175, 8: 0.03454, 16: 0.009497, 256: math.Sqrt(3) * math.Pi / 2 / (256 * 256)} {
		if got := squaredError(values, k) / float64(len(values)); got > 1.001*want || got < 0.97*want {
			t.Errorf("%d clusters have a mean error of %g, want %g", k, got, want)
		}
	}
	// An outlier gets a centre of its own, and costs the others nothing more.
	if got := squaredError(append(values, 1e4), 17) / float64(len(values)); got > 1.001*0.009497 {
		t.Errorf("beside an outlier, the mean error is %g", got)
	}
}

func cluster(t *testing.T, m *model.Model, bits int) *model.Model {
	t.Helper()
	shared, _, err := Cluster(t.Context(), m, bits, nil)
	must(t, err)
	return shared
}

func TestZeroIsACentreOfItsOwn(t *testing.T) {
	m := dense(8, 0.01, 0.5, -4, -6, 1.5, 9, 11, 0.02)
	masked := sparsify(t, m, Options{Pattern: Pattern{Share: 0.25}})
	same(t, "the weights", cluster(t, masked, 2).Weights["fc.weight"].F32, []float32{0, 1, -5, -5, 1, 10, 10, 0})
	same(t, "the model, clustered again,", cluster(t, cluster(t, masked, 2), 2).Hash(), cluster(t, masked, 2).Hash())
	same(t, "the model, given more bits,", cluster(t, cluster(t, m, 2), 5).Hash(), cluster(t, m, 2).Hash())
	nothing := sparsify(t, m, Options{ByLayer: map[string]Pattern{"fc": {Mask: &model.Tensor{Shape: []int{1, 8}, I8: make([]int8, 8)}}}})
	same(t, "a layer with no weight left", cluster(t, nothing, 2).Weights["fc.weight"].F32, make([]float32, 8))
}

func TestAMaskMakesRoomAmongTheCentres(t *testing.T) {
	first := Options{Pattern: Pattern{Share: 0.2}}
	same(t, "2 bits", sparsify(t, cluster(t, dense(5, 1, 1, 2, -8, 8), 2), first).Weights["fc.weight"].F32, []float32{0, 1.5, 1.5, -8, 8})
	widened := sparsify(t, cluster(t, dense(5, 1, 1, 1, -2, -2), 1), first)
	same(t, "1 bit", widened.Weights["fc.weight"].F32, []float32{0, 1, 1, -2, -2})
	same(t, "the width", widened.Layer("fc").Shared, 2)
}

// BenchmarkCluster takes a layer the size of ResNet-50's largest.
func BenchmarkCluster(b *testing.B) {
	weights := normal(512 * 512 * 9)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(weights), func(i, j int) { weights[i], weights[j] = weights[j], weights[i] })
	m := dense(512*9, weights...)
	for b.Loop() {
		if _, _, err := Cluster(b.Context(), m, MostBits, nil); err != nil {
			b.Fatal(err)
		}
	}
}
