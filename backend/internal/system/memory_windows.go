package system

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// Resident is what Windows calls the working set.
func Resident(pid int) int64 {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return 0
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var counters struct {
		size, faults     uint32
		peak, workingSet uintptr
		_                [6]uintptr
	}
	_, _, _ = kernel32.NewProc("K32GetProcessMemoryInfo").Call(uintptr(process), uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters))
	return int64(counters.workingSet)
}

// Memory knows no containers.
func Memory() int64 {
	var status struct {
		size, load uint32
		physical   int64
		_          [6]int64
	}
	status.size = uint32(unsafe.Sizeof(status))
	_, _, _ = kernel32.NewProc("GlobalMemoryStatusEx").Call(uintptr(unsafe.Pointer(&status)))
	return status.physical
}
