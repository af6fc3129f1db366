package server

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/store"
	"pith/backend/internal/worker"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

// points sends the streaming cell a row for each step.
func (b *bench) points(from, to int) {
	for step := from; step < to; step++ {
		b.feed <- protocol.Event{Index: 1, Output: &protocol.Output{Kind: protocol.KindChart, Table: &protocol.Table{
			Columns: []protocol.Column{{Name: "step", Format: protocol.FormatCount, Numbers: []float64{float64(step)}}},
		}}}
	}
}

// expectPoints waits for the first cell's curve to reach a length, and checks that it holds each step once.
func (c *client) expectPoints(count int) {
	c.Helper()
	c.await("points", func() bool { return len(c.outputs(0)) > 1 && c.outputs(0)[1].Table.Rows() >= count })
	steps := c.outputs(0)[1].Table.Columns[0].Numbers
	for i, step := range steps {
		if step != float64(i) || len(steps) != count {
			c.Fatalf("point %d of %d is %v, and there should be %d", i, len(steps), step, count)
		}
	}
}

func TestEveryTabGetsEveryPointOnce(t *testing.T) {
	b := newBench(t, "stream()", "after")
	first := b.dial()
	first.do(protocol.ActionRunAll)
	b.points(0, 10)
	first.expectPoints(10)
	first.expect("running queued")
	first.socket.Close()

	b.points(10, 50)
	if _, list := b.get("/"); !strings.Contains(list, "Running") {
		t.Error("the list does not say that the notebook is running")
	}
	again, second := b.dial(), b.dial()
	b.points(50, 80)
	b.feed <- protocol.Event{Progress: &protocol.Progress{Done: 1, Total: 2, SecondsLeft: math.Inf(1)}}
	again.await("progress", func() bool { return again.State.Cells[again.id(0)].Progress.SecondsLeft == -1 })
	b.feed <- protocol.Event{}
	for _, c := range []*client{again, second} {
		c.expect("done done")
		c.expectPoints(80)
	}

	again.run(0)
	b.points(0, 5)
	second.expect("running done")
	second.expectPoints(5)
	if second.State.Device != "an abacus" {
		t.Errorf("the device is %q", second.State.Device)
	}
}

func TestPointsAreCoalesced(t *testing.T) {
	b := newBench(t, "stream()")
	b.server.pace.send, b.server.pace.grow = 200*time.Millisecond, time.Second
	c := b.dial()
	c.run(0)
	b.points(0, 20_000)
	if c.expectPoints(20_000); c.messages > 200 {
		t.Errorf("20,000 points took %d messages", c.messages)
	}
}

func TestAStalledTabBlocksNobody(t *testing.T) {
	b := newBench(t, "stream()")
	stalled, c := b.dial(), b.dial()
	c.run(0)
	const megabytes = 16 // more than the buffers of a socket hold
	for i := range megabytes {
		b.feed <- protocol.Event{Output: &protocol.Output{Text: strings.Repeat("x", 1<<20)}}
		c.await("text", func() bool { return len(c.outputs(0)) > 0 && len(c.outputs(0)[0].Text) > (i+1)<<20 })
	}
	b.points(0, 3)
	c.expectPoints(3)
	stalled.expectPoints(3)
	if got := len(stalled.outputs(0)[0].Text); got != len("stream()")+megabytes<<20 {
		t.Errorf("the tab woke up to %d bytes", got)
	}
}

func TestRunAllStopsAtAFailure(t *testing.T) {
	b := newBench(t, "a = 1", "fail()", "c = a")
	c := b.dial()
	c.do(protocol.ActionRunAll)
	c.expect("done failed -")
	c.set(0, "a = 2")
	c.run(2)
	c.expect("done* failed done*")
	requests, _, _ := b.ran()
	want := []worker.Cell{{ID: c.id(0), Source: "a = 1", Ran: true}, {ID: c.id(1), Source: "fail()"}}
	if diff := cmp.Diff(want, requests[2].Above); diff != "" {
		t.Error(diff)
	}
}

func TestInterruptAndDelete(t *testing.T) {
	c := newBench(t, "stream()", "b").dial()
	c.do(protocol.ActionRunAll)
	c.expect("running queued")
	c.do(protocol.ActionInterrupt)
	c.expect("interrupted -")

	c.do(protocol.ActionRunAll)
	c.expect("running queued")
	c.edit(notebook.Edit{Op: notebook.Delete, ID: c.id(0)})
	c.run(0)
	c.expect("done")
}

func TestADeadWorkerIsReplaced(t *testing.T) {
	b := newBench(t, "a = 1", "crash()", "c")
	c := b.dial()
	c.do(protocol.ActionRunAll)
	c.expect("done failed -")
	c.await("the cause", func() bool { return len(c.outputs(1)) == 2 && c.outputs(1)[1].Text == "the worker died" })
	c.run(2)
	c.expect("done failed done")
	b.must(b.stop())
	if _, started, closed := b.ran(); started != 2 || closed != 2 {
		t.Errorf("%d workers were started and %d closed", started, closed)
	}

	b.start(func(o *Options) {
		o.StartWorker = func(worker.Config) (Worker, error) { return nil, errors.New("no GPU") }
	})
	c = b.dial()
	c.run(0)
	c.await("the cause", func() bool { return len(c.outputs(0)) == 1 && c.outputs(0)[0].Text == "no GPU" })
}

