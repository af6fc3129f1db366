package system

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// RealPath asks the system for the name of the opened file. Unlike filepath.EvalSymlinks, that follows junctions. It
// also spells each name as the disk does, whatever the case, and in full where it was shortened like PITH~1.
func RealPath(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	buffer := make([]uint16, windows.MAX_PATH)
	for {
		n, err := windows.GetFinalPathNameByHandle(windows.Handle(file.Fd()), &buffer[0], uint32(len(buffer)), 0)
		if err != nil {
			// The error is not wrapped, since some disks answer "not found", and the file is there.
			return "", errors.New("the disk does not tell where it leads: " + err.Error())
		}
		if int(n) < len(buffer) {
			break
		}
		buffer = make([]uint16, n+1)
	}
	final := windows.UTF16ToString(buffer)
	if share, remote := strings.CutPrefix(final, `\\?\UNC\`); remote {
		return `\\` + share, nil
	}
	return strings.TrimPrefix(final, `\\?\`), nil
}

// IsLink counts junctions, which Go calls irregular.
func IsLink(mode fs.FileMode) bool { return mode&(fs.ModeSymlink|fs.ModeIrregular) != 0 }

// CheckNames refuses devices, streams, and names that Windows would silently change.
func CheckNames(path string) error { return checkWindowsNames(path[len(filepath.VolumeName(path)):]) }

// Replace waits a little for whoever has the old file open: another Pith that reads it, or a virus scanner.
// The new file takes its permissions from the folder.
func Replace(path string, content []byte, _ fs.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"*")
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Sync()); err == nil {
		err = Publish(draft, path)
	}
	if err != nil {
		draft.Close()
		_ = os.Remove(draft.Name())
	}
	return err
}

// Link falls back on a copy, since a symbolic link takes Developer Mode or an administrator.
func Link(target, path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if os.Symlink(target, path) == nil {
		return nil
	}
	content, err := os.ReadFile(filepath.Join(filepath.Dir(path), target))
	if err != nil {
		return err
	}
	return Replace(path, content, 0)
}

// Publish closes the file first, and tries for some seconds while either name is in use.
func Publish(file *os.File, path string) error {
	if err := file.Close(); err != nil {
		return err
	}
	for pause := time.Millisecond; ; pause *= 2 {
		err := os.Rename(file.Name(), path)
		inUse := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if !inUse || pause > 2*time.Second {
			return err
		}
		time.Sleep(pause)
	}
}

// Hold has nothing to do: being open is enough.
func Hold(*os.File) {}

// Release leaves a mapped file held until its process ends.
func Release(file *os.File) { file.Close() }

// RemoveUnheld leaves it to the system to refuse.
func RemoveUnheld(path string) bool { return os.Remove(path) == nil }

// Map makes a view, which keeps its mapping alive.
func Map(file *os.File, size int) ([]byte, error) {
	mapping, err := windows.CreateFileMapping(windows.Handle(file.Fd()), nil, windows.PAGE_READONLY, 0, 0, nil)
	if err != nil {
		return nil, err
	}
	view, err := windows.MapViewOfFile(mapping, windows.FILE_MAP_READ, 0, 0, uintptr(size))
	if err = errors.Join(err, windows.CloseHandle(mapping)); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, view)), size), nil
}

// FreeBytes respects the user's quota.
func FreeBytes(folder string) (free float64, known bool) {
	var available uint64
	name, err := windows.UTF16PtrFromString(folder + `\`)
	known = err == nil && windows.GetDiskFreeSpaceEx(name, &available, nil, nil) == nil
	return float64(available), known
}
