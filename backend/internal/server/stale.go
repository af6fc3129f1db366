package server

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"pith/backend/internal/lang"
	"pith/backend/protocol"
)

// fingerprint is a hash of what decides a cell's result: its source, its parameters, and the fingerprints of the cells
// whose names it uses. A cell is stale when the fingerprint it would run with now is not the one it ran with. So
// undoing an edit makes it current again, and moving or deleting a cell needs no rule of its own.
type fingerprint [sha256.Size]byte

// names holds what a source defines and uses.
type names struct {
	source        string
	defines, uses []string
}

// namesOf remembers its last answer, since it is asked at every update.
func (c *cell) namesOf(source string) names {
	if c.names.source != source {
		c.names.source = source
		c.names.defines, c.names.uses = lang.Names(source)
	}
	return c.names
}

// scope gives for each name the fingerprint of the nearest cell above that defines it.
type scope map[string]fingerprint

func (s scope) define(n names, f fingerprint) {
	for _, name := range n.defines {
		s[name] = f
	}
}

// fingerprint returns that of a cell whose parameters are among outputs, and have the values that value gives.
func (s scope) fingerprint(n names, outputs []protocol.Output, value func(*protocol.Param) string) fingerprint {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", n.source)
	for _, name := range n.uses {
		fmt.Fprintf(hash, "%x", s[name])
	}
	for _, output := range outputs {
		if p := output.Param; p != nil {
			fmt.Fprintf(hash, "%q", canonical(p.Type, value(p)))
		}
	}
	return fingerprint(hash.Sum(nil))
}

// canonical gives the spellings of one value, such as 0.10 and 1e-1, the same text.
func canonical(kind, value string) string {
	if number, err := strconv.ParseFloat(value, 64); err == nil && (kind == "int" || kind == "float") {
		return fmt.Sprint(number)
	}
	if truth, err := strconv.ParseBool(value); err == nil && kind == "bool" {
		return fmt.Sprint(truth)
	}
	return value
}

// stale returns the IDs of the cells whose outputs are out of date.
func (s *session) stale() map[string]bool {
	chosen := func(p *protocol.Param) string {
		if value, ok := s.params[p.Name]; ok {
			return value
		}
		return p.Default
	}
	stale, above := map[string]bool{}, scope{}
	for _, block := range s.notebook.Cells() {
		c := s.cell(block.ID)
		var outputs []protocol.Output
		if c.last != nil {
			outputs = c.last.Outputs
		}
		n := c.namesOf(block.Source)
		now := above.fingerprint(n, outputs, chosen)
		above.define(n, now)
		stale[block.ID] = c.last != nil && c.last.inputs != now
	}
	return stale
}
