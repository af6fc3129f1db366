package stresstest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"pith/backend/internal/pagetest"
	"pith/backend/protocol"
)

func TestKillsLoseNothing(t *testing.T) {
	t.Parallel()
	kill(t, len(moments)*len(victims))
}

func BenchmarkAHundredKills(b *testing.B) {
	kill(b, 100)
	b.ReportMetric(0, "ns/op")
}

const (
	chainName = "chain.pith.md"
	// chain trains each model from the last, so one wrong bit anywhere reaches the exported one.
	chain = `data = load_data("fashion-mini").sample(train=1000, val=100)
m = build_model("lenet", data, seed=param("seed", 0))
for link in range(param("links", 1)):
    m = train(m, data, epochs=2, batch=32, optimizer=optim.sgd(lr=0.01), augment=[transforms.flip()], seed=link)
export(m, "final.onnx", overwrite=True)`
)

// victim is what a kill ends.
type victim struct {
	name           string
	server, worker bool
}

var victims = []victim{{"the server", true, false}, {"a worker", false, true}, {"both", true, true}}

// moment is a time for a kill: a random one, or just after a file that matches a pattern has appeared. Writes take
// milliseconds, so few kills would meet one by chance.
type moment struct{ name, cue string }

var moments = []moment{
	{"at any time", ""},
	{"as a notebook is saved", ".pith-class/students/*/." + chainName + "*"},
	{"as a checkpoint is saved", ".pith/results/*/checkpoint/.[0-9a-z]*"},
	{"as a result is stored", ".pith/results/*/.[0-9a-z]*"},
}

// trainee is a student who keeps the chain running, and makes it longer each time that it ends.
type trainee struct {
	*typist
	seed, links int
	// asked says that a run was asked for on this connection.
	asked bool
}

// trial is a class of three that is killed again and again. Two of them make the same calls, and the first has two tabs.
type trial struct {
	*room
	random   *rand.Rand
	typists  []*typist
	trainees []*trainee
	// orphans are the workers of killed servers. killed counts the workers, and told the runs that failed for it.
	orphans      []*os.Process
	killed, told int
	// cut counts the kills that left a file half made.
	cut int
}

func kill(tb testing.TB, kills int) {
	t := &trial{room: newRoom(tb, 3), random: dice(0)}
	t.environment = []string{"PITH_CHECKPOINT_SECONDS=0.05"}
	t.start()
	t.handOut(chainName, cells("# ", chain))
	for i, student := range []int{0, 1, 2, 0} {
		t.typists = append(t.typists, newTypist(t.room, student, i))
	}
	for i, seed := range []int{0, 0, 1} {
		t.trainees = append(t.trainees, &trainee{typist: t.typists[i], seed: seed, links: 1})
	}

	checkResults, counts := t.watchResults(), map[string]int{}
	var order []int
	for range kills {
		if len(order) == 0 {
			order = t.random.Perm(len(moments) * len(victims))
		}
		m, v := moments[order[0]%len(moments)], victims[order[0]/len(moments)]
		t.strike(m, v)
		counts[m.name]++
		counts["of "+v.name]++
		order = order[1:]
	}
	t.finish()
	results, lone, keys := checkResults(), filepath.Join(tb.TempDir(), chainName), 0
	t.write(lone, cells(chain))
	for i, s := range t.trainees {
		t.pith("run", lone, "--set", "seed="+strconv.Itoa(s.seed), "--set", "links="+strconv.Itoa(s.links))
		if t.read(filepath.Join(t.folderOf(i), "final.onnx")) != t.read(filepath.Join(filepath.Dir(lone), "final.onnx")) {
			t.Errorf("the model of %s is not that of an unbroken run", nameOf(i))
		}
	}
	t.compareResults(filepath.Dir(lone))
	for _, p := range t.typists {
		keys += p.keys
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%d kills %s", counts[name], name)
	}
	t.Logf("%d keys were typed and %d trainings stored; %d runs failed for their worker's death, and %d kills cut a write short",
		keys, results, t.told, t.cut)
}

// drafts returns the files that are being written, or that a kill has left.
func (t *trial) drafts(m moment) []string {
	if m.cue == "" {
		return nil
	}
	paths, _ := filepath.Glob(t.path(m.cue)) // The patterns are sound.
	return paths
}

