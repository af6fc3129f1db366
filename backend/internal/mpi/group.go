package mpi

import (
	"cmp"
	"time"
	"unsafe"

	"pith/kernels"
)

// pieceBytes is the most that one call of MPI moves. So no count nears 2^31, and no heartbeat waits behind much.
const pieceBytes = 4 << 20

// Group is a kernels.Group. It runs its exchanges one after another, a piece at a time.
//
// Each piece passes through two buffers that are never freed. MPI registers the memory that it sends from with the
// network card, and learns of its release only from the C library, which Go and Pith's devices bypass.
type Group struct {
	world      *World
	comm       uintptr
	rank, size int
	// spin is how long a wait polls before it begins to sleep.
	spin time.Duration

	out, in []byte
	// queue holds the exchanges that have not ended. request is the piece of the first that MPI has, or zero.
	queue   []*exchange
	request uintptr
	waiters int
}

var _ kernels.Group = (*Group)(nil)

func (w *World) newGroup(comm uintptr) (*Group, error) {
	var rank, size int32
	err := cmp.Or(w.lib.call(w.lib.rank, comm, uintptr(unsafe.Pointer(&rank))), w.lib.call(w.lib.size, comm, uintptr(unsafe.Pointer(&size))))
	g := &Group{world: w, comm: comm, rank: int(rank), size: int(size), out: make([]byte, pieceBytes), in: make([]byte, pieceBytes)}
	w.groups = append(w.groups, g)
	return g, err
}

// Hurry is for a rank with a core of its own, in the group that training steps wait for. Its waits then poll for a moment
// before they sleep, since waking takes longer than a small exchange does. Nobody may be waiting.
func (g *Group) Hurry() { g.spin = 500 * time.Microsecond }

// Rank implements kernels.Group.
func (g *Group) Rank() int { return g.rank }

// Size implements kernels.Group.
func (g *Group) Size() int { return g.size }

// Err implements kernels.Watcher.
func (g *Group) Err() error { return g.world.Err() }

// AllReduce implements kernels.Group.
func (g *Group) AllReduce(values []float32) kernels.Exchange {
	lib, bytes := g.world.lib, kernels.Cast[uint8](values)
	return g.start(len(bytes), pieceBytes, func(from, to int) error {
		copy(g.out, bytes[from:to])
		return lib.call(lib.iallreduce, address(g.out), address(g.in), uintptr(to-from)/4, lib.float, lib.sum, g.comm, g.requestAddress())
	}, func(from, to int) { copy(bytes[from:to], g.in) })
}

// Reduce implements kernels.Group.
func (g *Group) Reduce(values []float32, root int) kernels.Exchange {
	lib, bytes := g.world.lib, kernels.Cast[uint8](values)
	return g.start(len(bytes), pieceBytes, func(from, to int) error {
		copy(g.out, bytes[from:to])
		return lib.call(lib.ireduce, address(g.out), address(g.in), uintptr(to-from)/4, lib.float, lib.sum, uintptr(root), g.comm, g.requestAddress())
	}, func(from, to int) {
		if g.rank == root {
			copy(bytes[from:to], g.in)
		}
	})
}

// Broadcast implements kernels.Group. It only reads the root's bytes.
func (g *Group) Broadcast(bytes []byte, root int) kernels.Exchange {
	lib := g.world.lib
	return g.start(len(bytes), pieceBytes, func(from, to int) error {
		if g.rank == root {
			copy(g.in, bytes[from:to])
		}
		return lib.call(lib.ibcast, address(g.in), uintptr(to-from), lib.byte, uintptr(root), g.comm, g.requestAddress())
	}, func(from, to int) {
		if g.rank != root {
			copy(bytes[from:to], g.in)
		}
	})
}

// AllGather implements kernels.Group. A piece is the same stretch of every rank's part.
func (g *Group) AllGather(all []byte) kernels.Exchange {
	lib, length := g.world.lib, len(all)/g.size
	return g.start(length, pieceBytes/g.size, func(from, to int) error {
		n := uintptr(copy(g.out, all[g.rank*length:][from:to]))
		return lib.call(lib.iallgather, address(g.out), n, lib.byte, address(g.in), n, lib.byte, g.comm, g.requestAddress())
	}, func(from, to int) {
		for rank := range g.size {
			copy(all[rank*length:][from:to], g.in[rank*(to-from):])
		}
	})
}

// address returns the place of a buffer that is on the heap, where nothing moves.
func address(buffer []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) }

func (g *Group) requestAddress() uintptr { return uintptr(unsafe.Pointer(&g.request)) }

// exchange moves a length of bytes in pieces. begin hands a piece to MPI, and finish takes it back.
type exchange struct {
	group                *Group
	moved, length, piece int
	begin                func(from, to int) error
	finish               func(from, to int)
}

func (g *Group) start(length, piece int, begin func(from, to int) error, finish func(from, to int)) *exchange {
	e := &exchange{group: g, length: length, piece: piece, begin: begin, finish: finish}
	g.world.mu.Lock()
	defer g.world.mu.Unlock()
	if length > 0 && g.world.err == nil {
		g.queue = append(g.queue, e)
		g.advance()
		g.world.arm()
	}
	return e
}

func (g *Group) unattended() bool { return len(g.queue) > 0 && g.waiters == 0 && g.world.err == nil }

// advance polls the first exchange once, and reports whether a piece of it has ended.
func (g *Group) advance() bool {
	w, e := g.world, g.queue[0]
	to := min(e.moved+e.piece, e.length)
	var err error
	if g.request == 0 {
		err = e.begin(e.moved, to)
	}
	var ended int32
	if err == nil {
		err = w.lib.call(w.lib.test, g.requestAddress(), uintptr(unsafe.Pointer(&ended)), 0)
	}
	if err != nil {
		w.giveUp(err)
	}
	if err != nil || ended == 0 {
		return false
	}
	e.finish(e.moved, to)
	if g.request, e.moved = 0, to; to == e.length {
		g.queue[0], g.queue = nil, g.queue[1:]
	}
	return true
}

// Wait implements kernels.Exchange. Sleeping makes it late by at most a small share of the time that it has waited.
func (e *exchange) Wait() error {
	const shortest, longest, share = 20 * time.Microsecond, 10 * time.Millisecond, 32
	g, w := e.group, e.group.world
	w.mu.Lock()
	defer w.mu.Unlock()
	g.waiters++
	for since := time.Now(); e.moved < e.length && w.err == nil; {
		moved := g.advance()
		w.mu.Unlock()
		if waited := time.Since(since); moved {
			since = time.Now()
		} else if waited >= g.spin {
			w.lib.sleep(min(max(waited/share, shortest), longest))
		}
		w.mu.Lock()
	}
	g.waiters--
	w.arm()
	if e.moved < e.length || e.length == 0 {
		return w.err
	}
	return nil
}
