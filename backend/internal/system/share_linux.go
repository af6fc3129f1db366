package system

import (
	"os"
	"syscall"
)

// Private returns the bytes of memory that only this process occupies, which leaves out its program and the files
// that it has mapped. Zero is unknown.
func Private(pid int) int64 {
	resident, shared := occupied(pid)
	return resident - shared
}

// Expendable asks the system to end this process and its children, rather than their parent, when memory runs out.
func Expendable() {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // It is only a wish.
}

// wakeWhenOrphaned lets a child that rests find out that its parent has died.
func wakeWhenOrphaned(child *syscall.SysProcAttr) { child.Pdeathsig = syscall.SIGCONT }
