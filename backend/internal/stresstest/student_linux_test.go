package stresstest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/pagetest"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

// student works through a lab in a goroutine of their own.
type student struct {
	*pagetest.Page
	link   *url.URL
	random *rand.Rand
	// key is the mean time between two keys.
	key time.Duration
	// answered has the blocks as they will leave them.
	answered []notebook.Block
	// mischief is what they do first in each round, if anything.
	mischief func(*student) error
}

// ownCall is a cell whose training nobody else asks for.
func ownCall(student int) string {
	return fmt.Sprintf("mine = train(base, data.sample(train=1000, val=200), seed=%d)\nprint(evaluate(mine, data).loss)", student+1)
}

// fillIn types, key by key, what a block lacks of a text, in place of what it has there.
func (s *student) fillIn(id, want string) error {
	block, _ := s.Find(id)
	have, typed, from, kept := []rune(block.Source), []rune(want), 0, 0
	for from < min(len(have), len(typed)) && have[from] == typed[from] {
		from++
	}
	for kept < min(len(have), len(typed))-from && have[len(have)-1-kept] == typed[len(typed)-1-kept] {
		kept++
	}
	for end := from; end <= len(typed)-kept && block.Source != want; end++ {
		if err := errors.Join(s.Set(id, string(typed[:end])+string(typed[len(typed)-kept:])), s.Listen(upTo(s.random, 2*s.key))); err != nil {
			return err
		}
	}
	return nil
}

// add makes a cell at the end.
func (s *student) add(source string) (id string, err error) {
	id = protocol.NewID()
	return id, s.Do(notebook.Edit{Op: notebook.Insert, ID: id, Kind: notebook.Cell, Source: source, After: s.Blocks[len(s.Blocks)-1].ID})
}

// round opens the lab, and goes down it with a new worker. Each cell is run as soon as it is answered, and the next is
// typed meanwhile. One that has its answer from an earlier round may have its last line typed again.
func (s *student) round(lab string) error {
	if err := s.Open(s.link, lab); err != nil {
		return err
	}
	s.Send(protocol.Command{Action: protocol.ActionRestart})
	if s.mischief != nil {
		if err := s.mischief(s); err != nil {
			return err
		}
	}
	for i, want := range s.answered {
		if i == len(s.Blocks) {
			if _, err := s.add(""); err != nil {
				return err
			}
		}
		id := s.Blocks[i].ID
		if s.Blocks[i].Source == want.Source && s.finishedOnce() && want.Kind == notebook.Cell && s.random.IntN(5) == 0 {
			if err := s.Set(id, want.Source[:max(strings.LastIndex(want.Source, "\n")+1, len(want.Source)-40)]); err != nil {
				return err
			}
		}
		if err := s.fillIn(id, want.Source); err != nil {
			return err
		}
		if want.Kind == notebook.Cell {
			s.Send(protocol.Command{Action: protocol.ActionRun, Cell: id})
		}
	}
	return errors.Join(s.Finish(), s.Until(func() bool { return s.State.Save == protocol.Saved }))
}

func (s *student) finishedOnce() bool {
	cells := s.Cells()
	return s.State.Cells[cells[len(cells)-1].ID].Status != ""
}

// try runs a cell at the top of the notebook, does something meanwhile, checks how the cell ends, and deletes it.
func (s *student) try(source string, meanwhile func() error, want protocol.Status, says string) error {
	id := protocol.NewID()
	err := s.Do(notebook.Edit{Op: notebook.Insert, ID: id, Kind: notebook.Cell, Source: source})
	s.Send(protocol.Command{Action: protocol.ActionRun, Cell: id})
	if err := errors.Join(err, s.Sync(), meanwhile(), s.Finish()); err != nil {
		return err
	} else if got := s.State.Cells[id].Status; got != want || !strings.Contains(s.Shown(id), says) {
		return fmt.Errorf("%q is %s, and shows %.300q", source, got, s.Shown(id))
	}
	return s.Do(notebook.Edit{Op: notebook.Delete, ID: id})
}

const (
	endlessLoop = "while True:\n    pass"
	hugeStrings = `texts = ["x" * (1 << 27) + str(i) for i in range(1000)]`
	// flood shows more than the buffers of a socket hold.
	flood = `table([{"text": "%d" % i * 10000} for i in range(400)])`
)

// loopAndSwell leaves an endless loop running for the time of a hundred keys, and then asks for 134 GB of strings.
func (s *student) loopAndSwell() error {
	stop := func() error {
		defer s.Send(protocol.Command{Action: protocol.ActionInterrupt})
		return s.Listen(100 * s.key)
	}
	return errors.Join(s.try(endlessLoop, stop, protocol.Interrupted, ""), s.try(hugeStrings, s.Sync, protocol.Failed, "out of memory"))
}

// stall reads nothing for the time of a hundred keys, while a cell floods the socket. Its own echoes then tell nothing.
func (s *student) stall() error {
	heard := len(s.Echoes)
	defer func() { s.Echoes = slices.Delete(s.Echoes, heard, len(s.Echoes)) }()
	return s.try(flood, func() error { time.Sleep(100 * s.key); return nil }, protocol.Done, "")
}
