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
	// macs is what would be left after it, and fits says whether the goal allows that.
	macs int64
	fits bool
}

// chooser removes the cheapest step of any family, again and again, until the goal is met.
type chooser struct {
	*ledger
	Options
	candidates []*candidate
	families   []*family
	ranks      map[*candidate]int
	// counted lists the layers whose channels a ratio is a share of, and open counts the candidates' channels in each.
	counted []int
	open    []int
	// target is the most MACs that may be left, and now those that are.
	target, now int64
}

// overshoot is how far below its target a step may bring the MACs while a smaller step is to be had, as a share of it.
const overshoot = 0.02

func newChooser(g *graph, o Options, scores map[*unit]float64) *chooser {
	h := &chooser{Options: o, ranks: map[*candidate]int{}, open: make([]int, len(g.Layers))}
	var units []*unit
	for _, u := range g.units {
		if _, scored := scores[u]; scored {
			units = append(units, u)
		}
	}
	slices.SortStableFunc(units, func(a, b *unit) int { return cmp.Compare(scores[a], scores[b]) })
	byUnit := map[*unit]*candidate{}
	for rank, u := range units {
		c := &candidate{unit: u, score: scores[u]}
		h.candidates, h.ranks[c], byUnit[u] = append(h.candidates, c), rank, c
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

// quote works out a family's next step. It has taken nothing if there is none, or if it would save no work that counts.
func (h *chooser) quote(f *family) offer {
	for f.next < len(f.members) && f.members[f.next].gone {
		f.next++
	}
	if f.next == len(f.members) {
		return offer{}
	}
	o := offer{taken: h.step(f.members[f.next]), rank: h.ranks[f.members[f.next]], macs: h.macs()}
	defer putBack(o.taken...)
	if o.fits = h.withinGoal(o.macs); o.taken == nil || h.KeepMACs > 0 && o.macs == h.now {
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
		o.price = sum / float64(h.now-o.macs)
	default:
		o.price = sum / float64(filters)
	}
	return o
}

func cheaper(a, b *family) int {
	return cmp.Or(cmp.Compare(a.offer.price, b.offer.price), cmp.Compare(a.offer.rank, b.offer.rank))
}

func (h *chooser) accept(o offer) {
	for _, c := range o.taken {
		c.take()
	}
	h.now = o.macs
}

func (h *chooser) metMACs() bool { return h.KeepMACs > 0 && h.now <= h.target }

// choose returns the units to remove.
func (h *chooser) choose(ctx context.Context) (map[*unit]bool, error) {
	// A step hardly ever makes another family's cheaper, so only the offer that looks best is worked out again.
	bidding := slices.Clone(h.families)
	for _, f := range bidding {
		f.offer.price = math.Inf(-1)
	}
	for len(bidding) > 0 && !h.metMACs() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		f := slices.MinFunc(bidding, cheaper)
		if f.offer = h.quote(f); !f.offer.fits {
			bidding = slices.DeleteFunc(bidding, func(other *family) bool { return other == f })
		} else if slices.MinFunc(bidding, cheaper) == f {
			h.accept(f.offer)
		}
	}
	// Any step that is left goes too far, so the smallest is the last.
	for h.KeepMACs > 0 && !h.metMACs() {
		var last offer
		for _, f := range h.families {
			if o := h.quote(f); o.macs > last.macs {
				last = o
			}
		}
		if last.taken == nil {
			break
		}
		h.accept(last)
	}
	gone := map[*unit]bool{}
	for _, c := range h.candidates {
		gone[c.unit] = c.gone
	}
	return gone, nil
}
