package worker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pith/backend/protocol"
)

// killedVariable makes a worker be killed before it has said anything.
const killedVariable = "PITH_TEST_KILLED_AT_START"

func TestMain(m *testing.M) {
	if os.Getenv(killedVariable) != "" {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	Intercept()
	os.Exit(m.Run())
}

// tester drives a worker as the server does.
type tester struct {
	*testing.T
	*Process
	config Config
}

func start(t *testing.T, folder string) tester {
	t.Helper()
	return startWith(t, Config{Workspace: folder, Notebook: filepath.Join(folder, "n.pith.md"), Device: "cpu", Threads: 1})
}

func startWith(t *testing.T, config Config) tester {
	t.Helper()
	p, err := Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	p.patience = time.Minute // A busy machine must not pass for a stubborn cell.
	return tester{t, p, config}
}

func ran(source string) Cell { return Cell{ID: source, Source: source, Ran: true} }

// run runs a cell, and returns its outputs.
func (w tester) run(source string, above ...Cell) (outputs []protocol.Output, outcome Outcome) {
	w.Helper()
	outcome, err := w.Process.Run(w.Context(), Request{Cell: Cell{ID: source, Source: source}, Above: above}, func(e protocol.Event) { outputs = e.AddTo(outputs) })
	if err != nil {
		w.Fatal(err)
	}
	return outputs, outcome
}

// ends runs a cell whose last output must be of a kind, and hold some text.
func (w tester) ends(kind protocol.OutputKind, want, source string, above ...Cell) {
	w.Helper()
	outputs, outcome := w.run(source, above...)
	if len(outputs) == 0 {
		w.Fatalf("%s shows nothing", source)
	}
	if last := outputs[len(outputs)-1]; last.Kind != kind || !strings.Contains(last.Text, want) || outcome.Failed != (kind == protocol.KindError) {
		w.Errorf("%s ends with %+v and %+v; want %s %q", source, last, outcome, kind, want)
	}
}

const trained = `data = load_data("fashion-mini").sample(train=40, val=20)
m = train(build_model("lenet", data), data)
`

func TestCellsSeeOnlyWhatIsAbove(t *testing.T) {
	w := start(t, t.TempDir())
	one, two := ran("x = 1"), ran("x += 1")
	w.run(one.Source)
	w.run(two.Source, one)
	w.run(two.Source, one)
	w.ends(protocol.KindText, "2", "x", one, two)
	w.ends(protocol.KindText, "1", "x", one)
	w.ends(protocol.KindError, "undefined: x", "x")
	w.ends(protocol.KindError, "y is defined by a cell above that has not run yet; run that cell", "x + y", one, Cell{ID: "y", Source: "y = 1"})
}

func TestFailuresLeaveTheWorkerUsable(t *testing.T) {
	w := start(t, t.TempDir())
	if err := os.WriteFile(filepath.Join(w.config.Workspace, "data_batch_1.bin"), []byte("half a record"), 0o666); err != nil {
		t.Fatal(err)
	}
	w.run(trained)
	for source, want := range map[string]string{
		"def f(:":                       "syntax error",
		`build_model("vgg", data)`:      `not "vgg"`,
		`load_data("absent.bin")`:       "absent.bin",
		`load_data("data_batch_1.bin")`: "data_batch_1.bin",
		"def f():\n    f()\nf()":        "stack overflow",
		"train(m, data, batch=4, optimizer=optim.sgd(lr=1e9))": "NaN",
	} {
		w.ends(protocol.KindError, want, source, ran(trained))
		w.ends(protocol.KindText, "True", fmt.Sprintf("evaluate(m, data, batch=%d).count == 20", len(source)), ran(trained))
	}
}

func TestANewWorkerReplaysQuietlyFromTheStore(t *testing.T) {
	folder := t.TempDir()
	above := ran(trained + "print('noise')\nexport(m, 'm.onnx')\nspeed, both = benchmark(m), compare(m, m, data=data)")
	if _, outcome := start(t, folder).run(above.Source); outcome.Failed || len(outcome.Results) != 2 {
		t.Fatalf("got %+v", outcome)
	}
	if err := os.Remove(filepath.Join(folder, "m.onnx")); err != nil {
		t.Fatal(err)
	}

	w := start(t, folder)
	if outputs, _ := w.run("len(m.history)", above); len(outputs) != 1 || outputs[0].Text != "1\n" || w.Device() != "" {
		t.Errorf("the replay showed %+v, and opened %q", outputs, w.Device())
	}
	if _, err := os.Stat(filepath.Join(folder, "m.onnx")); err == nil {
		t.Error("the replay wrote a file")
	}
	w.ends(protocol.KindText, "True", `min(both["latency_ms"] + [speed.latency_ms]) > 0`, above)
	if !strings.HasPrefix(w.Device(), "cpu") {
		t.Errorf("the device is %q", w.Device())
	}

	w = start(t, t.TempDir())
	w.ends(protocol.KindError, "(train: its result is not in the store); run that cell", "m", ran("m = 'older'"), above)
	if w.Device() != "" {
		t.Error("the replay trained")
	}
}

func TestAReplayHasTheParametersThatItsCellRanWith(t *testing.T) {
	above := ran("n = param('n', 1)")
	above.Params = map[string]string{"n": "2"}
	var outputs []protocol.Output
	request := Request{Cell: Cell{Source: "n"}, Above: []Cell{above}, Params: map[string]string{"n": "3"}}
	_, err := start(t, t.TempDir()).Process.Run(t.Context(), request, func(e protocol.Event) { outputs = e.AddTo(outputs) })
	if err != nil || len(outputs) != 1 || outputs[0].Text != "2\n" {
		t.Errorf("got %+v, %v", outputs, err)
	}
}

func TestInterruptKeepsTheWorkerAndItsValues(t *testing.T) {
	w := start(t, t.TempDir())
	w.run(trained)
	for _, source := range []string{"print()\nwhile True:\n    pass", "train(m, data, epochs=100000)"} {
		ctx, cancel := context.WithCancel(t.Context())
		outcome, err := w.Process.Run(ctx, Request{Cell: Cell{Source: source}, Above: []Cell{ran(trained)}}, func(e protocol.Event) {
			if e.Output != nil && e.Output.Kind != protocol.KindNote {
				cancel()
			}
		})
		if cancel(); err != nil || !outcome.Interrupted {
			t.Fatalf("%s gives %+v, %v", source, outcome, err)
		}
		w.ends(protocol.KindText, "40", "data.train_count", ran(trained))
	}
}

func TestAWorkerThatIgnoresAnInterruptIsKilled(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := start(t, t.TempDir())
	w.patience = Patience
	outcome, err := w.Process.Run(ctx, Request{Cell: Cell{Source: "max(print() or range(1 << 60))"}}, func(protocol.Event) {
		time.AfterFunc(time.Second, cancel) // by when the cell is inside max, which never looks up
	})
	if !outcome.Interrupted || err == nil || !strings.Contains(err.Error(), "did not stop") {
		t.Errorf("got %+v, %v", outcome, err)
	}
}

func TestDeathIsReportedWithItsCause(t *testing.T) {
	for signal, want := range map[syscall.Signal]string{syscall.SIGKILL: "out of memory", syscall.SIGABRT: "SIGABRT"} {
		w := start(t, t.TempDir())
		outcome, err := w.Process.Run(t.Context(), Request{Cell: Cell{Source: "print()\nwhile True:\n    pass"}}, func(protocol.Event) {
			_ = syscall.Kill(w.child.Pid(), signal)
		})
		if !outcome.Failed || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %+v, %v", signal, outcome, err)
		}
	}
}

