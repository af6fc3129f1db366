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
	for _, anywhere := range []bool{false, true} {
		waiting := map[[2]Block][]int{}
		for e := range earlier {
			if key := content(earlier, e, anywhere); !taken[e] {
				waiting[key] = append(waiting[key], e)
			}
		}
		for l := range later {
			if key := content(later, l, anywhere); matches[l] < 0 && len(waiting[key]) > 0 {
				take(pair{earlier: waiting[key][0], later: l})
				waiting[key] = waiting[key][1:]
			}
		}
	}

	var old, now []int
	bytes := 1
	for e, b := range earlier {
		if !taken[e] {
			old, bytes = append(old, e), bytes+len(b.Source)+pairCost
		}
	}
	for l, b := range later {
		if matches[l] < 0 {
			now, bytes = append(now, l), bytes+len(b.Source)+pairCost
		}
	}
	var alike []pair
	reach := mostCompared / bytes
	for i, l := range now {
		for _, e := range old[min(max(i-reach, 0), len(old)):min(i+reach+1, len(old))] {
			if earlier[e].Kind != later[l].Kind {
				continue
			}
			if share := sharedWords(earlier[e].Source, later[l].Source); share >= 0.5 {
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

// mostCompared bounds the bytes that are searched for shared words, of which a block counts as pairCost more than it has.
// Where thousands of blocks have changed, each is compared only with those near its place.
const mostCompared, pairCost = 8 << 20, 32

// content returns a block without its ID, and unless it may be anywhere, the one above it too.
func content(blocks []Block, i int, anywhere bool) (key [2]Block) {
	key[0] = Block{Kind: blocks[i].Kind, Source: blocks[i].Source}
	if !anywhere && i > 0 {
		key[1] = Block{Kind: blocks[i-1].Kind, Source: blocks[i-1].Source}
	}
	return key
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
