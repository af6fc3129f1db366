//go:build unix

package system

import (
	"os"
	"syscall"
	"time"
)

// Rest keeps a child off the processors, or lets it back on.
func Rest(child *os.Process, rest bool) {
	signal := syscall.SIGCONT
	if rest {
		signal = syscall.SIGSTOP
	}
	_ = child.Signal(signal) // fails only if it has ended
}

// ProcessorTime returns how long this process has computed, summed over its threads.
func ProcessorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