func TestRunawayOutputIsBounded(t *testing.T) {
	w := start(t, t.TempDir())
	for _, source := range []string{"print('x' * 10000000)", "[print(i) for i in range(60000)] and None", "[check(False, 'no') for i in range(5000)] and None"} {
		outputs, outcome := w.run(source)
		last := outputs[len(outputs)-1]
		if len(outputs) > 1001 || len(outputs[0].Text) > 3<<20 || !strings.Contains(last.Text, "left out") {
			t.Errorf("%s gives %d outputs, the last %.100q", source, len(outputs), last.Text)
		}
		if strings.Contains(source, "check") && outcome.FailedChecks != 5000 {
			t.Errorf("%d failed checks were counted", outcome.FailedChecks)
		}
	}
}

func TestAMinimumOfZeroCrossesTheLink(t *testing.T) {
	outputs, _ := start(t, t.TempDir()).run("n = param('n', 1, min=0)")
	if p := outputs[0].Param; p.Min == nil || *p.Min != 0 || p.Max != nil {
		t.Errorf("got %+v", p)
	}
}

func TestAWorkerThatIsKilledAsItStartsSaysWhatToDo(t *testing.T) {
	t.Setenv(killedVariable, "1")
	if _, err := Start(Config{}); err == nil || !strings.Contains(err.Error(), "run the cell again") {
		t.Errorf("got %v", err)
	}
}

func TestStartSaysWhyItCannot(t *testing.T) {
	folder := t.TempDir()
	start(t, folder)
	if err := os.WriteFile(filepath.Join(folder, ".pith", "format.json"), []byte(`{"format": 99}`), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := Start(Config{Workspace: folder, Notebook: filepath.Join(folder, "n")}); err == nil || !strings.Contains(err.Error(), "newer Pith") {
		t.Errorf("got %v", err)
	}
}
