package affinity

import (
	"errors"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Allowed returns the processors that a process may run on, or nothing if that cannot be told.
func Allowed(pid int) (processors []int) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(pid, &set) != nil {
		return nil
	}
	for cpu := range int(8 * unsafe.Sizeof(set)) {
		if set.IsSet(cpu) {
			processors = append(processors, cpu)
		}
	}
	return processors
}

// Pin keeps every thread of this process, and what they start, on some processors.
func Pin(processors []int) error {
	var set unix.CPUSet
	for _, cpu := range processors {
		set.Set(cpu)
	}
	// A thread that is not pinned yet may start another, so the list is read until it shows nothing new.
	for pinned, again := map[int]bool{}, true; again; {
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		again = false
		for _, thread := range threads {
			id, err := strconv.Atoi(thread.Name())
			if err != nil || pinned[id] {
				continue
			}
			if err := unix.SchedSetaffinity(id, &set); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
			pinned[id], again = true, true
		}
	}
	return nil
}
