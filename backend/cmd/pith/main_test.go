package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// asPithVariable makes the test binary run main, so that tests start the real program without building it again.
const asPithVariable = "PITH_TEST_AS_PITH"

func TestMain(m *testing.M) {
	if os.Getenv(asPithVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// desk is a folder in which a test uses pith.
type desk struct {
	*testing.T
	folder string
}

func newDesk(t *testing.T) desk { return desk{t, t.TempDir()} }

func (d desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d desk) path(name string) string { return filepath.Join(d.folder, name) }

func (d desk) write(name, content string) {
	d.Helper()
	d.must(os.MkdirAll(filepath.Dir(d.path(name)), 0o777))
	d.must(os.WriteFile(d.path(name), []byte(content), 0o666))
}

func (d desk) read(name string) string {
	d.Helper()
	content, err := os.ReadFile(d.path(name))
	d.must(err)
	return string(content)
}

// notebook writes n.pith.md. The first cell's source starts on line 2, and each other three lines after the last.
func (d desk) notebook(cells ...string) {
	d.Helper()
	d.write("n.pith.md", "```starlark\n"+strings.Join(cells, "\n```\n```starlark\n")+"\n```\n")
}

func (d desk) command(args ...string) *exec.Cmd {
	program, err := os.Executable()
	d.must(err)
	command := exec.CommandContext(d.Context(), program, args...)
	command.Dir, command.Env = d.folder, append(os.Environ(), asPithVariable+"=1")
	return command
}

// ending is what a run of pith left.
type ending struct {
	*testing.T
	stdout, stderr string
}

// pith runs the program, which must end with the status.
func (d desk) pith(status int, args ...string) ending {
	d.Helper()
	return d.signalled(status, "", 0, args...)
}

// signalled is pith with a signal, which goes to the whole process group, as a terminal's does, once a line of
// standard error starts with the cue.
func (d desk) signalled(status int, cue string, signal syscall.Signal, args ...string) ending {
	d.Helper()
	var stdout, stderr strings.Builder
	command := d.command(args...)
	command.Stdout, command.SysProcAttr = &stdout, &syscall.SysProcAttr{Setpgid: true}
	pipe, err := command.StderrPipe()
	d.must(errors.Join(err, command.Start()))
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		stderr.WriteString(lines.Text() + "\n")
		if cue != "" && strings.HasPrefix(lines.Text(), cue) {
			d.must(syscall.Kill(-command.Process.Pid, signal))
			cue = ""
		}
	}
	if err := command.Wait(); command.ProcessState.ExitCode() != status {
		d.Fatalf("pith %q ended with %v, not status %d\n%s%s", args, err, status, &stdout, &stderr)
	}
	return ending{d.T, stdout.String(), stderr.String()}
}

func (e ending) prints(want ...string) ending {
	e.Helper()
	return e.finds(e.stdout, true, want)
}

func (e ending) says(want ...string) ending {
	e.Helper()
	return e.finds(e.stderr, true, want)
}

func (e ending) neverSays(unwanted ...string) ending {
	e.Helper()
	return e.finds(e.stderr, false, unwanted)
}

func (e ending) finds(output string, wanted bool, texts []string) ending {
	e.Helper()
	for _, text := range texts {
		if strings.Contains(output, text) != wanted {
			e.Errorf("want %q (present: %v) in:\n%s", text, wanted, output)
		}
	}
	return e
}

func TestWrongCallsEndWithStatus2(t *testing.T) {
	d := newDesk(t)
	d.notebook(`print("ran")`, `n = param("epochs", 3, min=1)`, `param("arch", "lenet", choices=["lenet", "resnet20"])`)
	for call, want := range map[string]string{
		"rum":                         "did you mean run?",
		".":                           "pith serve FOLDER",
		"n.pith.md":                   "pith run NOTEBOOK",
		"serve n.pith.md":             "--open NOTEBOOK",
		"--nonsense":                  "unknown flag",
		"--addr nowhere":              "--addr",
		"doctor extra":                "extra",
		"run":                         "one notebook",
		"run absent.pith.md":          "no notebook absent.pith.md",
		"run n --device gpu":          "auto, cpu, cuda or cuda:N",
		"run n --threads -1":          "--threads",
		"run n --data absent":         "no folder absent",
		"run n --workspace n.pith.md": "not a folder",
		"run n --set epochs":          "NAME=VALUE",
		"run n --set epoch=2":         "no parameter epoch (did you mean epochs?)",
		"run n --set epochs=2.5":      "epochs must be a whole number",
		"run n --set epochs=0":        "at least 1",
		"run n --set arch=lenet5":     "did you mean lenet?",
	} {
		if e := d.pith(statusWrongCall, strings.Fields(call)...).says(want); e.stdout != "" {
			t.Errorf("%s ran a cell", call)
		}
	}
}

// The test binary has no pith-cuda beside it.
func TestAskingForAMissingGPUFailsAtOnce(t *testing.T) {
	d := newDesk(t)
	d.notebook(`print("ran")`)
	for _, call := range []string{"run n --device cuda", "serve --no-browser --addr 127.0.0.1:0 --device cuda:1"} {
		if e := d.pith(statusFailed, strings.Fields(call)...).says("cannot use cuda"); e.stdout != "" {
			t.Errorf("%s printed %q", call, e.stdout)
		}
	}
}

func TestDoctorNamesTheCPU(t *testing.T) {
	if e := newDesk(t).pith(0, "doctor"); !strings.Contains(strings.ToLower(e.stdout), "cpu") {
		t.Errorf("got %q", e.stdout)
	}
}
