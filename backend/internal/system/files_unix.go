//go:build unix

package system

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// RealPath returns where a path to something that exists leads, with every link followed.
func RealPath(path string) (string, error) { return filepath.EvalSymlinks(path) }

// IsLink reports whether a folder's entry of this type may lead elsewhere.
func IsLink(mode fs.FileMode) bool { return mode&fs.ModeSymlink != 0 }

// CheckNames refuses a path with a name in it that the system would not take for that of a plain file or folder.
func CheckNames(string) error { return nil }

// Replace writes a file under a temporary name beside it and renames that, so a crash leaves the old version or the
// new. It returns when the disk has both the file and its name. A file that exists keeps its permissions.
func Replace(path string, content []byte, permissions fs.FileMode) error {
	if err := renameio.WriteFile(path, content, permissions, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// Link makes a path lead to the file at target, which is relative to the path's folder, whatever was there before.
func Link(target, path string) error { return renameio.Symlink(target, path) }

// Publish renames a file that is open for writing. Nothing more may be written to it.
func Publish(file *os.File, path string) error { return os.Rename(file.Name(), path) }

// Hold keeps RemoveUnheld in any process from removing an open file. Where a disk has no locks, that removes nothing.
func Hold(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_SH) }

// Release closes a file that is held.
func Release(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN) // a mapping would keep the lock
	file.Close()
}

// RemoveUnheld removes a file that no process holds, and reports whether it did.
func RemoveUnheld(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && os.Remove(path) == nil
}

// Map returns the start of a file as memory that can only be read. It stays valid for as long as the process lives.
func Map(file *os.File, size int) ([]byte, error) {
	return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
}

// FreeBytes returns how much more the user may write to a folder's disk, if the disk tells.
func FreeBytes(folder string) (free float64, known bool) {
	var disk unix.Statfs_t
	err := unix.Statfs(folder, &disk)
	return float64(disk.Bavail) * float64(disk.Bsize), err == nil && disk.Blocks > 0
}
