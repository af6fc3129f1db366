// Package grouptest is a kernels.Group whose ranks are goroutines.
//
// It is as awkward as the contract allows. An exchange moves nothing until a rank waits for it, and values that are
// undefined become NaN. Ranks that disagree on an exchange, or wait for one that has left, get an error and do not hang.
package grouptest

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"pith/kernels"
)

// Run calls rank on size goroutines, each with its own end of one group, and waits for them.
func Run(size int, rank func(group kernels.Group)) {
	h := &hub{queues: make([][]request, size), left: make([]bool, size)}
	h.changed.L = &h.mutex
	var all sync.WaitGroup
	for i := range size {
		all.Go(func() {
			defer h.change(func() { h.left[i] = true })
			rank(end{h, i})
		})
	}
	all.Wait()
}

type hub struct {
	mutex   sync.Mutex
	changed sync.Cond
	// queues holds each rank's exchanges that have not ended, and ended counts those that have.
	queues [][]request
	ended  int
	left   []bool
	failed error
}

type request struct {
	terms
	bytes []byte
}

// terms are what the ranks must agree on.
type terms struct {
	kind         string
	root, length int
}

func (h *hub) change(f func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	f()
	h.changed.Broadcast()
}

// advance ends the oldest exchange, or fails it, and reports whether it could do either yet.
func (h *hub) advance() bool {
	var parts [][]byte
	for rank, queue := range h.queues {
		switch {
		case len(queue) > 0:
			parts = append(parts, queue[0].bytes)
		case h.left[rank]:
			h.failed = fmt.Errorf("rank %d has left", rank)
			return true
		}
	}
	if len(parts) < len(h.queues) {
		return false
	}
	first := h.queues[0][0].terms
	for rank, queue := range h.queues {
		if queue[0].terms != first {
			h.failed = fmt.Errorf("exchange %d is %+v on rank 0, but %+v on rank %d", h.ended, first, queue[0].terms, rank)
			return true
		}
		h.queues[rank] = queue[1:]
	}
	result := first.result(parts)
	for rank, part := range parts {
		if copy(part, result); first.kind == "Reduce" && rank != first.root {
			for i := range kernels.Cast[float32](part) {
				kernels.Cast[float32](part)[i] = float32(math.NaN())
			}
		}
	}
	h.ended++
	return true
}

func (t terms) result(parts [][]byte) []byte {
	result := slices.Clone(parts[t.root])
	switch t.kind {
	case "AllGather":
		each := t.length / len(parts)
		for rank, part := range parts {
			copy(result[rank*each:], part[rank*each:][:each])
		}
	case "AllReduce", "Reduce":
		copy(result, parts[0])
		merged := kernels.Cast[float32](result)
		for _, part := range parts[1:] {
			for i, v := range kernels.Cast[float32](part) {
				merged[i] += v
			}
		}
	}
	return result
}

type end struct {
	hub  *hub
	rank int
}

func (e end) Rank() int { return e.rank }
func (e end) Size() int { return len(e.hub.left) }

func (e end) AllReduce(values []float32) kernels.Exchange {
	return e.start(terms{kind: "AllReduce"}, kernels.Cast[uint8](values))
}

func (e end) Reduce(values []float32, root int) kernels.Exchange {
	return e.start(terms{kind: "Reduce", root: root}, kernels.Cast[uint8](values))
}

func (e end) Broadcast(bytes []byte, root int) kernels.Exchange {
	return e.start(terms{kind: "Broadcast", root: root}, bytes)
}

func (e end) AllGather(all []byte) kernels.Exchange { return e.start(terms{kind: "AllGather"}, all) }

func (e end) start(t terms, bytes []byte) kernels.Exchange {
	h, x := e.hub, exchange{hub: e.hub}
	t.length = len(bytes)
	h.change(func() {
		x.number = h.ended + len(h.queues[e.rank])
		h.queues[e.rank] = append(h.queues[e.rank], request{t, bytes})
	})
	return x
}

type exchange struct {
	hub    *hub
	number int
}

func (x exchange) Wait() (err error) {
	h := x.hub
	h.change(func() {
		for h.ended <= x.number && h.failed == nil {
			if !h.advance() {
				h.changed.Wait()
			}
		}
		if h.ended <= x.number {
			err = h.failed
		}
	})
	return err
}
