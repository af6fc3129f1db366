package graph

import "slices"

// mostLanes bounds the width of the drawing. Tracks beyond share the last lane.
const mostLanes = 24

// edge runs from one row to a later one, along a track.
type edge struct {
	from, to int
	track    *track
}

// track is a straight stretch of a lane, which carries nodes and edges.
type track struct {
	// It is taken from top to bottom, which count half rows, so that one track may end just above a node and the next
	// start just below it.
	top, bottom int
	// waiting holds the rows that have yet to read what it carries.
	waiting []int
	// trunk says that it leads to several rows.
	trunk bool
	lane  int
}

// route gives each node and edge a lane. Lane 0 is the one beside the names.
//
// The tracks are kept in one order, from the inside out. A node's first reader continues on the node's own track, and
// each other branch gets a new one just outside it, and so inside the shortcuts that go around them all. Each track
// then takes the innermost lane that keeps this order, which is why nested branches never cross.
func (g *Graph) route() {
	var order []*track
	own, arriving := make([]*track, len(g.nodes)), make([][]*track, len(g.nodes))
	for row := range g.nodes {
		// The node continues the innermost track that ends at it. If its inputs all go on, it starts one inside them.
		at, innermost := len(order), len(order)
		for _, t := range arriving[row] {
			i := slices.Index(order, t)
			if t.waiting, innermost = t.waiting[1:], min(innermost, i); len(t.waiting) == 0 {
				at = min(at, i)
			}
		}
		if at == len(order) {
			at, order = innermost, slices.Insert(order, innermost, &track{top: 2 * row})
		}
		own[row] = order[at]
		own[row].bottom = 2 * row

		for i, readers := range g.branches(row) {
			t, isNew := own[row], true
			if trunk := trunkTo(readers, arriving); trunk != nil {
				t, isNew = trunk, false
			} else if i > 0 || len(readers) > 1 {
				t, at = &track{top: 2*row + 1, trunk: len(readers) > 1}, at+1
				order = slices.Insert(order, at, t)
			}
			t.waiting, t.bottom = readers, 2*readers[len(readers)-1]-1
			for _, reader := range readers {
				if g.edges = append(g.edges, edge{row, reader, t}); isNew {
					arriving[reader] = append(arriving[reader], t)
				}
			}
		}
	}

	taken := make([]int, 2*len(g.nodes))
	for _, t := range order {
		stretch := taken[t.top : t.bottom+1]
		t.lane = min(slices.Max(stretch), mostLanes-1)
		for i := range stretch {
			stretch[i] = t.lane + 1
		}
		g.lanes = max(g.lanes, t.lane+1)
	}
	for row, t := range own {
		g.nodes[row].lane = t.lane
	}
}

// branches groups a node's readers by the tracks that lead to them, in the order in which those end. A reader that has
// no other input starts a branch, which is a track of its own. The rest, such as adds and concatenations, share one.
func (g *Graph) branches(row int) (groups [][]int) {
	var joins []int
	for _, reader := range g.nodes[row].readers {
		if len(g.nodes[reader].inputs) == 1 {
			groups = append(groups, []int{reader})
		} else {
			joins = append(joins, reader)
		}
	}
	if joins != nil {
		groups = append(groups, joins)
	}
	slices.SortFunc(groups, func(a, b []int) int { return a[len(a)-1] - b[len(b)-1] })
	return groups
}

// trunkTo returns a track that already leads to exactly those several readers, or nil. In a dense block, where every
// layer feeds all the later ones, that makes one trunk of what would be dozens of lanes.
func trunkTo(readers []int, arriving [][]*track) *track {
	for _, t := range arriving[readers[0]] {
		if len(readers) > 1 && slices.Equal(t.waiting, readers) {
			return t
		}
	}
	return nil
}
