package quantize

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/mat"

	"pith/backend/internal/runner"
)

// If rounding moves a filter by e, its output moves by e·p on a patch p. The mean square of that is eᵀHe, where H is the
// Gram matrix of the patches. Neighbouring pixels and related channels are much alike, so H is far from diagonal, and
// the nearest steps are far from the best: one weight's error can cancel another's.

const (
	// damping is the share of its mean that is added to H's diagonal, so that no direction counts as free.
	damping = 0.01
	// polishes bounds the rounds in which single weights are moved while that lowers the error.
	polishes = 4
	// Weights of fewer bits than this have their scales searched, as shares of the one that clips nothing.
	searchBelow = 7
)

// metric is the H of one piece of a layer's patches, with its numbers in rising order of their variance.
type metric struct {
	// order lists the weights of a filter that the numbers meet.
	order []int
	// gram is H, and root the upper triangle R for which RᵀR = H.
	gram, root [][]float32
}

// newMetric returns that of a piece which meets count weights from the first on. If the bias is to be corrected, the
// patches' mean costs nothing, and is taken out.
func newMetric(m *runner.Moments, piece, first, count int, centred bool) *metric {
	gram, mean := m.Gram[piece*m.Side*m.Side:], m.Mean[piece*m.Side:]
	product := func(i, j int) float64 {
		if centred {
			return float64(gram[i*m.Side+j]) - mean[i]*mean[j]
		}
		return float64(gram[i*m.Side+j])
	}
	h, floor := &metric{order: make([]int, count)}, minScale*minScale
	for i := range count {
		h.order[i], floor = i, floor+damping*max(product(i, i), damping*float64(gram[i*m.Side+i]))/float64(count)
	}
	slices.SortStableFunc(h.order, func(i, j int) int { return cmp.Compare(product(i, i), product(j, j)) })

	// A small sample shows likenesses that are only chance, so they are believed in proportion to its size.
	belief, whole := float64(m.Count)/float64(m.Count+count), mat.NewSymDense(count, nil)
	for a, i := range h.order {
		whole.SetSym(a, a, product(i, i)/floor+1)
		for b, j := range h.order[:a] {
			whole.SetSym(b, a, belief*product(i, j)/floor)
		}
	}
	var factor mat.Cholesky
	if math.IsNaN(floor-floor) || !factor.Factorize(whole) { // the products have overflowed, so each weight is on its own
		whole.Zero()
		for i := range count {
			whole.SetSym(i, i, 1)
		}
		floor = 1
		factor.Factorize(whole)
	}
	h.gram, h.root = rowsOf(whole, floor), rowsOf(factor.RawU(), math.Sqrt(floor))
	for i := range h.order {
		h.order[i] += first
	}
	return h
}

func rowsOf(m mat.Matrix, times float64) [][]float32 {
	side, _ := m.Dims()
	rows := slices.Collect(slices.Chunk(make([]float32, side*side), side))
	for i, row := range rows {
		for j := range row {
			row[j] = float32(times * m.At(i, j))
		}
	}
	return rows
}

// round takes a piece of a filter from its last weight to its first, and rounds each to the step that best cancels the
// errors so far. That is GPTQ, or Babai's nearest plane. It returns the errors, in steps, and eᵀHe. Zeros stay zero.
func (h *metric) round(filter []float32, scale, limit float64) (errors []float32, cost float64) {
	errors = make([]float32, len(h.order))
	for i, at := range slices.Backward(h.order) {
		row, steps := h.root[i][i:], float64(filter[at])/scale
		behind := float64(blas32.Implementation().Sdot(len(row), row, 1, errors[i:], 1))
		if steps != 0 {
			errors[i] = float32(nearest(steps-behind/float64(row[0]), limit) - steps)
		}
		left := (behind + float64(row[0]*errors[i])) * scale
		cost += left * left
	}
	return errors, cost
}

