package server

import (
	"fmt"
	"strings"
	"testing"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

func TestAKeystrokeSendsOnlyWhatChanged(t *testing.T) {
	var sources []string
	for i := range 200 {
		sources = append(sources, fmt.Sprintf("x%d=%d # %s", i, i, strings.Repeat("long ", 200)))
	}
	b := newBench(t, sources...)
	typist, watcher := b.dial(), b.dial()
	typist.do(protocol.ActionRunAll)
	for _, c := range []*client{typist, watcher} {
		c.await("the runs", func() bool { return c.State.Cells[c.id(199)].Status == protocol.Done && len(c.outputs(199)) > 0 })
		c.bytes = 0
	}
	typist.set(100, sources[100]+"!")
	for _, c := range []*client{typist, watcher} {
		c.await("the key", func() bool { return c.State.Cells[c.id(100)].Stale && c.State.Save == protocol.Saved })
		if c.bytes > len(sources[0]) || c.Cells()[100].Source != sources[100]+"!" {
			t.Errorf("the key took %d bytes, which is more than a cell", c.bytes)
		}
	}
}

func TestAHiddenTabHearsOfEditsAndEndsButNotOfPoints(t *testing.T) {
	b := newBench(t, "stream()", "b")
	c, visible := b.dial(), b.dial()
	c.send(c.SetHidden(true))
	c.run(0)
	b.points(0, 5)
	b.feed <- protocol.Event{Progress: &protocol.Progress{Done: 1, Total: 2}}
	visible.expectPoints(5)
	visible.set(1, "typed")
	c.await("the edit", func() bool { return c.Cells()[1].Source == "typed" && c.State.Save == protocol.Saved })
	if len(c.outputs(0)) > 0 || c.State.Cells[c.id(0)].Progress.Total > 0 || c.summary() != "running -" {
		t.Errorf("it has %v and %v", c.outputs(0), c.State.Cells)
	}
	c.send(c.SetHidden(false))
	c.expectPoints(5)
	c.send(c.SetHidden(true))
	b.points(5, 9)
	b.feed <- protocol.Event{}
	c.expect("done -")
	c.expectPoints(9)
}

func TestAnEditIsMadeOnceWhateverIsLost(t *testing.T) {
	b := newBench(t, "a", "b")
	c, other := b.dial(), b.dial()
	heard := func(text string) { other.await(text, func() bool { return other.Blocks[0].Source == text }) }

	c.set(0, "a1") // The server makes it, and the echo is lost.
	heard("a1")
	c.connect()

	late, err := c.Edit(notebook.Edit{Op: notebook.SetSource, ID: c.id(0), Source: "a12"})
	b.must(err)
	old := c.socket
	c.connect()
	_ = old.WriteJSON(late) // It comes through the old connection too, if that is still there.
	heard("a12")

	c.set(0, "a123") // The echo is lost with the server, and both tabs type while that is down.
	heard("a123")
	b.restart(func(*Options) {})
	for c, source := range map[*client]string{c: "a1234", other: "a wholly other cell now: a123"} {
		_, err := c.Edit(notebook.Edit{Op: notebook.SetSource, ID: c.id(0), Source: source})
		b.must(err)
	}
	other.connect()
	other.expectSave(protocol.Saved)
	c.connect()
	c.expectSave(protocol.Saved)
	b.expectFile("a wholly other cell now: a1234", "b")
}

func TestNothingWaitsForTheManifest(t *testing.T) {
	b := newBench(t, "a = 1", "b = a")
	c := b.dial()
	open := b.session()
	open.storing.Lock() // as if a large table were being written
	c.do(protocol.ActionRunAll)
	c.expect("done done")
	c.set(0, "a = 2")
	c.expectSave(protocol.Saved)
	b.dial().expect("done* done*")
	open.storing.Unlock()
	b.restart(func(*Options) {})
	b.dial().expect("done* done*")
}
