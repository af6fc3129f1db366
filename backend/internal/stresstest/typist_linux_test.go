package stresstest

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/pagetest"
	"pith/backend/protocol"
)

// letters is how many characters each typist has to themselves.
const letters = 10000

// typist types and erases in a comment, the first cell of the chain, in characters that are all different. They are
// not letters, since a merge keeps words whole.
type typist struct {
	*pagetest.Page
	room    *room
	student int
	random  *rand.Rand
	// first is the first of their characters, of which they have used so many keys.
	first rune
	keys  int
	// text holds their characters as they should stand. versions has what it was when the page last said "Saved", and
	// after each key since.
	text     string
	versions []string
}

func newTypist(r *room, student, number int) *typist {
	return &typist{Page: r.open(student, chainName), room: r, student: student, random: dice(1 + number), first: rune(0xF0000 + number*letters), versions: []string{""}}
}

func (p *typist) owns(r rune) bool { return r >= p.first && r < p.first+letters }

func (p *typist) ownPart(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !p.owns(r) }), "")
}

// look checks that the page has all that was typed in it, once and in order, and notes whether it says "Saved".
func (p *typist) look() {
	if got := p.ownPart(p.Blocks[0].Source); got != p.text || len(p.Blocks) != 2 {
		p.room.Fatalf("%s typed\n%x\nand the page has\n%x\nin %d blocks", nameOf(p.student), []rune(p.text), []rune(got), len(p.Blocks))
	}
	if p.Connected && !p.Pending() && p.State.Save == protocol.Saved {
		p.versions = []string{p.text}
	}
}

// turn listens for a moment, and may then press a key.
func (p *typist) turn() error {
	err := p.Listen(time.Millisecond + upTo(p.random, 8*time.Millisecond))
	if p.look(); p.random.IntN(4) != 0 || p.keys == letters {
		return err
	}
	text := []rune(p.Blocks[0].Source)
	if at := len("# ") + p.random.IntN(len(text)-1); at < len(text) && p.owns(text[at]) && p.random.IntN(3) == 0 {
		text = slices.Delete(text, at, at+1)
	} else {
		text = slices.Insert(text, at, p.first+rune(p.keys))
	}
	p.keys++
	p.text = p.ownPart(string(text))
	p.versions = append(p.versions, p.text)
	p.room.must(p.Set(p.Blocks[0].ID, string(text)))
	return err
}

// checkFile checks what would be left if the tab were closed now: the version that it last called saved, or a later one.
func (p *typist) checkFile() {
	if got := p.ownPart(p.room.read(filepath.Join(p.room.folderOf(p.student), chainName))); !slices.Contains(p.versions, got) {
		p.room.Fatalf("%s was told that this was saved:\n%x\nand the file has\n%x", nameOf(p.student), []rune(p.versions[0]), []rune(got))
	}
}
