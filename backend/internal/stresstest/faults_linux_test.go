package stresstest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pith/backend/internal/pagetest"
	"pith/backend/protocol"
)

const (
	// tiny is the cell that both students start with.
	tiny = `data = synthetic_data((1, 28, 28), 10, 64)
m = train(build_model("lenet", data), data, batch=16)`
	faultsName = "faults.pith.md"
)

// One student meets each fault in turn. Meanwhile a second types and trains, and a third has a cell in hand throughout.
func TestAFaultHarmsNobodyElseAndTheNextRunWorks(t *testing.T) {
	t.Parallel()
	r := newRoom(t, 3)
	r.flags = append(r.flags, "--student-memory", "500MB", "--student-disk", "20MB")
	r.start()
	r.handOut(faultsName, cells(tiny, "None"))
	victim, bystander, looping := &student{Page: r.open(0, faultsName)}, r.open(1, faultsName), r.open(2, faultsName)
	run := func(p *pagetest.Page, cell int, source string, want protocol.Status, says string) {
		t.Helper()
		id := p.Blocks[len(p.Blocks)-2+cell].ID
		r.must(p.Set(id, source))
		if got, err := p.Run(id); err != nil || got != want || !strings.Contains(p.Shown(id), says) {
			t.Fatalf("%q is %s, and shows %.300q: %v", source, got, p.Shown(id), err)
		}
	}
	seed := 0
	trains := func(p *pagetest.Page) {
		t.Helper()
		seed++
		run(p, 1, fmt.Sprintf("print(len(train(m, data, epochs=2, seed=%d).history), 'epochs')", seed), protocol.Done, "3 epochs")
	}
	run(victim.Page, 0, tiny, protocol.Done, "")
	theirWorker, theirResults := r.workers()[0], records(r.folder, map[string]string{})
	run(bystander, 0, tiny, protocol.Done, "a stored result")
	r.must(looping.Set(looping.Blocks[0].ID, endlessLoop))
	looping.Send(protocol.Command{Action: protocol.ActionRunAll})
	othersWork := func() error {
		trains(bystander)
		return nil
	}

	for _, fault := range []func() error{
		func() error { // The worker is killed while it has the device.
			return victim.try(strings.Replace(tiny, "batch=16", "epochs=10000", 1), func() error {
				err := victim.Until(func() bool { return victim.State.Cells[victim.Blocks[0].ID].Progress.Done > 0 })
				return errors.Join(err, theirWorker.Kill(), othersWork())
			}, protocol.Failed, "the worker was killed")
		},
		func() error {
			return victim.try(endlessLoop, func() error {
				defer victim.Send(protocol.Command{Action: protocol.ActionInterrupt})
				return othersWork()
			}, protocol.Interrupted, "")
		},
		func() error {
			return victim.try(hugeStrings, othersWork, protocol.Failed, "out of memory: your notebooks")
		},
		func() error { return victim.try(`print("x" * (1 << 25))`, othersWork, protocol.Done, "left out") },
		func() error { return victim.try(flood, othersWork, protocol.Done, "") }, // Their socket is not read meanwhile.
		func() error { // Their share of the disk is full.
			filler := filepath.Join(r.folderOf(0), "filler")
			r.write(filler, strings.Repeat("x", 21e6))
			run(victim.Page, 1, "train(m, data, seed=1000)", protocol.Failed, "the disk limit is 20")
			return errors.Join(othersWork(), victim.Until(func() bool { return victim.State.Save == protocol.Saved }), os.Remove(filler))
		},
		func() error { // A result that both use is damaged.
			for key := range theirResults {
				models, _ := filepath.Glob(r.path(".pith", "results", key, "*-model.safetensors"))
				r.write(models[0], "damaged")
			}
			run(victim.Page, 0, tiny, protocol.Done, "damaged, so it is made again")
			bystander.Send(protocol.Command{Action: protocol.ActionRestart})
			return othersWork()
		},
	} {
		r.must(fault())
		trains(victim.Page)
	}
	r.must(looping.Sync())
	if state := looping.State.Cells[looping.Blocks[0].ID]; state.Status != protocol.Running {
		t.Errorf("the cell that ran throughout is %s: %s", state.Status, looping.Shown(looping.Blocks[0].ID))
	}
}
