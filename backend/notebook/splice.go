package notebook

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// Splice replaces the bytes of a text from From up to To with Text.
type Splice struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	Text string `json:"text,omitempty"`
}

// Splices is one change to a text. Its parts are in order and apart, and all count in the text before the change.
type Splices []Splice

var errMisfit = errors.New("the change was made for another text")

// apply returns the text after the change.
func (all Splices) apply(text string) (string, error) {
	if len(all) == 0 {
		return text, nil
	}
	between := func(at int) bool { return at == len(text) || utf8.RuneStart(text[at]) }
	var changed strings.Builder
	done := 0
	for _, s := range all {
		if s.From < done || s.To < s.From || s.To > len(text) || !between(s.From) || !between(s.To) || clean(s.Text) != s.Text {
			return "", errMisfit
		}
		changed.WriteString(text[done:s.From])
		changed.WriteString(s.Text)
		done = s.To
	}
	return changed.String() + text[done:], nil
}

// adds reports whether the change inserts anything.
func (all Splices) adds() bool {
	return slices.ContainsFunc(all, func(s Splice) bool { return s.Text != "" })
}

// after returns the change as it must be made once another has been made to the same text. It deletes only what the
// other left of what it meant to delete, and never what the other inserted. Where both insert at one place, first says
// whether this one's text goes first.
func (all Splices) after(other Splices, first bool) Splices {
	// Between two neighbouring places of the old text, each change either deletes everything or nothing.
	var places []int
	for _, s := range slices.Concat(all, other) {
		places = append(places, s.From, s.To)
	}
	slices.SortFunc(places, cmp.Compare)
	places = slices.Compact(places)

	var moved Splices
	at := 0 // in the text that the other leaves
	var lastText strings.Builder
	put := func(deleted int, text string) {
		if last := len(moved) - 1; last >= 0 && moved[last].To == at {
			lastText.WriteString(text)
			moved[last].To, moved[last].Text = at+deleted, lastText.String()
		} else if deleted > 0 || text != "" {
			lastText.Reset()
			lastText.WriteString(text)
			moved = append(moved, Splice{at, at + deleted, text})
		}
		at += deleted
	}
	mine, theirs := reader{rest: all}, reader{rest: other}
	previous := 0
	for _, place := range places {
		switch {
		case theirs.deletesUpTo >= place:
		case mine.deletesUpTo >= place:
			put(place-previous, "")
		default:
			at += place - previous
		}
		myText, theirText := mine.reach(place), theirs.reach(place)
		if first {
			put(0, myText)
		}
		if at += len(theirText); !first {
			put(0, myText)
		}
		previous = place
	}
	return moved
}

// reader goes through a change from the start of its text.
type reader struct {
	rest        Splices
	deletesUpTo int
}

// reach moves on to a place, and returns what is inserted there.
func (r *reader) reach(place int) (text string) {
	var texts []string
	for ; len(r.rest) > 0 && r.rest[0].From == place; r.rest = r.rest[1:] {
		texts, r.deletesUpTo = append(texts, r.rest[0].Text), r.rest[0].To
	}
	return strings.Join(texts, "")
}