func TestAnIdleWorkerIsEnded(t *testing.T) {
	b := newBench(t, "a")
	b.server.pace.idle = 0
	c := b.dial()
	c.run(0)
	c.expect("done")
	c.socket.Close()
	for deadline, closed := time.Now().Add(patience), 0; closed == 0; _, _, closed = b.ran() {
		if time.Sleep(time.Millisecond); time.Now().After(deadline) {
			t.Fatal("the worker is still there")
		}
	}
	b.dial().expect("done")
}

func TestStaleMarks(t *testing.T) {
	b := newBench(t, "a = 1", "b = a", "c = b", "d = 4", "a = 5", "e = a")
	c := b.dial()
	c.do(protocol.ActionRunAll)
	c.expect("done done done done done done")
	c.set(0, "a = 2")
	c.expect("done* done* done* done done done")
	c.set(0, "a = 1")
	c.expect("done done done done done done")

	shadow := c.Cells()[4]
	c.edit(notebook.Edit{Op: notebook.Move, ID: shadow.ID, After: c.id(0)})
	c.expect("done done done* done* done done")
	c.edit(notebook.Edit{Op: notebook.Delete, ID: shadow.ID})
	c.expect("done done done done done*")
	c.edit(notebook.Edit{Op: notebook.Insert, ID: shadow.ID, Kind: notebook.Cell, Source: shadow.Source, After: c.id(3)})
	c.expect("done done done done done done")

	c.set(0, "a = 3")
	c.run(0)
	c.expect("done done* done* done done done")
	if requests, _, _ := b.ran(); len(requests) != 7 {
		t.Errorf("editing ran cells: there were %d runs", len(requests))
	}

	b.restart(func(*Options) {})
	c = b.dial()
	c.expect("done done* done* done done done")
	c.run(1)
	c.expect("done done done* done done done")
	if c.await("outputs", func() bool { return len(c.outputs(5)) > 0 }); len(c.outputs(2)) != 1 {
		t.Errorf("a stale cell came back with %v", c.outputs(2))
	}
}

func TestParams(t *testing.T) {
	b := newBench(t, "a = param()", "b = a", "c = 1")
	c := b.dial()
	c.do(protocol.ActionRunAll)
	c.expect("done done done")
	c.send(protocol.Command{Action: protocol.ActionSetParam, Name: "rate", Value: "0.50"})
	c.expect("done* done* done")

	b.restart(func(*Options) {})
	c = b.dial()
	c.expect("done* done* done")
	c.do(protocol.ActionRunAll)
	c.expect("done done done")
	if requests, _, _ := b.ran(); requests[3].Params["rate"] != "0.50" {
		t.Errorf("the request was %+v", requests[3])
	}
	c.send(protocol.Command{Action: protocol.ActionResetParam, Name: "rate"})
	c.expect("done* done* done")
}

func TestOutputsComeBackWithoutRunning(t *testing.T) {
	b := newBench(t, "stream()", "x = f(1, 2)", "fail()", "never")
	c := b.dial()
	c.do(protocol.ActionRunAll)
	b.points(0, 7)
	b.feed <- protocol.Event{}
	c.expect("done done failed -")
	b.must(b.stop())

	b.write("a.pith.md", notebookText("stream()", "new", "x = f(1, 3)", "fail()", "never"))
	b.start(func(*Options) {})
	c = b.dial()
	c.expect("done - done* failed -")
	c.expectPoints(7)

	// This is what pith run does while the server is up.
	results, err := store.Open(b.folder)
	b.must(err)
	b.must(results.SaveManifest(filepath.Join(b.folder, "a.pith.md"), &store.Manifest{Cells: []store.CellRecord{
		{Source: "never", Seconds: 1, Outputs: []protocol.Output{{Kind: protocol.KindText, Text: "headless"}}},
	}}))
	c = b.dial()
	c.expect("- - - - done")
	c.await("the output", func() bool { return len(c.outputs(4)) == 1 && c.outputs(4)[0].Text == "headless" })
	if _, started, _ := b.ran(); started != 1 {
		t.Error("opening started a worker")
	}
}

func TestEditsWhileTheServerIsDownMarkOutputsStale(t *testing.T) {
	for want, after := range map[string][]string{
		"done done*":       {"x = 1", "y = x"},
		"done done done*":  {"x = other", "x = 1", "y = x"},
		"done - done done": {"x = 1", "y = x", "x = other", "y = x"},
	} {
		b := newBench(t, "x = 1", "x = other", "y = x")
		c := b.dial()
		c.do(protocol.ActionRunAll)
		c.expect("done done done")
		b.restart(func(*Options) { b.write("a.pith.md", notebookText(after...)) })
		if got := b.dial().summary(); got != want {
			t.Errorf("%q is %s, not %s", after, got, want)
		}
	}
}