// fell waits for a moment, and kills. One worker is chosen from several, but all go if any may be writing to the store.
func (t *trial) fell(m moment, v victim) {
	time.Sleep(upTo(t.random, time.Second))
	after, choice, old := upTo(t.random, time.Millisecond), t.random.Int(), t.drafts(m)
	var workers []*os.Process
	isNew := func(path string) bool { return !slices.Contains(old, path) }
	for looked := (time.Time{}); workers == nil || m.cue != "" && !slices.ContainsFunc(t.drafts(m), isNew); time.Sleep(200 * time.Microsecond) {
		if t.Context().Err() != nil {
			return
		} else if time.Since(looked) > 100*time.Millisecond {
			workers, looked = t.workers(), time.Now()
		}
	}
	time.Sleep(after)
	begun := t.drafts(m)
	if v.server {
		_ = t.server.Process.Kill() // Wait tells if it had ended.
		t.orphans = append(t.orphans, workers...)
	} else if !strings.Contains(m.cue, "results") {
		workers = workers[choice%len(workers):][:1]
	}
	for _, w := range workers {
		if v.worker && w.Kill() == nil {
			t.killed++
		}
	}
	if time.Sleep(10 * time.Millisecond); slices.ContainsFunc(t.drafts(m), func(path string) bool { return slices.Contains(begun, path) && isNew(path) }) {
		t.cut++
	}
}

// strike kills while everyone works. Then it starts the server again, if need be, and the tabs find it.
func (t *trial) strike(m moment, v victim) {
	var struck atomic.Bool
	go func() {
		t.fell(m, v)
		struck.Store(true)
	}()
	for began := time.Now(); !struck.Load(); t.work(v.server) {
		if time.Since(began) > pagetest.Patience {
			t.Fatalf("no moment came %s", m.name)
		}
	}
	if !v.server {
		return
	}
	if err := t.server.Wait(); t.server.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("the server ended by itself, with %v: %s", err, t.server.Stderr)
	}
	for range t.random.IntN(4) { // The tabs hear the last that was sent, and typing goes on without a server.
		t.work(true)
	}
	for _, p := range t.typists {
		p.checkFile()
	}
	t.start()
	t.get("links.csv")
	for _, i := range t.random.Perm(len(t.typists)) {
		t.must(t.typists[i].Open(t.links[t.typists[i].student], chainName))
	}
	for _, s := range t.trainees {
		s.asked = false
	}
}

// work gives each tab a turn.
func (t *trial) work(mayBeCut bool) {
	var errs []error
	for _, p := range t.typists {
		errs = append(errs, p.turn())
	}
	for _, s := range t.trainees {
		done, err := t.advance(s)
		if errs = append(errs, err); done {
			s.links++
		}
	}
	for _, err := range errs {
		if !mayBeCut || !errors.Is(err, pagetest.ErrCut) {
			t.must(err)
		}
	}
}

// advance starts the chain if it is not running, and reports whether it has just ended well. It may fail only for a kill.
func (t *trial) advance(s *trainee) (done bool, err error) {
	id := s.Blocks[1].ID
	if !s.asked {
		s.Send(protocol.Command{Action: protocol.ActionSetParam, Name: "seed", Value: strconv.Itoa(s.seed)})
		s.Send(protocol.Command{Action: protocol.ActionSetParam, Name: "links", Value: strconv.Itoa(s.links)})
		s.Send(protocol.Command{Action: protocol.ActionRun, Cell: id})
		s.asked = true
		return false, s.Sync()
	} else if s.Busy() {
		return false, nil
	} else if err := s.Sync(); err != nil {
		return false, err
	}
	s.asked, done = false, s.State.Cells[id].Status == protocol.Done
	if shown := s.Shown(id); strings.Contains(shown, "damaged") || !done && !strings.Contains(shown, "run the cell again") {
		return false, fmt.Errorf("the cell of %s is %s, and shows:\n%s", nameOf(s.student), s.State.Cells[id].Status, shown)
	} else if !done {
		t.told++
	}
	return done, nil
}

// finish lets the chains end and the edits be saved, and checks that no worker has outlived its server.
func (t *trial) finish() {
	for _, s := range t.trainees {
		for done := false; !done; {
			var err error
			t.must(s.Finish())
			done, err = t.advance(s)
			t.must(err)
		}
	}
	for _, p := range slices.Concat(t.typists, t.typists) { // Twice, since one tab's edits are news for another.
		t.must(errors.Join(p.Sync(), p.Until(func() bool { return p.State.Save == protocol.Saved })))
		p.look()
		p.checkFile()
	}
	if t.typists[0].Blocks[0] != t.typists[3].Blocks[0] {
		t.Errorf("one tab has %q, and the other %q", t.typists[0].Blocks[0], t.typists[3].Blocks[0])
	}
	if t.told > t.killed {
		t.Errorf("%d workers were killed, but %d runs failed", t.killed, t.told)
	}
	for began := time.Now(); slices.ContainsFunc(t.orphans, isAlive); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > pagetest.Patience {
			t.Fatal("a worker has outlived its server")
		}
	}
}

func isAlive(p *os.Process) bool { return p.Signal(syscall.Signal(0)) == nil && parentOf(p.Pid) != 0 }
