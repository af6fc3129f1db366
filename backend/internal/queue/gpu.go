package queue

import (
	"cmp"
	"slices"
	"time"
)

const (
	// mostGPUs bounds the workers that have the GPU open. Between jobs each holds a CUDA context, of some hundreds of
	// megabytes, which spares it the start of a new one if it comes back soon.
	mostGPUs = 4
	// closePatience is how long a worker has to close the GPU before another is told to as well.
	closePatience = time.Second
)

func (q *Queue) withGPU() []*seat {
	return slices.DeleteFunc(slices.Clone(q.seats), func(s *seat) bool { return !s.status.GPU })
}

// roomOnGPU reports whether a worker has the GPU open, or may open it.
func (q *Queue) roomOnGPU(s *seat) bool { return s.status.GPU || len(q.withGPU()) < mostGPUs }

// closeGPUs keeps room for the next worker, at the cost of the one that has gone longest without a turn.
func (q *Queue) closeGPUs() {
	closing := false
	for _, s := range q.seats {
		s.orders.CloseGPU = s.orders.CloseGPU && s.status.GPU && s != q.holder
		closing = closing || s.orders.CloseGPU
	}
	open := q.withGPU()
	if len(open) < mostGPUs || closing && q.now.Sub(q.lastClose) < closePatience {
		return
	}
	if open = slices.DeleteFunc(open, func(s *seat) bool { return s == q.holder || s.orders.CloseGPU }); len(open) > 0 {
		slices.MinFunc(open, func(a, b *seat) int { return cmp.Compare(a.served, b.served) }).orders.CloseGPU = true
		q.lastClose = q.now
	}
}
