package protocol

import (
	"slices"
	"strings"
	"testing"
)

func TestNotesFitAHeader(t *testing.T) {
	notes := []string{"Vögel/a&b=c; +.png\nis left out", "second", strings.Repeat("é", 1000), "last"}
	header := EncodeNotes(notes)
	if got, want := DecodeNotes(header), []string{notes[0], notes[1], "2 of the notes are not shown; pith export prints them all"}; !slices.Equal(got, want) {
		t.Errorf("%s reads as %q", header, got)
	}
	if got := DecodeNotes(EncodeNotes(nil)); got != nil {
		t.Errorf("no notes read as %q", got)
	}
}
