//go:build unix

package system

import (
	"errors"
	"os"
	"syscall"
)

// SyncFolder makes the names in a folder survive a power failure. A folder that cannot be read, or whose disk has no
// such call, is left to the system.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err == nil {
		defer folder.Close()
		err = folder.Sync()
	}
	if errors.Is(err, os.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}

// DiskFull reports whether a write failed for want of room: on the disk, in the user's quota, or under a limit on the
// size of files.
func DiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}
