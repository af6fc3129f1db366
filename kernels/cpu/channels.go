package cpu

import (
	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

// lines views a tensor as a flat list of lines, each a whole number of pixels. An op that has a few numbers for each
// channel repeats them along a line. Its kernel then sees flat lists, and fills its vectors at any count of channels.
type lines struct {
	channels int
	// The number of values in a line, in a task and in the tensor. The last line and the last task may be short.
	line, chunk, all int
}

const (
	lineValues = 512
	// A task that sums has at least this many lines, to pay for folding its sums.
	chunkLines = 64
)

func linesOf(t *kernels.Tensor) lines {
	l := lines{channels: t.Channels(), line: t.Channels(), all: t.Len()}
	for l.line < lineValues && l.line%micro.Lanes != 0 {
		l.line *= 2
	}
	l.line = min(roundUp(lineValues, l.line), l.all)
	l.chunk = l.line * evenly(ceilDiv(l.all, l.line), chunkLines)
	return l
}

func (l lines) pixels() int { return l.all / l.channels }
func (l lines) chunks() int { return ceilDiv(l.all, l.chunk) }

// repeat copies a line's first pixel to all the others.
func (l lines) repeat(line []float32) {
	for filled := l.channels; filled < len(line); filled *= 2 {
		copy(line[filled:], line[:filled])
	}
}

// numbers is lines in shared scratch memory, each of which holds one number for each channel.
type numbers struct {
	lines
	arena *arena
	room  room[float32]
}

func (n numbers) get(i int) []float32 { return n.room.in(n.arena)[i*n.line:][:n.line] }

// numbers appends a stage that fills count lines. set writes the first pixel of each.
func (c *compiler) numbers(l lines, count int, set func(n numbers)) numbers {
	n := numbers{lines: l, arena: &c.shared, room: reserve[float32](&c.sharedPlan, count*l.line)}
	c.serial(func() {
		set(n)
		for i := range count {
			l.repeat(n.get(i))
		}
	})
	return n
}

// sums is two sums for each channel of each chunk of a tensor.
type sums struct {
	lines
	arena *arena
	room  room[float32]
}

func (s sums) of(chunk int) (first, second []float32) {
	pair := s.room.in(s.arena)[2*chunk*s.channels:]
	return pair[:s.channels], pair[s.channels:][:s.channels]
}

// total adds up one channel's sums.
func (s sums) total(channel int) (first, second float64) {
	all := s.room.in(s.arena)
	for i := channel; i < len(all); i += 2 * s.channels {
		first, second = first+float64(all[i]), second+float64(all[i+s.channels])
	}
	return first, second
}

// sum appends a stage in which add goes through the values of each chunk, from lo to hi. It adds each line to two
// lines of sums, which start at zero and are then folded to one pixel each.
func (c *compiler) sum(l lines, add func(w *worker, lo, hi int, first, second []float32)) sums {
	s := sums{lines: l, arena: &c.shared, room: reserve[float32](&c.sharedPlan, 2*l.chunks()*l.channels)}
	local := reserve[float32](&c.localPlan, 2*l.line)
	c.spans(l.all, l.chunk, func(w *worker, lo, hi int) {
		both := local.in(&w.local)
		clear(both)
		add(w, lo, hi, both[:l.line], both[l.line:])
		first, second := s.of(lo / l.chunk)
		copy(first, c.fold(both[:l.line], l.channels))
		copy(second, c.fold(both[l.line:], l.channels))
	})
	return s
}

// fold adds the second half of a line's pixels to the first, until one is left.
func (c *compiler) fold(line []float32, channels int) []float32 {
	for len(line) > channels {
		kept := ceilDiv(len(line)/channels, 2) * channels
		c.micro.Add(micro.Add{A: line, B: line[kept:], Y: line, Floor: linear}, 0, len(line)-kept)
		line = line[:kept]
	}
	return line
}

// finish appends a stage that visits each channel once the sums are ready.
func (c *compiler) finish(s sums, visit func(channel int)) {
	c.spans(s.channels, roundUp(ceilDiv(grain/4, s.chunks()), micro.Panel), func(_ *worker, lo, hi int) {
		for channel := lo; channel < hi; channel++ {
			visit(channel)
		}
	})
}
