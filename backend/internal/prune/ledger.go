package prune

import (
	"slices"

	"pith/backend/internal/model"
)

// tally counts what is left of some channels: those of a value, or of one group of a convolution's input or output.
type tally struct {
	size, left int
	// units holds the candidates that have a slot there, from the lowest score up.
	units []*candidate
}

// candidate is a unit that may be removed.
type candidate struct {
	*unit
	score float64
	// rank is its place among all candidates, from the lowest score up.
	rank   int
	family *family
	// tallies has one for each channel that goes with it.
	tallies []*tally
	gone    bool
}

// ledger follows a model's channel counts while candidates are taken from it, and knows which counts are allowed.
type ledger struct {
	*graph
	roundTo int
	// values has a tally for each value.
	values []*tally
	// rounded holds those that must be whole or a multiple of roundTo, and each list of balanced some that must be equal.
	rounded  []*tally
	balanced [][]*tally
	// work has the MACs of each layer before pruning.
	work []model.Cost
}

// newLedger takes candidates from the lowest score up.
func newLedger(g *graph, candidates []*candidate, roundTo int) *ledger {
	b, byUnit := &ledger{graph: g, roundTo: roundTo}, map[*unit]int{}
	for i, c := range candidates {
		byUnit[c.unit] = i
	}
	newTally := func(units []*unit) *tally {
		t, ranks := &tally{size: len(units), left: len(units)}, []int{}
		for _, u := range units {
			if rank, ok := byUnit[u]; ok {
				ranks, candidates[rank].tallies = append(ranks, rank), append(candidates[rank].tallies, t)
			}
		}
		slices.Sort(ranks)
		for _, rank := range slices.Compact(ranks) {
			t.units = append(t.units, candidates[rank])
		}
		return t
	}
	for _, units := range g.unitAt {
		b.values = append(b.values, newTally(units))
	}
	for i, l := range g.Layers {
		if !g.mixes(i) {
			continue
		}
		if roundTo > 1 {
			b.rounded = append(b.rounded, b.values[i])
		}
		if l.Groups > 1 {
			for _, units := range [][]*unit{g.unitAt[g.inputs[i][0]], g.unitAt[i]} {
				var groups []*tally
				for group := range slices.Chunk(units, len(units)/l.Groups) {
					groups = append(groups, newTally(group))
				}
				b.balanced = append(b.balanced, groups)
			}
		}
	}
	b.work, _ = g.Costs()
	return b
}

// macs returns the work that is left.
func (b *ledger) macs() (total int64) {
	for i, cost := range b.work {
		if cost.MACs == 0 {
			continue
		}
		in, out := b.values[b.inputs[i][0]], b.values[i]
		macs := cost.MACs * int64(out.left) / int64(out.size)
		if b.mixes(i) {
			macs = macs * int64(in.left) / int64(in.size)
		}
		total += macs
	}
	return total
}

// take removes a candidate, unless it is gone or would leave a tally empty.
func (c *candidate) take() bool {
	if c.gone {
		return false
	}
	c.gone = true
	for _, t := range c.tallies {
		t.left--
	}
	if slices.ContainsFunc(c.tallies, func(t *tally) bool { return t.left == 0 }) {
		putBack(c)
	}
	return c.gone
}

func putBack(candidates ...*candidate) {
	for _, c := range candidates {
		c.gone = false
		for _, t := range c.tallies {
			t.left++
		}
	}
}

// excess returns a tally that has to lose another channel, or nil if all counts are allowed.
func (b *ledger) excess() *tally {
	for _, groups := range b.balanced {
		for _, t := range groups[1:] {
			if t.left > groups[0].left {
				return t
			} else if t.left < groups[0].left {
				return groups[0]
			}
		}
	}
	for _, t := range b.rounded {
		if t.left < t.size && t.left%b.roundTo != 0 {
			return t
		}
	}
	return nil
}

// step takes a candidate, and then the lowest ones that bring every count back to an allowed one. They come from its
// own family if possible, since those unsettle no further layers. If there is no such step, it takes nothing.
func (b *ledger) step(first *candidate) (taken []*candidate) {
	if !first.take() {
		return nil
	}
	taken = append(taken, first)
	for t := b.excess(); t != nil; t = b.excess() {
		i := slices.IndexFunc(t.units, func(c *candidate) bool { return c.family == first.family && c.take() })
		if i < 0 {
			i = slices.IndexFunc(t.units, (*candidate).take)
		}
		if i < 0 {
			putBack(taken...)
			return nil
		}
		taken = append(taken, t.units[i])
	}
	return taken
}
