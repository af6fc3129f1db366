package host

import "golang.org/x/sys/unix"

// preferLargePages spares the processor's address cache on passes over large tensors. The kernel is free to refuse.
func preferLargePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
