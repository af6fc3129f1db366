package ranks

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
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
		_ = launcher.Kill() // It is ending already, and so ignores a gentler signal.
	}
	os.Exit(0)
}
