package notebook

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func shortText() *rapid.Generator[string] {
	return rapid.StringOfN(rapid.SampledFrom([]rune("ab é😀\n")), 0, 14, -1)
}

func applied(t failer, text string, changes ...Splices) string {
	t.Helper()
	for _, c := range changes {
		var err error
		if text, err = c.apply(text); err != nil {
			t.Fatalf("%v: %v", c, err)
		}
	}
	return text
}

func TestBothOrdersOfTwoChangesAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base, one, other := shortText().Draw(t, "base"), shortText().Draw(t, "one"), shortText().Draw(t, "other")
		a, b := diff(base, one), diff(base, other)
		if applied(t, base, a) != one {
			t.Fatalf("%v does not give %q", a, one)
		}
		if first, second := applied(t, base, a, b.after(a, false)), applied(t, base, b, a.after(b, true)); first != second {
			t.Fatalf("one order gives %q, and the other %q", first, second)
		}
	})
}

// longestCommon is the textbook recursion.
func longestCommon(a, b []string) int {
	switch {
	case len(a) == 0 || len(b) == 0:
		return 0
	case a[0] == b[0]:
		return 1 + longestCommon(a[1:], b[1:])
	}
	return max(longestCommon(a[1:], b), longestCommon(a, b[1:]))
}

func TestCompareKeepsAsMuchAsCanBe(t *testing.T) {
	list := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 8)
	rapid.Check(t, func(t *rapid.T) {
		old, now := list.Draw(t, "old"), list.Draw(t, "now")
		var kept, gotOld, gotNow []string
		for _, r := range compare(old, now) {
			kept, gotOld, gotNow = slices.Concat(kept, r.kept), slices.Concat(gotOld, r.kept, r.old), slices.Concat(gotNow, r.kept, r.now)
		}
		if !slices.Equal(gotOld, old) || !slices.Equal(gotNow, now) || len(kept) != longestCommon(old, now) {
			t.Fatalf("got %v", compare(old, now))
		}
	})
}

func TestVeryDifferentListsKeepTheirEnds(t *testing.T) {
	framed := func(word string) []string {
		return strings.Fields("top " + strings.Repeat(word, 2*mostDifferences) + "end")
	}
	runs := compare(framed("a "), framed("b "))
	if len(runs) != 2 || !slices.Equal(runs[0].kept, []string{"top"}) || len(runs[0].now) != 2*mostDifferences || !slices.Equal(runs[1].kept, []string{"end"}) {
		t.Errorf("got %d runs", len(runs))
	}
}
