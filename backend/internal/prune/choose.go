package prune

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// family is candidates that pass through the same values.
type family struct {
	// members is from the lowest score up, and those before next are gone.
	members []*candidate
	next    int
	// offer is its next step, as it was when last worked out.
	offer offer
}

// offer is a step that could be taken.
type offer struct {
	taken []*candidate
	// price orders the offers, and then rank, the place of the first candidate among all.
	price float64
	rank  int
	// fits says that it would not go past the goal.
	fits bool
}

// chooser removes the cheapest step of any family, again and again, until the goal is met.
type chooser struct {
	*ledger
	Options
	candidates []*candidate
	families   []*family
	// counted lists the layers whose channels a ratio is a share of, and open counts the candidates' channels in each.
	counted []int
	open    []int
	// target is the most MACs that may be left, and now those that are.
	target, now int64
}

// overshoot is how far the MACs may fall below their target and still count as close, as a share of it.
const overshoot = 0.03

func newChooser(g *graph, o Options, scores map[*unit]float64) *chooser {
	h := &chooser{Options: o, open: make([]int, len(g.Layers))}
	var units []*unit
	for _, u := range g.units {
		if _, scored := scores[u]; scored {
			units = append(units, u)
		}
	}
	slices.SortStableFunc(units, func(a, b *unit) int { return cmp.Compare(scores[a], scores[b]) })
	byUnit := map[*unit]*candidate{}
	for rank, u := range units {
		c := &candidate{unit: u, score: scores[u], rank: rank}
		h.candidates, byUnit[u] = append(h.candidates, c), c
		for _, s := range u.filters {
			h.open[s.value]++
		}
	}
	for _, members := range families(units) {
		f := &family{}
		for _, u := range members {
			byUnit[u].family, f.members = f, append(f.members, byUnit[u])
		}
		h.families = append(h.families, f)
	}
	for i, l := range g.Layers {
		if h.open[i] > 0 && (o.Only == l.Name || o.Only == "" && o.method.covers(&l)) {
			h.counted = append(h.counted, i)
		}
	}
	h.ledger = newLedger(g, h.candidates, o.RoundTo)
	h.now = h.macs()
	h.target = int64(shareOf(o.KeepMACs, int(h.now)))
	return h
}

// shareOf rounds down, but not for the error of a decimal such as 0.29, of which 100 make 28.999999999999996.
func shareOf(share float64, n int) int { return int(share * float64(n) * (1 + 1e-14)) }

// channels returns how many channels of the counted layers are gone, and how many were open to removal.
func (h *chooser) channels() (gone, open int) {
	for _, i := range h.counted {
		gone, open = gone+h.values[i].size-h.values[i].left, open+h.open[i]
	}
	return gone, open
}

// withinGoal reports whether what has been taken is no more than was asked for.
func (h *chooser) withinGoal(macs int64) bool {
	switch {
	case h.KeepMACs > 0:
		return float64(macs) >= float64(h.target)*(1-overshoot)
	case h.Scope == Layer:
		return !slices.ContainsFunc(h.counted, func(i int) bool { return h.values[i].size-h.values[i].left > shareOf(h.Ratio, h.open[i]) })
	}
	gone, open := h.channels()
	return gone <= shareOf(h.Ratio, open)
}

// quote works out a family's next step. The offer is empty if there is none, or if it would save no work that counts.
func (h *chooser) quote(f *family) offer {
	for f.next < len(f.members) && f.members[f.next].gone {
		f.next++
	}
	if f.next == len(f.members) {
		return offer{}
	}
	o := offer{taken: h.step(f.members[f.next]), rank: f.members[f.next].rank}
	defer putBack(o.taken...)
	macs := h.macs()
	if o.fits = h.withinGoal(macs); o.taken == nil || h.KeepMACs > 0 && macs == h.now {
		return offer{}
	}
	var sum float64
	var own, filters int
	for _, c := range o.taken {
		if sum, filters = sum+c.score, filters+len(c.filters); c.family == f {
			own++
		}
	}
	switch {
	case h.Scope == Layer: // the families shrink evenly
		o.price = (float64(f.next) + float64(own)/2) / float64(len(f.members))
	case !h.method.additive:
		o.price = sum / float64(len(o.taken))
	case h.KeepMACs > 0:
		o.price = sum / float64(h.now-macs)
	default:
		o.price = sum / float64(filters)
	}
	return o
}

func cheaper(a, b *family) int {
	return cmp.Or(cmp.Compare(a.offer.price, b.offer.price), cmp.Compare(a.offer.rank, b.offer.rank))
}

func (h *chooser) metMACs() bool { return h.KeepMACs > 0 && h.now <= h.target }

// plan is a list of steps.
type plan [][]*candidate

func (h *chooser) apply(p plan) {
	for _, c := range slices.Concat(p...) {
		c.take()
	}
	h.now = h.macs()
}

func (h *chooser) undo(p plan) {
	putBack(slices.Concat(p...)...)
	for _, f := range h.families {
		f.next = 0
	}
	h.now = h.macs()
}

// bid takes the cheapest step until the goal is met or none is left. If it is strict, no step may go past the goal.
func (h *chooser) bid(ctx context.Context, strict bool) (p plan) {
	// A step hardly ever makes another family's cheaper, so only the offer that looks best is worked out again.
	bidding := slices.Clone(h.families)
	for _, f := range bidding {
		f.offer.price = math.Inf(-1)
	}
	for len(bidding) > 0 && !h.metMACs() && ctx.Err() == nil {
		f := slices.MinFunc(bidding, cheaper)
		if f.offer = h.quote(f); f.offer.taken == nil || strict && !f.offer.fits {
			bidding = slices.DeleteFunc(bidding, func(other *family) bool { return other == f })
		} else if slices.MinFunc(bidding, cheaper) == f {
			p = append(p, f.offer.taken)
			h.apply(p[len(p)-1:])
		}
	}
	return p
}

// relent undoes the steps that a large last one has made needless, the dearest first, and returns the rest.
func (h *chooser) relent(p plan) (rest plan) {
	for _, step := range slices.Backward(p) {
		if h.undo(plan{step}); !h.metMACs() || h.excess() != nil {
			h.apply(plan{step})
			rest = append(rest, step)
		}
	}
	return rest
}

// narrowing adds up how many times each layer has been halved.
func (h *chooser) narrowing() (sum float64) {
	for _, i := range h.counted {
		sum += math.Log2(float64(h.values[i].size) / float64(h.values[i].left))
	}
	return sum
}

// choose takes the candidates to remove. If a target of MACs is out of reach, that is all that can go.
func (h *chooser) choose(ctx context.Context) {
	cheapest := h.bid(ctx, h.KeepMACs == 0)
	if !h.metMACs() || h.withinGoal(h.now) {
		return
	}
	if cheapest = h.relent(cheapest); h.withinGoal(h.now) {
		return
	}
	// Smaller steps may land closer. They are not worth it if they gut the cheap layers to spare a costly one.
	limit := 2 * h.narrowing()
	h.undo(cheapest)
	if closest := h.bid(ctx, true); !h.metMACs() || h.narrowing() > limit {
		h.undo(closest)
		h.apply(cheapest)
	}
}

// gone returns the units that have been taken.
func (h *chooser) gone() map[*unit]bool {
	gone := map[*unit]bool{}
	for _, c := range h.candidates {
		gone[c.unit] = c.gone
	}
	return gone
}
