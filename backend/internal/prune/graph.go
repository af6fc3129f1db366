package prune

import (
	"fmt"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// slot is one channel of one value. Values are numbered as their layers are, and the image comes last.
type slot struct{ value, channel int }

// unit is a set of slots that can only be removed together: a filter's channel, with all that it flows into or is
// added to, up to the layers that mix it with other channels.
type unit struct {
	// slots is in the order of the values, and filters holds those of them that a conv or dense layer gives.
	slots, filters []slot
	// pinned, unless it is empty, says why the unit must stay.
	pinned string
}

// graph says which channels of a model depend on each other.
type graph struct {
	*model.Model
	shapes []model.Shape
	// inputs numbers the values that each layer reads, and readers the layers that read each value.
	inputs, readers [][]int
	// units is in the order of their first slots, and unitAt finds one by value and channel.
	units  []*unit
	unitAt [][]*unit

	// While the graph is built, parent is a union-find forest over all slots. Those of a value start at its first.
	first, parent []int
	pins          []pin
}

type pin struct {
	value  int
	reason string
}

func newGraph(m *model.Model, skip model.Names) (*graph, error) {
	values, err := m.Values()
	if err != nil {
		return nil, err
	}
	image := len(m.Layers)
	g, numbers := &graph{Model: m}, map[string]int{model.InputName: image}
	for i, l := range m.Layers {
		numbers[l.Name], g.inputs = i, append(g.inputs, nil)
		for _, name := range l.Inputs {
			g.inputs[i] = append(g.inputs[i], numbers[name])
		}
		g.addValue(values[l.Name])
	}
	g.addValue(values[model.InputName])

	g.pin("they give the logits", image-1)
	g.pin("they are tied to the image's channels", image)
	for i := range m.Layers {
		l := &m.Layers[i]
		if l.Loss > 0 {
			g.pin("they give the logits", i)
		} else if skip.Has(l) {
			g.pin("skip names them, or a layer that they are tied to", i)
		}
		g.tieLayer(i)
	}
	g.gatherUnits()
	return g, nil
}

func (g *graph) addValue(v *model.Value) {
	g.shapes, g.readers, g.first = append(g.shapes, v.Shape), append(g.readers, v.Readers), append(g.first, len(g.parent))
	for range v.Shape.C {
		g.parent = append(g.parent, len(g.parent))
	}
}

func (g *graph) root(s slot) int {
	i := g.first[s.value] + s.channel
	for g.parent[i] != i {
		g.parent[i] = g.parent[g.parent[i]]
		i = g.parent[i]
	}
	return i
}

func (g *graph) tie(a, b slot) { g.parent[g.root(a)] = g.root(b) }

// tieAll ties each channel of a value to one of another, where they start at an offset.
func (g *graph) tieAll(from, to, offset int) {
	for c := range g.shapes[from].C {
		g.tie(slot{from, c}, slot{to, offset + c})
	}
}

func (g *graph) pin(reason string, value int) { g.pins = append(g.pins, pin{value, reason}) }

// tieLayer ties a layer's output to its inputs.
func (g *graph) tieLayer(i int) {
	l, in := &g.Layers[i], g.inputs[i][0]
	switch l.Kind {
	case model.Conv, model.Dense:
		if g.losesGroups(i) {
			g.tieBlocks(i, func(value, c int) int { return c / (g.shapes[value].C / l.Groups) })
		}
	case model.BatchNorm, model.ReLU, model.Apply, model.Dropout, model.Quantizer, model.Add, model.Arithmetic,
		model.MaxPool, model.AvgPool, model.GlobalPool, model.AdaptivePool:
		for _, in := range g.inputs[i] {
			if g.shapes[in].C == g.shapes[i].C { // or else its one channel is repeated, however many there are
				g.tieAll(in, i, 0)
			}
		}
	case model.Reduce:
		if !strings.Contains(l.Axes, "c") {
			g.tieAll(in, i, 0)
		} else if l.Operator != "sum" { // only to a sum is a missing channel the same as a channel of zeros
			g.pin(fmt.Sprintf("%s takes the %s across their channels", l.Name, l.Operator), in)
		}
	case model.Concat:
		offset := 0
		for _, in := range g.inputs[i] {
			g.tieAll(in, i, offset)
			offset += g.shapes[in].C
		}
	case model.Slice:
		g.tieSlice(i)
	case model.Pad:
		g.tieAll(in, i, l.Padding.Before[0])
		if l.Padding.Mode != "zero" && g.shapes[in].C != g.shapes[i].C {
			g.pin(l.Name+" pads their channels with copies", i)
		}
	case model.Flatten, model.Rearrange:
		if c := g.findCut(i); c.blocks > 1 {
			g.tieBlocks(i, func(value, channel int) int { return c.block(g.shapes[value], channel, value == i) })
		} else {
			g.pinAround(i, l.Name+" mixes their channels with rows and columns")
		}
	default:
		g.pinAround(i, fmt.Sprintf("pruning has no rule for %s, a layer of the kind %s", l.Name, l.Kind))
	}
}

func (g *graph) pinAround(i int, reason string) {
	for _, value := range append(slices.Clone(g.inputs[i]), i) {
		g.pin(reason, value)
	}
}

// losesGroups reports whether a convolution is pruned by whole groups, which suits one with many narrow groups, such
// as a depthwise one. With a few wide groups, each of them loses as many channels as the others.
func (g *graph) losesGroups(i int) bool {
	groups := g.Layers[i].Groups
	return g.Layers[i].Kind == model.Conv && groups > 1 && groups >= g.shapes[g.inputs[i][0]].C/groups
}

// mixes reports whether a layer has filters that can lose any of their inputs.
func (g *graph) mixes(i int) bool { return g.Layers[i].HasFilters() && !g.losesGroups(i) }

// tieBlocks ties the channels of a layer's input and output that lie in the same block.
func (g *graph) tieBlocks(i int, block func(value, channel int) int) {
	last := map[int]slot{}
	for _, value := range []int{g.inputs[i][0], i} {
		for c := range g.shapes[value].C {
			b := block(value, c)
			if before, seen := last[b]; seen {
				g.tie(before, slot{value, c})
			}
			last[b] = slot{value, c}
		}
	}
}

// tieSlice also ties each chosen channel to those that the slice then steps over, so that the step stays the same.
func (g *graph) tieSlice(i int) {
	r, in := g.Layers[i].Ranges[0], g.inputs[i][0]
	stride := max(r.Step, -r.Step)
	for passed := range (r.Count-1)*stride + 1 {
		g.tie(slot{in, r.Start + passed*(r.Step/stride)}, slot{i, passed / stride})
	}
}

// cut is an axis of a Flatten's or Rearrange's permutation that falls into blocks, each of which holds whole channels
// of both the input and the output. For a channel shuffle it is the place within a group.
type cut struct {
	axis, blocks int
	// inSpan and outSpan count the elements from one block to the next.
	inSpan, outSpan int
}

func (c cut) block(shape model.Shape, channel int, output bool) int {
	span := c.inSpan
	if output {
		span = c.outSpan
	}
	return channel * shape.H * shape.W / span % c.blocks
}

// findCut returns the cut with the most blocks, which may be none.
func (g *graph) findCut(i int) (best cut) {
	in, out, p := g.shapes[g.inputs[i][0]], g.shapes[i], g.Layers[i].Permutation
	if len(p.Sides) == 0 {
		p = model.Permutation{Sides: []int{in.Len()}, Order: []int{0}}
	}
	for place, axis := range p.Order {
		side, inStride, outStride := p.Sides[axis], 1, 1
		for _, later := range p.Sides[axis+1:] {
			inStride *= later
		}
		for _, later := range p.Order[place+1:] {
			outStride *= p.Sides[later]
		}
		for blocks := min(side, in.C, out.C); blocks > best.blocks; blocks-- {
			c := cut{axis, blocks, side / blocks * inStride, side / blocks * outStride}
			if side%blocks == 0 && c.inSpan%(in.H*in.W) == 0 && c.outSpan%(out.H*out.W) == 0 {
				best = c
			}
		}
	}
	return best
}

// gatherUnits turns the forest into units, and pins them.
func (g *graph) gatherUnits() {
	byRoot := make([]*unit, len(g.parent))
	for value, shape := range g.shapes {
		units := make([]*unit, shape.C)
		for c := range units {
			s := slot{value, c}
			if byRoot[g.root(s)] == nil {
				byRoot[g.root(s)] = &unit{}
				g.units = append(g.units, byRoot[g.root(s)])
			}
			u := byRoot[g.root(s)]
			units[c], u.slots = u, append(u.slots, s)
			if value < len(g.Layers) && g.Layers[value].HasFilters() {
				u.filters = append(u.filters, s)
			}
		}
		g.unitAt = append(g.unitAt, units)
		if !slices.ContainsFunc(units, func(u *unit) bool { return u != units[0] }) {
			g.pin("a layer would be left with no channel", value)
		}
	}
	for _, p := range slices.Backward(g.pins) { // the first reason wins
		for _, u := range g.unitAt[p.value] {
			u.pinned = p.reason
		}
	}
	g.first, g.parent, g.pins = nil, nil, nil
}

// families sorts units by the values that they pass through, and keeps their order. The channels inside a residual
// block are one family, and those of the stream that the blocks add to are another.
func families(units []*unit) (all [][]*unit) {
	places := map[string]int{}
	for _, u := range units {
		var key []byte
		for _, s := range u.slots {
			key = append(key, byte(s.value), byte(s.value>>8), byte(s.value>>16))
		}
		place, seen := places[string(key)]
		if !seen {
			place, all = len(all), append(all, nil)
			places[string(key)] = place
		}
		all[place] = append(all[place], u)
	}
	return all
}
