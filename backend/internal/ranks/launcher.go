package ranks

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"pith/backend/internal/mpi"
)

// mpirunName matches the launcher itself, and not the daemon that it has on another host.
var mpirunName = regexp.MustCompile(`^(mpirun|mpiexec|orterun|prterun)`)

// outliveLauncher is for a process whose job has failed, just before it exits. mpirun ends by itself unless a host has been
// cut off: then it waits for that host for as long as TCP keeps trying, which is a quarter of an hour. So if mpirun is the
// parent, a small process stays behind, and ends it after a while.
func outliveLauncher() {
	parent := os.Getppid()
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", parent))
	program, err := os.Executable()
	if err != nil || !mpirunName.Match(name) {
		return
	}
	command := exec.Command(program, Options{Launcher: parent}.Command(program)[1:]...)
	mpi.Detach(command)
	_ = command.Start() // Without it, mpirun only ends later.
}

// endLauncher is that process.
func endLauncher(pid int) {
	launcher, err := os.FindProcess(pid) // On Linux this holds on to the process, whose number may be given to another.
	for deadline := time.Now().Add(2 * Linger); err == nil && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		err = launcher.Signal(syscall.Signal(0))
	}
	if err == nil {
		kill(launcher) // It is ending already, and so ignores a gentler signal.
	}
	os.Exit(0)
}

// kill ends a process and, on Linux, its children. An ssh that mpirun left behind would keep the job's output open.
func kill(parent *os.Process) {
	doomed := []*os.Process{parent}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent.Pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(word); err == nil {
				child, _ := os.FindProcess(pid) // fails only on Windows
				doomed = append(doomed, child)
			}
		}
	}
	for _, process := range doomed {
		_ = process.Kill() // fails only if it has ended
	}
}
