package system

import (
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32         = windows.NewLazySystemDLL("kernel32.dll")
	counter          = kernel32.NewProc("QueryPerformanceCounter")
	counterFrequency = sync.OnceValue(func() int64 { return query(kernel32.NewProc("QueryPerformanceFrequency")) })
)

// Clock reads the performance counter. Go's own clock moves only at the system's ticks, up to 15.6 ms apart.
func Clock() time.Duration { return fromTicks(query(counter), counterFrequency()) }

func query(procedure *windows.LazyProc) (value int64) {
	_, _, _ = syscall.SyscallN(procedure.Addr(), uintptr(unsafe.Pointer(&value))) // neither fails since Windows XP
	return value
}
