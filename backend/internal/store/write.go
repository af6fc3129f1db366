package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"

	"pith/backend/internal/system"
)

// The reasons for which the store has nothing to give.
var (
	ErrMissing = errors.New("nothing is stored")
	ErrDamaged = errors.New("what is stored is damaged")
	ErrNewer   = errors.New("written by a newer Pith")
)

func newer(path string, format int) error {
	return fmt.Errorf("%s was %w (format %d, and this one reads up to %d); upgrade Pith", path, ErrNewer, format, Format)
}

// These are variables so that tests can fill the disk at each write in turn.
var replace, freeBytes = system.Replace, system.FreeBytes

// Replace writes a file atomically and durably. Its error names that file, and not the temporary one, which nobody asked for.
func Replace(path string, content []byte) error {
	err := replace(path, content, 0o666)
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		err = &fs.PathError{Op: "write", Path: path, Err: cause}
	}
	return explainFull(err)
}

// write is Replace, and makes the file's folder if need be.
func write(path string, content []byte) error {
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return Replace(path, content)
}

// makeFolder makes a folder and those above it, durably.
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err := makeFolder(parent); err != nil {
			return err
		}
		defer func() { _ = system.SyncFolder(parent) }() // A disk that fails here fails the write that follows.
	}
	return explainFull(os.MkdirAll(path, 0o777))
}

// mark makes an empty file, whose name is all that it says. Most disks take one even when they are full.
func mark(path string) error {
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o666)
	if err != nil {
		return explainFull(err)
	}
	return file.Close()
}

// absent reports that nothing is at a path. Where that cannot be told, something may be.
func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// sealed is a JSON value with the checksum of its text.
type sealed struct {
	SHA256 string          `json:"sha256"`
	Value  json.RawMessage `json:"value"`
}

func seal(value []byte) []byte {
	return fmt.Appendf(nil, "{\"sha256\": %q, \"value\": %s}\n", Sum(value), value)
}

// laterFormat is how a sealed file of any format but the first begins, so that its start alone tells.
var laterFormat = regexp.MustCompile(`^\s*\{\s*"format"\s*:\s*(\d{1,9})`)

func checkFormat(path string, start []byte) error {
	if match := laterFormat.FindSubmatch(start); match != nil {
		if format, _ := strconv.Atoi(string(match[1])); format > Format {
			return newer(path, format)
		}
	}
	return nil
}

// mayReplace refuses a sealed file that a newer Pith wrote.
func mayReplace(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return nil // The write will tell.
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 64))
	return checkFormat(path, start)
}

func writeSealed(path string, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		err = mayReplace(path)
	}
	if err != nil {
		return err
	}
	return write(path, seal(text))
}

func readSealed(path string, value any) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrMissing
	} else if err == nil {
		err = checkFormat(path, text)
	}
	if err != nil {
		return err
	}
	var file sealed
	if json.Unmarshal(text, &file) != nil || Sum(bytes.TrimSpace(file.Value)) != file.SHA256 || json.Unmarshal(file.Value, value) != nil {
		return ErrDamaged
	}
	return nil
}

// dropSealed removes a sealed file, if there is one.
func dropSealed(path string) error {
	if err := mayReplace(path); err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
