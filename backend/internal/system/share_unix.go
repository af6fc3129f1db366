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

// Nice lowers the priority of a child that has a process group of its own, with all its threads and children.
func Nice(child *os.Process, niceness int) {
	_ = syscall.Setpriority(syscall.PRIO_PGRP, child.Pid, niceness) // fails if it has ended, or is lower already
}

// ProcessorTime returns how long this process has computed, summed over its threads.
func ProcessorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