func TestACellThatComesBackToTheFileHasItsOutputs(t *testing.T) {
	b := newBench(t, "a = 1", "b = a")
	c := b.dial()
	c.do(protocol.ActionRunAll)
	c.expect("done done")
	b.write("a.pith.md", notebookText("another branch"))
	c.expect("-")
	b.write("a.pith.md", notebookText("a = 1", "b = a"))
	c.expect("done done")
	c.await("the outputs", func() bool { return len(c.outputs(1)) == 1 })
}

func TestStaleMarksFollowWhatANewWorkerReplays(t *testing.T) {
	b := newBench(t, "a = param()", "b = a", "c = b", "crash()")
	c := b.dial()
	c.do(protocol.ActionRunAll)
	c.expect("done done done failed")
	c.set(0, "a = 2 * param()")
	c.run(0)
	c.expect("done done* done* failed")
	c.send(protocol.Command{Action: protocol.ActionSetParam, Name: "rate", Value: "0.5"})
	c.run(2) // The replay gives it a b made from the new a.
	c.await("the run", func() bool { return c.State.Cells[c.id(2)].Run == 6 })
	c.expect("done* done* done* failed")
	if requests, _, _ := b.ran(); requests[5].Above[0].Params["rate"] != "0.1" {
		t.Errorf("the request was %+v", requests[5])
	}
	c.send(protocol.Command{Action: protocol.ActionResetParam, Name: "rate"})
	c.set(0, "a = param()")
	c.expect("done* done done* failed")
}

func TestANotebookUsesTheNearestStore(t *testing.T) {
	b := newBench(t)
	b.write("inner/n.pith.md", notebookText("a"))
	_, err := store.Open(filepath.Join(b.folder, "inner"))
	b.must(err)
	for chosen, want := range map[bool]string{false: "inner", true: "."} {
		b.restart(func(o *Options) { o.OneWorkspace = chosen })
		if _, page := b.get("/notebook/inner/n.pith.md"); !strings.Contains(page, `data-workspace="`+want+`"`) {
			t.Errorf("the workspace is not %s in %s", want, page)
		}
	}
}

func TestADeletedCellLeavesNoOutputsBehind(t *testing.T) {
	b := newBench(t, "x = f(1)", "x = f(2)")
	c := b.dial()
	c.run(0)
	c.expect("done -")
	c.edit(notebook.Edit{Op: notebook.Delete, ID: c.id(0)})
	c.expect("-")
	b.restart(func(*Options) {})
	if got := b.dial().summary(); got != "-" {
		t.Errorf("the cell that never ran is %s", got)
	}
}

func TestUndoBringsBackOnlyTheLatestOfLargeOutputs(t *testing.T) {
	b := newBench(t, "stream(0)", "stream(1)", "stream(2)", "stays")
	c := b.dial()
	deleted := c.Cells()[:3]
	for range deleted {
		c.run(0)
		b.feed <- protocol.Event{Index: 1, Output: &protocol.Output{Kind: protocol.KindText, Text: strings.Repeat("x", deletedOutputBytes/3)}}
		b.feed <- protocol.Event{}
		c.await("the end", func() bool { return strings.HasPrefix(c.summary(), "done") })
		c.edit(notebook.Edit{Op: notebook.Delete, ID: c.id(0)})
	}
	for _, block := range slices.Backward(deleted) {
		c.edit(notebook.Edit{Op: notebook.Insert, ID: block.ID, Kind: block.Kind, Source: block.Source})
	}
	c.expectSave(protocol.Saved)
	c.expect("- done done -")
}

func TestStoppingKeepsTheCurveSoFar(t *testing.T) {
	b := newBench(t, "stream()")
	b.dial().run(0)
	b.points(0, 4)
	b.restart(func(*Options) {})
	c := b.dial()
	c.expect("interrupted")
	c.expectPoints(4)
}

func TestSenselessCommandsDoNothing(t *testing.T) {
	b := newBench(t, "a")
	c := b.dial()
	for _, command := range []protocol.Command{
		{}, {Action: "dance"}, {Action: protocol.ActionRun, Cell: "gone"}, {Action: protocol.ActionEdit},
		{Action: protocol.ActionInterrupt}, {Action: protocol.ActionKeepMine}, {Action: protocol.ActionUseFile},
	} {
		c.send(command)
	}
	b.must(b.dial().socket.WriteJSON("not a command"))
	c.run(0)
	c.expect("done")
	if requests, _, _ := b.ran(); len(requests) != 1 || b.read("a.pith.md") != notebookText("a") {
		t.Errorf("there were %d runs of %q", len(requests), b.read("a.pith.md"))
	}
}
