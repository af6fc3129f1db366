package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"pith/backend/protocol"
)

// The second cell reads the first's result again, from the store.
const (
	tinyTrain = `data = synthetic_data((1, 28, 28), 2, 8)
m = train(build_model("lenet", data), data, epochs=2, keep=2, seed=param("seed", 0))`
	readsAgain = `print(evaluate(m.checkpoints[0], data).count > 0)`
)

func (d desk) results() int {
	records, _ := filepath.Glob(d.path(".pith/results/*/result.json"))
	return len(records)
}

func TestGCFreesWhatNoNotebookRefersTo(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	d := newDesk(t)
	if d.pith(0, "gc").prints("Freed nothing"); len(d.files(".")) > 0 {
		t.Errorf("gc made %q", d.files("."))
	}
	d.notebook(tinyTrain, readsAgain)
	d.pith(0, "run", "n", "--set", "seed=1")
	d.pith(0, "run", "n")
	d.pith(0, "gc").prints("Freed nothing", "notebooks refer to: 2", "(--grace 0 frees them): 2")
	if d.pith(0, "gc", "--grace", "0", "--dry-run").prints("Would free ", "no notebook refers to: 2", "  train "); d.results() != 4 {
		t.Fatalf("a dry run left %d results", d.results())
	}
	d.must(os.Rename(d.path("n.pith.md"), d.path("other.pith.md")))
	newDesk(t).pith(0, "gc", d.folder, "--grace", "0").prints("Freed ", "no notebook refers to: 2")
	d.pith(0, "run", "other").neverSays(opensDevice)

	d.must(os.Remove(d.path("other.pith.md")))
	if d.pith(0, "gc", "--grace", "0", "-v").prints("notebooks that are gone: 2", "other.pith.md", "Kept nothing"); d.results() != 0 {
		t.Errorf("%d results are left", d.results())
	}
	d.pith(statusWrongCall, "gc", "--grace", "7").says("such as 30d")
	d.pith(statusWrongCall, "gc", "absent").says("no folder absent")
}

func TestGraceIsReadInDaysToo(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "1.5d": 36 * time.Hour, "90m": 90 * time.Minute, "1e30d": 36500 * day, "-1d": -1, "-1h": -1, "NaNd": -1, "d": -1, "": -1} {
		if got, err := parseGrace(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestGCIsSafeBesideAServerAndRuns(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	d := newDesk(t)
	d.notebook(tinyTrain, readsAgain)
	page := new(tab).connect(d.serve())
	page.run(0)
	page.add("\nfail('a slip')") // The worker keeps the model of the run before, which no manifest lists after this.
	page.awaitSave(protocol.Saved)
	d.write("a.pith.md", "```starlark\n"+tinyTrain+"\n```\n```starlark\n"+readsAgain+"\n```\n")
	d.write("b.pith.md", d.read("a.pith.md"))
	d.pith(statusFailed, "run", "n", "--set", "seed=9")

	done := make(chan error, 2)
	for _, name := range []string{"a", "b"} {
		go func() {
			for seed := 1; seed <= 3; seed++ {
				if output, err := d.command("run", name, "--set", "seed="+strconv.Itoa(seed)).CombinedOutput(); err != nil || strings.Contains(string(output), "damaged") {
					done <- fmt.Errorf("%w: %s", err, output)
					return
				}
			}
			done <- nil
		}()
	}
	for running := 2; running > 0; {
		select {
		case err := <-done:
			d.must(err)
			running--
		default:
		}
		d.pith(0, "gc", "--grace", "0")
	}
	d.pith(0, "gc", "--grace", "0").prints("notebooks refer to: 3", "a running Pith uses: 1")
	page.run(1)
	d.pith(0, "run", "a", "--set", "seed=3").neverSays(opensDevice)
}
