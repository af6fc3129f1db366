package worker

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"pith/backend/protocol"
)

func startWithin(t *testing.T, allowance Allowance) tester {
	t.Helper()
	folder := t.TempDir()
	return startWith(t, Config{Workspace: folder, Notebook: filepath.Join(folder, "n.pith.md"), Device: "cpu", Threads: 1, Allowance: allowance})
}

// dies runs a cell that must be the end of its worker.
func (w tester) dies(want error, words, source string) {
	w.Helper()
	outcome, err := w.Process.Run(w.Context(), Request{Cell: Cell{Source: source}}, func(protocol.Event) {})
	if !outcome.Failed || outcome.Interrupted || !errors.Is(err, want) || !strings.Contains(err.Error(), words) {
		w.Errorf("%s gives %+v, %v", source, outcome, err)
	}
}

func TestAnEndlessLoopEndsAtTheLimit(t *testing.T) {
	t.Parallel()
	w := startWithin(t, Allowance{RunTime: 500 * time.Millisecond})
	outputs, outcome := w.run("print('before')\nwhile True: pass")
	last := outputs[len(outputs)-1]
	if !outcome.Failed || outcome.Interrupted || last.Kind != protocol.KindError || !strings.Contains(last.Text, "a cell may run for 500ms") {
		t.Errorf("got %+v and %+v", outputs, outcome)
	}
	w.ends(protocol.KindText, "42", "6 * 7")
	w.patience = Patience
	w.dies(ErrRunTime, "a cell may run for 500ms", "max(range(1 << 60))") // which never looks up
}

func TestWhatIsHugeEndsAtTheLimit(t *testing.T) {
	t.Parallel()
	const spin = "\nwhile True: pass"
	for _, source := range []string{
		"s = 'x' * 900000000" + spin,
		"s = 'x'\nwhile True: s += s",
		"s = [0] * 500000000" + spin,
		"s = list(range(1000000000))",
		"s = ['x' * 1000000] * 100000\ns",
		"benchmark(build_model('resnet20', synthetic_data((3, 32, 32), 2, 4)), batch=2000, mode='train')",
	} {
		startWithin(t, Allowance{Memory: 100e6}).dies(ErrMemory, "may use 100.0 MB", source)
	}
}

func TestGarbageDoesNotCountAsMemory(t *testing.T) {
	t.Parallel()
	startWithin(t, Allowance{Memory: 200e6}).ends(protocol.KindText, "100", "kept = 'x' * 105000000\nlen([len('y' * 2000000) for i in range(100)])")
}

func TestAHugeStringDoesNotReachTheParent(t *testing.T) {
	t.Parallel()
	w := startWithin(t, Allowance{Memory: 1e9})
	huge := ran("s = 'x' * 34000000")
	for _, source := range []string{
		"s", "print(s)", "show(s)", "fail(s)", "check(True, s)", "table([{'a': s}])", "param('p', s) and None", "hist(tensor([1]), title=s)",
	} {
		outputs, _ := w.run(source, huge)
		bytes := 0
		for _, o := range outputs {
			bytes += len(fmt.Sprint(o.Text, o.Param, o.Table, o.Charts))
		}
		last := outputs[len(outputs)-1]
		if says := strings.Contains(last.Text, "left out") || strings.Contains(last.Text, "limit"); bytes > 3<<20 || !says {
			t.Errorf("%s gives %d bytes, which end with %.100q", source, bytes, last.Text)
		}
	}
}

func TestAnIdleWorkerEnds(t *testing.T) {
	w := startWithin(t, Allowance{Idle: time.Hour})
	w.allowance.Idle = time.Millisecond
	w.ends(protocol.KindText, "300000", "len([i for i in range(300000)])")
	<-w.child.Exited()
	if w.dies(ErrGone, "run the cell again", "1"); w.Memory().Used != 0 {
		t.Errorf("it holds %+v", w.Memory())
	}
}

func TestTheFlagsOfAnAllowance(t *testing.T) {
	parse := func(args string) (Allowance, *pflag.FlagSet, error) {
		a, flags := StudentAllowance, pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.SetOutput(io.Discard)
		a.Flags(flags)
		err := flags.Parse(strings.Split(args, ";"))
		return a, flags, err
	}
	for args, want := range map[string]Allowance{
		"--student-memory=1.5GiB;--student-time=90s;--student-idle=0": {3 << 29, 90 * time.Second, 0},
		"--student-memory=500 mb;--student-time=0":                    {500e6, 0, 10 * time.Minute},
		"--student-memory=0": {0, 15 * time.Minute, 10 * time.Minute},
	} {
		if got, _, err := parse(args); err != nil || got != want {
			t.Errorf("%s gives %+v, %v", args, got, err)
		}
	}
	for _, arg := range []string{"memory=2", "memory=-1GB", "memory=1.2.3GB", "memory=9999999TB", "memory=", "time=10", "time=-1s", "idle=soon"} {
		if _, _, err := parse("--student-" + arg); err == nil || !strings.Contains(err.Error(), "such as") {
			t.Errorf("%s gives %v", arg, err)
		}
	}
	if _, flags, _ := parse(""); !strings.Contains(flags.FlagUsages(), "(default 2GB)") || !strings.Contains(flags.FlagUsages(), "(default 10m)") {
		t.Errorf("the help is\n%s", flags.FlagUsages())
	}
}