// polish moves one weight at a time to its best step, given all the others.
func (h *metric) polish(filter, errors []float32, scale, limit float64) {
	slopes, blas := make([]float32, len(errors)), blas32.Implementation()
	for i, row := range h.gram {
		slopes[i] = blas.Sdot(len(row), row, 1, errors, 1)
	}
	for round, moved := 0, true; moved && round < polishes; round++ {
		moved = false
		for i, at := range h.order {
			now := math.Round(float64(filter[at])/scale + float64(errors[i]))
			if move := float32(nearest(now-float64(slopes[i]/h.gram[i][i]), limit) - now); math.Abs(float64(move)) > 0 && filter[at] != 0 {
				errors[i], moved = errors[i]+move, true
				blas.Saxpy(len(slopes), move, h.gram[i], 1, slopes, 1)
			}
		}
	}
}

// adapted returns the filters with their weights on the steps that change the layer's output least.
func (f *filters) adapted(ctx context.Context, m *runner.Moments, oneScale, centred bool) *filters {
	size, metrics := len(f.weights[0]), make([]*metric, len(m.Mean)/m.Side)
	inParallel(ctx, len(metrics), func(piece int) {
		first := piece % m.Parts * m.Side
		metrics[piece] = newMetric(m, piece, first, min(m.Side, size-first), centred)
	})
	pieces := func(k int) []*metric { return metrics[f.group(k, m)*m.Parts:][:m.Parts] }

	out := &filters{bits: f.bits, weights: make([][]float32, len(f.weights)), scales: f.scales, bias: f.bias}
	if f.bits < searchBelow {
		out.scales = f.searchScales(ctx, pieces, oneScale)
	}
	inParallel(ctx, len(f.weights), func(k int) {
		filter, scale := f.weights[k], float64(out.scales[k])
		out.weights[k] = make([]float32, size)
		for _, h := range pieces(k) {
			errors, _ := h.round(filter, scale, limitOf(f.bits))
			h.polish(filter, errors, scale, limitOf(f.bits))
			for i, at := range h.order {
				out.weights[k][at] = float32(scale * math.Round(float64(filter[at])/scale+float64(errors[i])))
			}
		}
	})
	return out
}

// searchScales tries smaller scales, which clip the largest weights but give the rest finer steps: first coarsely, and
// then around the best.
func (f *filters) searchScales(ctx context.Context, pieces func(k int) []*metric, oneScale bool) []float32 {
	best, least := slices.Clone(f.scales), slices.Repeat([]float64{math.Inf(1)}, len(f.scales))
	costs := make([]float64, len(best))
	for _, shares := range [][]float32{{1, 0.85, 0.72, 0.61, 0.5, 0.38}, {1.08, 0.93}, {1.04, 0.96}} {
		around := slices.Clone(best)
		for _, share := range shares {
			inParallel(ctx, len(best), func(k int) {
				costs[k] = 0
				for _, h := range pieces(k) {
					_, cost := h.round(f.weights[k], float64(around[k]*share), limitOf(f.bits))
					costs[k] += cost
				}
			})
			if oneScale {
				costs = slices.Repeat([]float64{sum(costs)}, len(costs))
			}
			for k, cost := range costs {
				if cost < least[k] {
					best[k], least[k] = around[k]*share, cost
				}
			}
		}
	}
	return best
}

// group returns the group of channels that filter k reads.
func (f *filters) group(k int, m *runner.Moments) int {
	return k / (len(f.weights) / (len(m.Mean) / m.Side / m.Parts))
}

// correctBias moves into the bias what rounding has taken from the mean of each filter's output.
func (f *filters) correctBias(original *filters, m *runner.Moments) {
	f.bias = slices.Clone(f.bias)
	for k, filter := range f.weights {
		mean, lost := m.Mean[f.group(k, m)*m.Parts*m.Side:], 0.0
		for i, w := range filter {
			lost += (float64(original.weights[k][i]) - f.rounded(k, w)) * mean[i]
		}
		f.bias[k] += float32(lost)
	}
}

// inParallel does some pieces of work on all the processors. It leaves the rest undone once ctx has ended.
func inParallel(ctx context.Context, count int, do func(i int)) {
	var all sync.WaitGroup
	workers := min(runtime.GOMAXPROCS(0), count)
	for first := range workers {
		all.Go(func() {
			for i := first; i < count && ctx.Err() == nil; i += workers {
				do(i)
			}
		})
	}
	all.Wait()
}
