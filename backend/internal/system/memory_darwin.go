package system

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Resident makes the call behind libproc's proc_pidinfo, which Go reaches only through cgo.
func Resident(pid int) int64 {
	const aboutProcess, taskInfo = 2, 4
	var task struct {
		virtual, resident int64
		_                 [80]byte
	}
	_, _, failure := syscall.Syscall6(syscall.SYS_PROC_INFO, aboutProcess, uintptr(pid), taskInfo, 0, uintptr(unsafe.Pointer(&task)), unsafe.Sizeof(task))
	if failure != 0 {
		return 0
	}
	return task.resident
}

// Memory knows no containers.
func Memory() int64 {
	total, _ := unix.SysctlUint64("hw.memsize")
	return int64(total)
}
