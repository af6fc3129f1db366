package server

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	"pith/backend/internal/lang"
	"pith/backend/protocol"
	"pith/internal/limit"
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

// problemIn remembers its last answer too. A long cell's faults wait for its run, since a check at every keystroke would
// hold the notebook up. One past the limit is refused unread.
func (c *cell) problemIn(source string) protocol.Problem {
	if c.checked != source {
		c.checked, c.problem = source, protocol.Problem{}
		if len(source) > limit.AdvisedBytes && len(source) <= limit.CodeBytes {
			return c.problem
		}
		if fault := lang.Check(source); fault != nil {
			c.problem = protocol.Problem{Text: fault.Message, Line: fault.Line, Column: fault.Column}
		}
	}
	return c.problem
}

// scope gives for each name the fingerprint of the nearest cell above that defines it.
type scope map[string]fingerprint

func (s scope) define(n names, f fingerprint) {
	for _, name := range n.defines {
		s[name] = f
	}
}

// inputs is what a fingerprint is a hash of.
type inputs struct {
	source string
	used   []fingerprint
	params []string
}

// inputs returns those of a cell whose parameters are among outputs, and have the values that value gives.
func (s scope) inputs(n names, outputs []protocol.Output, value func(*protocol.Param) string) inputs {
	in := inputs{source: n.source, used: make([]fingerprint, len(n.uses))}
	for i, name := range n.uses {
		in.used[i] = s[name]
	}
	for i := range outputs {
		if p := outputs[i].Param; p != nil {
			in.params = append(in.params, canonical(p.Type, value(p)))
		}
	}
	return in
}

func (in inputs) fingerprint() fingerprint {
	return sha256.Sum256(fmt.Appendf(nil, "%q%x%q", in.source, in.used, in.params))
}

// prospect is the fingerprint that a cell would run with. It is kept with its inputs, so that a keystroke hashes only
// the cells that it bears on.
type prospect struct {
	inputs
	hash fingerprint
}

func (p *prospect) of(in inputs) fingerprint {
	if p.hash == (fingerprint{}) || p.source != in.source || !slices.Equal(p.used, in.used) || !slices.Equal(p.params, in.params) {
		*p = prospect{in, in.fingerprint()}
	}
	return p.hash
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
		now := c.now.of(above.inputs(n, outputs, chosen))
		above.define(n, now)
		stale[block.ID] = c.last != nil && c.last.inputs != now
	}
	return stale
}

// staleAndNeeded returns in order the stale cells, and the cells whose names those use and whose last run, if they
// had one, did not succeed.
func (s *session) staleAndNeeded() (ids []string) {
	stale, wanted := s.stale(), map[string]bool{}
	for _, block := range slices.Backward(s.notebook.Cells()) {
		c := s.cell(block.ID)
		n, needed := c.namesOf(block.Source), false
		for _, name := range n.defines {
			needed = needed || wanted[name]
			delete(wanted, name)
		}
		if block.ID != s.current && (stale[block.ID] || needed && (c.last == nil || c.last.Failed)) {
			ids = append(ids, block.ID)
			for _, name := range n.uses {
				wanted[name] = true
			}
		}
	}
	slices.Reverse(ids)
	return ids
}
