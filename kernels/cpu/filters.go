package cpu

import (
	"slices"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

// weight is the type of a filter's values before they are packed.
type weight interface{ float32 | int8 }

// filters is a view of some weights as one matrix for each group, with a column for each channel that it writes and
// a row for each value that it reads under the window.
type filters[W weight] struct {
	values   []W
	constant bool
	// depthwise says that each column reads its own channel. There is then one group, of depth 1.
	depthwise bool
	// Each group reads depth channels.
	groups, depth, columns int
	// cells holds the offset in values of each cell of the window, row by row. The steps lead on from there.
	cells                            []int
	groupStep, depthStep, columnStep int
}

// forwardFilters views filters (K,R,S,C/Groups) as a convolution uses them.
func forwardFilters[W weight](values []W, w *kernels.Tensor, groups int) filters[W] {
	k, r, s, depth := w.NHWC()
	f := filters[W]{
		values: values, constant: w.Constant, groups: groups, depth: depth, columns: k / groups, cells: multiples(r*s, depth),
		groupStep: k / groups * r * s * depth, depthStep: 1, columnStep: r * s * depth,
	}
	if groups > 1 && groups == k && depth == 1 {
		f.depthwise, f.groups, f.columns = true, 1, k
	}
	return f
}

// meanFilters has the same weight in every cell of every channel, which makes average pooling a convolution.
func meanFilters[W weight](value W, size kernels.Size, channels int) filters[W] {
	return filters[W]{
		values: []W{value}, constant: true, depthwise: true, groups: 1, depth: 1, columns: channels,
		cells: make([]int, size.H*size.W),
	}
}

// transposed exchanges what the filters read with what they write.
func (f filters[W]) transposed() filters[W] {
	if !f.depthwise {
		f.depth, f.columns, f.depthStep, f.columnStep = f.columns, f.depth, f.columnStep, f.depthStep
	}
	return f
}

func multiples(n, step int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i * step
	}
	return list
}

// absent stands for a weight of zero.
const absent = -1

// lanesOf returns how many values of T a product takes at each tap: one float, or a pair of integers.
func lanesOf[T micro.Operand]() int { return 4 / sizeOf[T]() }

// rows lists the matrix's rows as taps, which are offsets from the window's corner in pixels of layout l, and for
// each tap the offsets of its width weights. Integers that are not neighbours in memory cannot share a tap.
func (f filters[W]) rows(size kernels.Size, l layout, width int) (taps, weights []int) {
	for i, cell := range f.cells {
		for d := range f.depth {
			tap, offset := l.at(0, i/size.W, i%size.W)+d, cell+d*f.depthStep
			if last := len(weights) - 1; last > 0 && weights[last] == absent && taps[len(taps)-1] == tap-1 && !f.depthwise {
				weights[last] = offset
				continue
			}
			taps, weights = append(taps, tap), append(weights, offset, absent)[:len(weights)+width]
		}
	}
	return taps, weights
}

// packed is filters in the order in which a product reads them: by group, panel, tap and column.
type packed[T micro.Operand] struct {
	arena                         *arena
	room                          room[T]
	tapStep, panelStep, groupStep int
}

func (p packed[T]) group(g int) []T { return p.room.in(p.arena)[g*p.groupStep:] }

// prepare reserves room for n values, and arranges for tasks to fill it: once for constants, and otherwise in every run.
func prepare[T any](c *compiler, constant bool, n, tasks int, fill func(w *worker, to []T, task int)) (*arena, room[T]) {
	home, plan, stages := &c.shared, &c.sharedPlan, &c.program.stages
	if constant {
		home, plan, stages = &c.program.constants, &c.constantPlan, &c.setup
	}
	r := reserve[T](plan, n)
	*stages = append(*stages, &stage{tasks: tasks, exact: c.exact, run: func(w *worker, task int) { fill(w, r.in(home), task) }})
	return home, r
}

// pack arranges for the rows with the given offsets to be packed.
func pack[T micro.Operand, W weight](c *compiler, f filters[W], weights []int) packed[T] {
	panels := ceilDiv(f.columns, micro.Panel)
	p := packed[T]{tapStep: micro.Panel * lanesOf[T](), panelStep: micro.Panel * max(len(weights), lanesOf[T]())}
	p.groupStep = panels * p.panelStep
	all, fill := f.groups*panels, packer[T](c, f, weights, lanesOf[T]())
	perTask := evenly(all, grain/2/p.panelStep)
	p.arena, p.room = prepare(c, f.constant, all*p.panelStep, ceilDiv(all, perTask), func(_ *worker, to []T, task int) {
		for i := task * perTask; i < min(all, (task+1)*perTask); i++ {
			fill(to[i*p.panelStep:], i/panels, i%panels*micro.Panel)
		}
	})
	return p
}

// A panelPacker writes one group's panel that starts at a column. It leaves out the columns beyond the last.
type panelPacker[T micro.Operand] = func(to []T, group, column int)

// packer returns the quickest way to pack rows that take width weights at each tap. Floats are packed at every step
// of training, so they have shortcuts for the two ways in which they lie.
func packer[T micro.Operand, W weight](c *compiler, f filters[W], weights []int, width int) panelPacker[T] {
	var shortcut panelPacker[float32]
	values, _ := any(f.values).([]float32)
	switch {
	case values != nil && slices.Equal(weights, multiples(len(weights), 1)):
		shortcut = func(to []float32, group, column int) {
			c.micro.Transpose(micro.Transpose{
				From: values[group*f.groupStep+column*f.columnStep:], FromStep: f.columnStep,
				To: to, ToStep: micro.Panel, Rows: min(micro.Panel, f.columns-column),
			}, 0, len(weights))
		}
	case values != nil && f.columnStep == 1:
		// A product with the number one copies rows.
		rows := micro.Product[float32, micro.FloatOutput]{
			Rows: weights, Taps: []int{0}, B: slices.Repeat([]float32{1}, micro.Panel), Places: multiples(len(weights), micro.Panel),
		}
		shortcut = func(to []float32, group, column int) {
			p := rows
			p.A, p.Output = values[group*f.groupStep+column:], micro.FloatOutput{Y: to, Floor: linear}
			c.micro.Depthwise(p, 0, min(micro.Panel, f.columns-column))
		}
	}
	if quick, ok := any(shortcut).(panelPacker[T]); ok && shortcut != nil {
		return quick
	}
	return func(to []T, group, column int) {
		values, columns := f.values[group*f.groupStep+column*f.columnStep:], min(micro.Panel, f.columns-column)
		for i, offset := range weights {
			row := to[i/width*width*micro.Panel+i%width:]
			for j := range columns {
				row[j*width] = 0
				if offset != absent {
					row[j*width] = T(values[offset+j*f.columnStep])
				}
			}
		}
	}
}
