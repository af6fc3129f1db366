package search

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"pith/backend/protocol"
)

// What a search can minimise.
const (
	Bytes   = "bytes"
	MACs    = "macs"
	Latency = "latency"
)

// Goals lists them.
var Goals = []string{Bytes, MACs, Latency}

// Budget says which models are acceptable, and which of those is best. A limit that is not set is +Inf.
type Budget struct {
	// MaxDrop and MaxRecallDrop are in points, against the original model.
	MaxDrop, MaxRecallDrop float64
	MaxBytes               float64
	// Minimize is one of Goals.
	Minimize string
}

// Candidate is a recipe, and how its model did on the tuning images.
type Candidate struct {
	Recipe Recipe `json:"recipe"`
	// Top1 is in percent. RecallDrop is that of the class which lost most.
	Top1       float64 `json:"top1"`
	Drop       float64 `json:"drop"`
	RecallDrop float64 `json:"recall_drop"`
	Bytes      int     `json:"bytes"`
	MACs       int64   `json:"macs"`
	// Milliseconds is the latency for one image.
	Milliseconds float64 `json:"latency_ms"`
}

// slack keeps a drop that equals its limit from missing it by a rounding error.
const slack = 1e-9

func (b Budget) accurate(c Candidate) bool {
	return c.Drop <= b.MaxDrop+slack && c.RecallDrop <= b.MaxRecallDrop+slack
}

func (b Budget) small(c Candidate) bool { return float64(c.Bytes) <= b.MaxBytes }

// Meets reports whether a candidate lies within the budget.
func (b Budget) Meets(c Candidate) bool { return b.accurate(c) && b.small(c) }

// Misses says by what a candidate misses the budget, and is empty if it does not.
func (b Budget) Misses(c Candidate) string {
	var ways []string
	if c.Drop > b.MaxDrop+slack {
		ways = append(ways, fmt.Sprintf("loses %.2f points, against max_drop=%g", c.Drop, b.MaxDrop))
	}
	if c.RecallDrop > b.MaxRecallDrop+slack {
		ways = append(ways, fmt.Sprintf("loses %.2f points of one class's recall, against max_recall_drop=%g", c.RecallDrop, b.MaxRecallDrop))
	}
	if !b.small(c) {
		ways = append(ways, fmt.Sprintf("takes %s bytes, against max_bytes=%.0f", protocol.Count(float64(c.Bytes)), b.MaxBytes))
	}
	return strings.Join(ways, ", and ")
}

func (b Budget) cost(c Candidate) float64 {
	return map[string]float64{Bytes: float64(c.Bytes), MACs: float64(c.MACs), Latency: c.Milliseconds}[b.Minimize]
}

// distance adds up how far a candidate is beyond each limit. A point of accuracy counts as much as a doubling of the size.
func (b Budget) distance(c Candidate) float64 {
	if b.Meets(c) {
		return 0
	}
	return max(c.Drop-b.MaxDrop, 0) + max(c.RecallDrop-b.MaxRecallDrop, 0) + max(math.Log2(float64(c.Bytes)/b.MaxBytes), 0)
}

// Best returns the place of the cheapest candidate within the budget, or if there is none, of the nearest miss.
// Ties go to the smaller file, and then to the more accurate model.
func (b Budget) Best(candidates []Candidate) int {
	return slices.Index(candidates, slices.MinFunc(candidates, func(x, y Candidate) int {
		return cmp.Or(cmp.Compare(b.distance(x), b.distance(y)), cmp.Compare(b.cost(x), b.cost(y)), cmp.Compare(x.Bytes, y.Bytes), cmp.Compare(x.Drop, y.Drop))
	}))
}
