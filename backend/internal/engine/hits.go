package engine

import "pith/kernels"

// countHits adds the op that logs a step's top-k accuracy to its program, if the options ask for one.
func (t *Trainer) countHits(ops []kernels.Op, f *forward, targets *kernels.Tensor) []kernels.Op {
	if t.options.TopK == 0 {
		return ops
	}
	if t.hits == nil {
		t.hits = t.statics.zeros(kernels.I32, len(t.options.Rates))
	}
	if !f.share.counts() {
		return ops
	}
	output := t.model.Output()
	return append(ops, &kernels.Hits{
		K: t.options.TopK, Classes: t.layout[output].C, Logits: f.tensor(f.values[output]), Targets: targets, Clock: t.clock, Log: t.hits,
	})
}

// Hits waits for the device, and returns how many images of a range of steps had their class among the TopK best guesses.
// In a group it counts only the rank's own images.
func (t *Trainer) Hits(from, to int) (sum int, err error) {
	if t.hits == nil {
		return 0, nil
	}
	counts := make([]int32, to-from)
	err = t.hits.Buffer.Read(t.hits.Offset+from*kernels.I32.Size(), kernels.Cast[uint8](counts))
	for _, count := range counts {
		sum += int(count)
	}
	return sum, err
}
