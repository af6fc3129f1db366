//go:build unix && !linux

package system

import "syscall"

// wakeWhenOrphaned leaves it to POSIX, which hangs up on a stopped process group that has lost its parent.
func wakeWhenOrphaned(*syscall.SysProcAttr) {}
