package runner_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pith/backend/internal/runner"
)

// crowded is a gate at which someone else always waits. It shuts after so many turns.
type crowded struct {
	needs  []runner.Need
	inside bool
	turns  int
}

var errShut = errors.New("shut")

func (g *crowded) Enter(_ context.Context, need runner.Need) error {
	if g.inside || len(g.needs) == g.turns {
		return errShut
	}
	g.needs, g.inside = append(g.needs, need), true
	return nil
}
func (*crowded) Wanted() bool { return true }
func (g *crowded) Leave()     { g.inside = false }
func (*crowded) Closed()      {}

func TestATrainingThatAlwaysYieldsEndsAsAnUnbrokenOne(t *testing.T) {
	oneStep := job()
	oneStep.Batch, oneStep.Rates = 64, oneStep.Rates[:3]
	for name, r := range map[string]runner.Runner{"local": local(t, 0), "remote": remote(t)} {
		for _, j := range []runner.Train{job(), oneStep} {
			j.Keep = []int{1, 3}
			want := do(t, local(t, 1), j)
			j.CheckpointEvery = time.Hour
			gate := &crowded{turns: j.Steps() + j.Epochs}
			var points []runner.Point
			var kept []runner.Snapshot
			epochs := 0
			got, err := runner.Do(t.Context(), runner.Queued(r, gate), j, func(e runner.Event) {
				if points, epochs = append(points, e.Points...), epochs+len(e.Epochs); e.Checkpoint != nil {
					kept = append(kept, e.Checkpoint.Kept.Epochs...)
				}
			})
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			sameRun(t, got, want)
			if diff := cmp.Diff(want.Curve, points, cmpopts.EquateNaNs()); diff != "" || epochs != j.Epochs {
				t.Errorf("%s: %d epochs were reported, and these points: %s", name, epochs, diff)
			}
			if kept = append(kept, got.Kept.Epochs...); len(kept) != 2 || kept[0].Model.Hash() != want.Kept.Epochs[0].Model.Hash() {
				t.Errorf("%s: %d epochs were kept, or not the right ones", name, len(kept))
			}
			// Another process may be steps further by the time that it hears.
			if name == "local" && len(gate.needs) < min(j.Steps(), 6) || gate.inside {
				t.Errorf("%s: the gate is left as %+v", name, gate)
			}
		}
	}
}

func TestJobsTellTheGateWhatTheyNeed(t *testing.T) {
	gate, j := &crowded{turns: 4}, job()
	r := runner.Queued(local(t, 0), gate)
	do(t, r, j) // without checkpoints
	do(t, r, runner.Time{Model: j.Model, Batch: 1})
	do(t, r, runner.Profile{Model: j.Model, Batch: 1})
	j.CheckpointEvery = time.Hour
	if _, err := runner.Do(t.Context(), r, j, nil); !errors.Is(err, errShut) {
		t.Errorf("a training that cannot get back in gives %v", err)
	}
	if want := []runner.Need{{}, {Timing: true}, {Timing: true}, {Yields: true}}; !slices.Equal(gate.needs, want) {
		t.Errorf("got %+v", gate.needs)
	}
}
