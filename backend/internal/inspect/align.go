package inspect

import (
	"slices"

	"pith/backend/internal/model"
	"pith/internal/graph"
)

// pair holds a layer's rows in two models. It is -1 in a model that lacks the layer.
type pair struct{ before, after int }

// align matches the layers of two models, in their order, as a diff of two texts matches lines. Every pass keeps the
// names of the layers that it keeps, so a name counts for more than anything else. Layers whose names only one model has
// are matched by their kinds, ops and shapes, which is all that unrelated or renamed models have in common.
func align(before, after []graph.Layer) []pair {
	var pairs []pair
	likeness := newLikeness(before, after)
	// best[j] is the greatest total for before[i:] and after[j:], and steps holds the first step towards each.
	const (
		dropBefore = iota
		dropAfter
		match
	)
	width := len(after) + 1
	best, below, steps := make([]int, width), make([]int, width), make([]uint8, (len(before)+1)*width)
	for i := len(before) - 1; i >= 0; i-- {
		best, below = below, best
		for j := len(after) - 1; j >= 0; j-- {
			step, total := uint8(dropBefore), below[j]
			if best[j+1] > total {
				step, total = dropAfter, best[j+1]
			}
			if score := likeness(i, j); score > 0 && score+below[j+1] >= total {
				step, total = match, score+below[j+1]
			}
			steps[i*width+j], best[j] = step, total
		}
	}
	for i, j := 0, 0; i < len(before) || j < len(after); {
		switch step := steps[i*width+j]; {
		case step == match:
			pairs, i, j = append(pairs, pair{i, j}), i+1, j+1
		case step == dropAfter || i == len(before):
			pairs, j = append(pairs, pair{-1, j}), j+1
		default:
			pairs, i = append(pairs, pair{i, -1}), i+1
		}
	}
	return pairs
}

// newLikeness returns a function that says how alike two layers are. It is zero if they cannot be the same layer.
func newLikeness(before, after []graph.Layer) func(i, j int) int {
	const byName = 100
	rows := map[string]int{}
	for j, l := range after {
		rows[l.Name] = j
	}
	namesake, taken := slices.Repeat([]int{-1}, len(before)), make([]bool, len(after))
	for i, l := range before {
		if j, found := rows[l.Name]; found && (l.Kind == after[j].Kind || isNormAsConv(&l, &after[j]) || isNormAsConv(&after[j], &l)) {
			namesake[i], taken[j] = j, true
		}
	}
	return func(i, j int) int {
		a, b := &before[i], &after[j]
		switch {
		case namesake[i] == j:
			return byName
		case namesake[i] >= 0 || taken[j] || a.Kind != b.Kind:
			return 0
		case a.Op != b.Op:
			return 1
		case a.Output != b.Output:
			return 2
		}
		return 4
	}
}

// isNormAsConv reports whether a conv is what quantizing makes of a batch norm that it cannot fold.
func isNormAsConv(norm, conv *graph.Layer) bool {
	return norm.Kind == string(model.BatchNorm) && conv.Op == "depthwise 1×1"
}

// connect gives each row of a difference its inputs: those that it has in either model. A layer that only one model has
// would leave two ways between its neighbours, one through it and one past it. Only the first is kept, so a chain stays
// a chain.
func connect(rows []graph.Layer, pairs []pair, before, after []graph.Layer) {
	fromBefore, fromAfter := make([]int, len(before)), make([]int, len(after))
	// passesThrough reports whether the way up from a row to another has only layers that one model lacks.
	passesThrough := func(from, to int) bool {
		for from > to && !rows[from].Change.Shared() && len(rows[from].Inputs) > 0 {
			if from = rows[from].Inputs[0]; from == to {
				return true
			}
		}
		return false
	}
	// ends holds, for each row, the last of the rows that were folded into it.
	ends := make([]int, len(rows))
	for row, p := range pairs {
		var inputs []int
		if ends[row] = row; p.before >= 0 {
			fromBefore[p.before] = row
			for _, input := range before[p.before].Inputs {
				inputs = append(inputs, fromBefore[input])
			}
		}
		if p.after >= 0 {
			fromAfter[p.after] = row
			for _, input := range after[p.after].Inputs {
				inputs = append(inputs, ends[fromAfter[input]])
			}
		}
		for _, input := range inputs {
			if !slices.Contains(rows[row].Inputs, input) && !slices.ContainsFunc(inputs, func(other int) bool { return passesThrough(other, input) }) {
				rows[row].Inputs = append(rows[row].Inputs, input)
			}
		}
		if rows[row].Change == graph.Folded {
			host := inputs[0]
			for rows[host].Change == graph.Folded {
				host = rows[host].Inputs[0]
			}
			ends[host] = row
		}
	}
}
