package worker

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"pith/backend/protocol"
)

// interrupt runs a cell, and interrupts it at the first event that is the cue.
func (w tester) interrupt(cue func(protocol.Event) bool, source string, above ...Cell) {
	w.Helper()
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	outcome, err := w.Process.Run(ctx, Request{Cell: Cell{Source: source}, Above: above}, func(e protocol.Event) {
		if cue(e) {
			cancel()
		}
	})
	if err != nil || !outcome.Interrupted {
		w.Fatalf("%s gives %+v, %v", source, outcome, err)
	}
}

// afterAStep returns a cue for the first progress beyond what a checkpoint brought.
func afterAStep() func(protocol.Event) bool {
	reports := 0
	return func(e protocol.Event) bool {
		if e.Progress != nil {
			reports++
		}
		return e.Progress != nil && reports == 3
	}
}

func TestMemoryReturnsAfterEveryInterrupt(t *testing.T) {
	// The activations of a batch take far more than all else that the worker holds.
	const setup = `data = synthetic_data((3, 64, 64), 4, 96)
def net(x):
    return nn.dense(nn.flatten(nn.global_pool(nn.relu(nn.batch_norm(nn.conv(x, 32, 1))))), 4)
fresh = build_model(net, data)`
	w := start(t, t.TempDir())
	w.run(setup)
	baseline := w.Memory()
	if baseline.Used == 0 {
		t.Skip("this system does not tell a process's memory")
	}
	var peak int64
	for range 20 {
		stepped := afterAStep()
		w.interrupt(func(e protocol.Event) bool {
			peak = max(peak, w.Memory().Used)
			return stepped(e)
		}, "train(fresh, data, epochs=10000)", ran(setup))
	}
	w.run("None") // by when it has tidied up
	if after := w.Memory().Used; after-baseline.Used > (peak-baseline.Used)/10 || peak > baseline.Total {
		t.Errorf("the worker had %+v, then %d bytes, and is left with %d", baseline, peak, after)
	}
}

func TestAWorkerThatIsSavingIsNotKilled(t *testing.T) {
	w := start(t, t.TempDir())
	w.patience = time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	saving, killed := make(chan bool), make(chan bool)
	go func() { killed <- w.watch(ctx, saving) }()
	saving <- true
	cancel()
	time.Sleep(50 * w.patience)
	if close(saving); <-killed {
		t.Error("it was killed")
	}

	// It says so around a real checkpoint, and the checkpoint is there when it says that it has finished.
	w.run(trained)
	request := Request{Cell: Cell{Source: "train(m, data, epochs=100000)"}, Above: []Cell{ran(trained)}}
	saving = make(chan bool, 10)
	if err := w.child.Send(command{Request: &request}); err != nil {
		t.Fatal(err)
	}
	stepped, told := afterAStep(), -1
	_, finished := w.relay(func(e protocol.Event) {
		if stepped(e) {
			_ = w.child.Send(command{Interrupt: true})
		} else if e.Output != nil && strings.Contains(e.Output.Text, "saved a checkpoint") {
			told = len(saving)
		}
	}, saving)
	if !finished || told != 1 || len(saving) != 2 || !<-saving || <-saving {
		t.Errorf("finished is %v; it had said so %d times when the checkpoint was saved", finished, told)
	}
}

func TestValuesComeWithTheOutcome(t *testing.T) {
	_, outcome := start(t, t.TempDir()).run("b, a = [1], 2")
	if want := []protocol.Value{{Name: "a", Type: "int", Summary: "2"}, {Name: "b", Type: "list", Summary: "[1]"}}; !slices.Equal(outcome.Values, want) {
		t.Errorf("got %v", outcome.Values)
	}
}

func TestAPictureMeetsTheReplayedModels(t *testing.T) {
	var outputs []protocol.Output
	request := Request{
		Picture: &Picture{Name: "a.png", Content: []byte("no picture")},
		Above:   []Cell{ran("m = build_model('lenet', load_data('fashion-mini'))")},
	}
	outcome, err := start(t, t.TempDir()).Process.Run(t.Context(), request, func(e protocol.Event) { outputs = e.AddTo(outputs) })
	if err != nil || !outcome.Failed || len(outputs) != 1 || outputs[0].Kind != protocol.KindError || !strings.Contains(outputs[0].Text, "a.png") {
		t.Errorf("got %+v, %+v and %v", outputs, outcome, err)
	}
}
