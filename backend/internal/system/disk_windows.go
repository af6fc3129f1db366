package system

import (
	"errors"

	"golang.org/x/sys/windows"
)

// SyncFolder leaves the names to the disk's journal.
func SyncFolder(string) error { return nil }

// DiskFull knows Windows' own numbers.
func DiskFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) || errors.Is(err, windows.ERROR_DISK_QUOTA_EXCEEDED)
}
