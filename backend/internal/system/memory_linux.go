package system

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Resident returns the bytes of memory that a process occupies, or zero if that is unknown.
func Resident(pid int) int64 {
	resident, _ := occupied(pid)
	return resident
}

// occupied returns the bytes that a process occupies, and how many of them hold files.
func occupied(pid int) (resident, shared int64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size int64
	_, _ = fmt.Sscan(string(text), &size, &resident, &shared)
	return resident * int64(os.Getpagesize()), shared * int64(os.Getpagesize())
}

// Memory returns the bytes of memory that the machine has, or the container if it has less. Zero is unknown.
func Memory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	total := int64(info.Totalram) * int64(info.Unit)
	for _, file := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(file)
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			total = min(total, limit)
		}
	}
	return total
}
