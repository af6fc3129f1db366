package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pith/backend/internal/testenv"
)

// deskVariable marks the processes that a test started, however far down.
const deskVariable = "PITH_TEST_DESK"

// cluster is a desk with Open MPI.
type cluster struct {
	desk
	mpirun string
}

func newCluster(t *testing.T) cluster {
	c := cluster{newDesk(t), testenv.Mpirun(t)}
	t.Setenv("OMPI_MCA_odls_base_sigkill_timeout", "0") // It would add two seconds to every failure.
	t.Setenv("PITH_CPU", "portable")                    // So that the sums do not depend on the processor.
	t.Cleanup(func() {
		for pid := range c.processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	return c
}

// processes returns the environment of each living process that the test started.
func (c cluster) processes() map[int][]string {
	found := map[int][]string{}
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if environment := strings.Split(string(text), "\x00"); slices.Contains(environment, deskVariable+"="+c.folder) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			found[pid] = environment
		}
	}
	return found
}

// signalRank takes a rank that has only one process.
func (c cluster) signalRank(rank int, signal syscall.Signal) {
	c.Helper()
	for pid, environment := range c.processes() {
		if slices.Contains(environment, fmt.Sprint("OMPI_COMM_WORLD_RANK=", rank)) {
			c.must(syscall.Kill(pid, signal))
			return
		}
	}
	c.Fatalf("there is no rank %d", rank)
}

// awaitEnd waits until no process is left.
func (c cluster) awaitEnd() {
	c.Helper()
	for began := time.Now(); len(c.processes()) > 0; time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			c.Fatalf("%d processes are left", len(c.processes()))
		}
	}
}

// running is a run of pith that a test follows.
type running struct {
	cluster
	command        *exec.Cmd
	lines          *bufio.Scanner
	stdout, stderr strings.Builder
}

func (c cluster) ranks(n int) []string { return []string{c.mpirun, "-np", strconv.Itoa(n)} }

// start runs pith under a launcher, which may be empty. A run that hangs is killed.
func (c cluster) start(launcher []string, args ...string) *running {
	c.Helper()
	plain := c.command(args...)
	words := slices.Concat(launcher, plain.Args)
	r := &running{cluster: c, command: exec.Command(words[0], words[1:]...)}
	plain.Env = append(plain.Env, deskVariable+"="+c.folder)
	r.command.Dir, r.command.Env, r.command.Stdout = c.folder, plain.Env, &r.stdout
	pipe, err := r.command.StderrPipe()
	c.must(errors.Join(err, r.command.Start()))
	hung := time.AfterFunc(3*time.Minute, func() {
		c.Errorf("%q hangs", words)
		for pid := range c.processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	c.Cleanup(func() { hung.Stop() })
	r.lines = bufio.NewScanner(pipe)
	return r
}

// until returns once a line of standard error starts with the cue.
func (r *running) until(cue string) *running {
	r.Helper()
	for r.lines.Scan() {
		if r.stderr.WriteString(r.lines.Text() + "\n"); cue != "" && strings.HasPrefix(r.lines.Text(), cue) {
			return r
		}
	}
	if cue != "" {
		r.Fatalf("no line starts with %q:\n%s", cue, &r.stderr)
	}
	return r
}

// anyFailure stands for a status that mpirun chooses.
const anyFailure = -1

// ends waits for the run, which must end with the status.
func (r *running) ends(status int) ending {
	r.Helper()
	r.until("")
	err := r.command.Wait()
	if got := r.command.ProcessState.ExitCode(); got != status && (status != anyFailure || got <= 0) {
		r.Fatalf("%q ended with %v, not status %d\n%s%s", r.command.Args, err, status, &r.stdout, &r.stderr)
	}
	return ending{r.T, r.stdout.String(), r.stderr.String()}
}

func (e ending) saysOnce(text string) ending {
	e.Helper()
	if n := strings.Count(e.stderr, text); n != 1 {
		e.Errorf("%q is %d times in:\n%s", text, n, e.stderr)
	}
	return e
}

// The two hosts of a network, which are joined to nothing else.
const nearHost, farHost = "192.0.2.1", "192.0.2.2"

// network makes two hosts of network namespaces. A command that starts with near runs on the first. mpirun reaches the
// second as it would by ssh. That one is called "far", and sees neither the workspace nor the first one's cache.
func (c cluster) network() (near []string, connect func(bool)) {
	ip := testenv.Program(c, "PITH_TEST_IP", "ip")
	a, b := fmt.Sprint("pith-near-", os.Getpid()), fmt.Sprint("pith-far-", os.Getpid())
	for _, name := range []string{a, b} {
		if printed, err := exec.Command(ip, "netns", "add", name).CombinedOutput(); err != nil {
			testenv.Missing(c, "needs the right to make network namespaces: %s", printed)
		}
		c.Cleanup(func() { _ = exec.Command(ip, "netns", "delete", name).Run() })
	}
	run := func(line string) { testenv.Run(c, ip, strings.Fields(line)...) }
	run("-n " + a + " link add wire type veth peer name wire netns " + b)
	for name, address := range map[string]string{a: nearHost, b: farHost} {
		run("-n " + name + " address add " + address + "/24 dev wire")
		run("-n " + name + " link set lo up")
		run("-n " + name + " link set wire up")
	}
	farCache, shell := c.TempDir(), filepath.Join(c.TempDir(), "shell")
	c.must(os.WriteFile(shell, fmt.Appendf(nil, `#!/bin/sh
[ "$1" = %s ] || exit 255
shift
cd /
'%s' netns exec %s unshare --uts sh -c "hostname far && mount -t tmpfs none '%s' && export XDG_CACHE_HOME='%s' && $*" >/dev/null 2>&1 &
wait $!
`, farHost, ip, b, c.folder, farCache), 0o777))
	c.must(os.Symlink(farCache, c.path("far-cache")))
	c.Setenv("XDG_CACHE_HOME", c.path("cache"))
	c.Setenv("OMPI_MCA_plm_rsh_agent", shell)
	c.Setenv("PRTE_MCA_plm_ssh_agent", shell)
	c.Setenv("PRTE_MCA_rmaps_default_mapping_policy", "slot") // Told to oversubscribe, version 5 would use only the first host.
	// Without its address the far host drops what arrives, and the near one sees no change in its link.
	return []string{ip, "netns", "exec", a}, func(connected bool) {
		run("-n " + b + " address " + map[bool]string{true: "add ", false: "delete "}[connected] + farHost + "/24 dev wire")
	}
}
