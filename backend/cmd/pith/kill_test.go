package main

import (
	"bufio"
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"pith/backend/internal/testenv"
)

// killWorker runs pith, and kills its worker once a line of standard error starts with the cue, so that it can save nothing more.
func (d desk) killWorker(cue string, args ...string) ending {
	d.Helper()
	var stderr strings.Builder
	command := d.command(args...)
	pipe, err := command.StderrPipe()
	d.must(errors.Join(err, command.Start()))
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		if stderr.WriteString(lines.Text() + "\n"); cue != "" && strings.HasPrefix(lines.Text(), cue) {
			child, err := exec.Command("pgrep", "-P", strconv.Itoa(command.Process.Pid)).Output()
			d.must(err)
			worker, err := strconv.Atoi(strings.TrimSpace(string(child)))
			d.must(err)
			d.must(syscall.Kill(worker, syscall.SIGKILL))
			cue = ""
		}
	}
	if err := command.Wait(); command.ProcessState.ExitCode() != statusFailed {
		d.Fatalf("pith %q ended with %v\n%s", args, err, &stderr)
	}
	return ending{d.T, "", stderr.String()}
}

func TestAKilledWorkerLosesOnlyTheStepsSinceItsLastCheckpoint(t *testing.T) {
	if _, err := exec.LookPath("pgrep"); err != nil {
		testenv.Missing(t, "needs pgrep: install procps")
	}
	d := newDesk(t)
	d.notebook(`data = load_data("fashion-mini").sample(train=256, val=20)`,
		`m = train(build_model("lenet", data), data, epochs=20, batch=32, optimizer=optim.adamw(), accumulate=3, balanced=True, keep=7, checkpoint_every=3,
          schedule=schedules.poly(warmup=2), augment=[transforms.resized_crop((0.5, 1)), transforms.rotate(), transforms.cutout()])`,
		`for i, x in enumerate(m.checkpoints + [m.best]):`+"\n"+`    export(x, "%d.onnx" % i)`+"\n"+`print(m.curve["loss"], m.history["topk"])`)
	t.Setenv("PITH_CHECKPOINT_SECONDS", "0.001")
	d.killWorker(trains+"4/", "run", "n", "--threads", "1").neverSays("saved a checkpoint")
	d.killWorker(trains, "run", "n", "--threads", "1").says("resuming from a checkpoint")
	t.Setenv("PITH_CHECKPOINT_SECONDS", "")
	resumed := d.pith(0, "run", "n").says("resuming from a checkpoint").neverSays(trains + "1/")
	models := func() (all string) {
		for i := range 8 {
			all += d.read(strconv.Itoa(i) + ".onnx")
		}
		return all
	}
	after := models()
	if d.pith(0, "run", "n", "--fresh").neverSays("resuming").prints(resumed.stdout); models() != after {
		t.Error("the weights differ")
	}
	t.Setenv("PITH_CHECKPOINT_SECONDS", "5m")
	d.pith(statusFailed, "run", "n", "--fresh").says("must be a number of seconds")
}
