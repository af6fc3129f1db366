package system

import (
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// Rest leaves the child the time that nobody else wants. A suspended one would stay so if its parent died.
func Rest(child *os.Process, rest bool) {
	class := uint32(windows.NORMAL_PRIORITY_CLASS)
	if rest {
		class = windows.IDLE_PRIORITY_CLASS
	}
	_ = child.WithHandle(func(handle uintptr) { _ = windows.SetPriorityClass(windows.Handle(handle), class) })
}

// Nice leaves it to Windows, which favours a thread that has waited for input.
func Nice(*os.Process, int) {}

// ProcessorTime is counted in tenths of a microsecond.
func ProcessorTime() time.Duration {
	var created, ended, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &ended, &kernel, &user)
	ticks := func(t windows.Filetime) int64 { return int64(t.HighDateTime)<<32 | int64(t.LowDateTime) }
	return time.Duration(ticks(kernel)+ticks(user)) * 100
}
