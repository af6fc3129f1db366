//go:build unix

package host

import "golang.org/x/sys/unix"

// obtain returns zeroed memory from the operating system.
func obtain(bytes int) ([]byte, error) {
	return unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func release(memory []byte) error { return unix.Munmap(memory) }
