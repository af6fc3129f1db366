package notebook

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// diff returns the change that turns one text into another. It finds a single insertion or deletion exactly. Elsewhere
// it keeps whole words, because the letters that two different words share are chance.
func diff(before, after string) Splices {
	outer := narrow(before, 0, len(before), after)
	if outer.From == outer.To && outer.Text == "" {
		return nil
	} else if outer.From == outer.To || outer.Text == "" {
		return Splices{outer}
	}
	old, now := words(before[outer.From:outer.To]), words(outer.Text)
	var all Splices
	at := outer.From
	for _, r := range compare(old, now) {
		from := at + len(strings.Join(r.kept, ""))
		at = from + len(strings.Join(r.old, ""))
		if len(r.old)+len(r.now) > 0 {
			all = append(all, narrow(before, from, at, strings.Join(r.now, "")))
		}
	}
	return all
}

// narrow returns the smallest splice that replaces text[from:to] with another text.
func narrow(text string, from, to int, with string) Splice {
	for from < to {
		_, size := utf8.DecodeRuneInString(text[from:to])
		if !strings.HasPrefix(with, text[from:from+size]) {
			break
		}
		from, with = from+size, with[size:]
	}
	for from < to {
		_, size := utf8.DecodeLastRuneInString(text[from:to])
		if !strings.HasSuffix(with, text[to-size:to]) {
			break
		}
		to, with = to-size, with[:len(with)-size]
	}
	return Splice{from, to, strings.Clone(with)}
}

// words cuts a text into its words and its other characters.
func words(text string) (all []string) {
	for text != "" {
		end := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if end < 0 {
			end = len(text)
		} else if end == 0 {
			_, end = utf8.DecodeRuneInString(text)
		}
		all, text = append(all, text[:end]), text[end:]
	}
	return all
}

// run is a stretch of two lists: items that both have, and then those that the old one has in place of the new one's.
type run struct{ kept, old, now []string }

// mostDifferences bounds the work of compare, which grows with its square. mostRetraced bounds the equal items that it
// passes more than once, which in lists that repeat themselves are nearly all, on every path.
const mostDifferences, mostRetraced = 1000, 1 << 22

// compare cuts two lists into runs that keep as many items as can be, by Myers's algorithm. Of lists that are very
// different it keeps only the common start and end.
func compare(old, now []string) []run {
	// A path is a way to turn the start of one list into the start of the other.
	type path struct {
		old, now int // the items that it has used up
		kept     int // how many of the last of those are common
		before   *path
	}
	steps := len(old) + mostRetraced
	extend := func(before *path, i, j int) *path {
		p := &path{old: i, now: j, before: before}
		for ; steps > 0 && p.old < len(old) && p.now < len(now) && old[p.old] == now[p.now]; steps-- {
			p.old, p.now, p.kept = p.old+1, p.now+1, p.kept+1
		}
		return p
	}
	// furthest[k] is the longest path with k deletions, among those with as many differences as there have been rounds.
	start := extend(nil, 0, 0)
	furthest := []*path{start}
	done := func(p *path) bool { return p.old >= len(old) && p.now >= len(now) }
	for steps > 0 && len(furthest) <= mostDifferences && !slices.ContainsFunc(furthest, done) {
		next := make([]*path, len(furthest)+1)
		for k := range next {
			if k == 0 || k < len(furthest) && furthest[k].old > furthest[k-1].old {
				next[k] = extend(furthest[k], furthest[k].old, furthest[k].now+1)
			} else {
				next[k] = extend(furthest[k-1], furthest[k-1].old+1, furthest[k-1].now)
			}
		}
		furthest = next
	}
	end := &path{old: len(old), now: len(now), before: start}
	if i := slices.IndexFunc(furthest, done); i >= 0 {
		end = furthest[i]
	} else {
		for end.kept < min(len(old), len(now))-start.kept && old[len(old)-1-end.kept] == now[len(now)-1-end.kept] {
			end.kept++
		}
	}

	var runs []run
	i, j := len(old), len(now) // where the run in hand ends
	for p := end; p != nil; p = p.before {
		if p.kept > 0 || p.before == nil {
			runs = append(runs, run{old[p.old-p.kept : p.old], old[p.old:i], now[p.now:j]})
			i, j = p.old-p.kept, p.now-p.kept
		}
	}
	slices.Reverse(runs)
	return runs
}
