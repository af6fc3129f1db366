package notebook

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// Match tells which earlier block each later one is, for when a file has changed and IDs are no help. It returns an
// index into earlier for each of later, or -1. Equal blocks pair off in order, first those that follow equal blocks,
// which tells copies apart. Then those of one kind that share at least half of their words do, the most alike first.
func Match(earlier, later []Block) []int {
	matches := slices.Repeat([]int{-1}, len(later))
	taken := make([]bool, len(earlier))
	type pair struct {
		earlier, later int
		likeness       float64
	}
	take := func(p pair) {
		if matches[p.later] < 0 && !taken[p.earlier] {
			matches[p.later], taken[p.earlier] = p.earlier, true
		}
	}
	equal := func(e, l int) bool {
		if e < 0 || l < 0 {
			return e == l
		}
		return earlier[e].Kind == later[l].Kind && earlier[e].Source == later[l].Source
	}
	for _, anywhere := range []bool{false, true} {
		for l := range later {
			for e := range earlier {
				if equal(e, l) && (anywhere || equal(e-1, l-1)) {
					take(pair{earlier: e, later: l})
				}
			}
		}
	}

	var alike []pair
	for l, b := range later {
		for e, a := range earlier {
			if matches[l] >= 0 || taken[e] || a.Kind != b.Kind {
				continue
			}
			if share := sharedWords(a.Source, b.Source); share >= 0.5 {
				alike = append(alike, pair{e, l, share})
			}
		}
	}
	slices.SortStableFunc(alike, func(a, b pair) int { return cmp.Compare(b.likeness, a.likeness) })
	for _, p := range alike {
		take(p)
	}
	return matches
}

// sharedWords returns the share of two texts' words that both have, from 0 to 1.
func sharedWords(a, b string) float64 {
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	first, second := strings.FieldsFunc(a, separates), strings.FieldsFunc(b, separates)
	unused := map[string]int{}
	for _, word := range first {
		unused[word]++
	}
	shared := 0
	for _, word := range second {
		if unused[word] > 0 {
			unused[word]--
			shared += 2
		}
	}
	return float64(shared) / float64(max(1, len(first)+len(second)))
}
