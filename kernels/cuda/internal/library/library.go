// Package library finds shared libraries at run time and binds their functions, without cgo.
//
// NVIDIA's libraries are often not on the loader's path, but inside a toolkit, a conda environment or a Python
// package. Find looks in all of those.
package library

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// Library is a loaded shared library. It stays loaded until the process ends.
type Library struct {
	// Path is the file that was loaded. For one on the loader's path, it is only a name until Bind has been called.
	Path   string
	handle uintptr
}

// Open loads a file, or a bare name from the loader's path.
func Open(path string) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	return &Library{Path: path, handle: handle}, nil
}

// Find loads the library with this file name from the loader's path, or else from the first of Folders that has it.
func Find(name string) (*Library, error) {
	if lib, err := Open(name); err == nil {
		return lib, nil
	}
	var broken []error
	for _, path := range Glob(Folders(), name) {
		lib, err := Open(path)
		if err == nil {
			return lib, nil
		}
		broken = append(broken, err)
	}
	if broken != nil {
		return nil, fmt.Errorf("%s cannot be loaded: %w", name, errors.Join(broken...))
	}
	return nil, fmt.Errorf("%s is not on the loader's path, in CUDA_HOME, or in the active conda or Python environment", name)
}

// Bind points each function variable at the symbol that its key names.
func (l *Library) Bind(functions map[string]any) error {
	for name, function := range functions {
		address, err := purego.Dlsym(l.handle, name)
		if err != nil {
			return fmt.Errorf("%s has no function %s: it is too old or damaged", l.Path, name)
		}
		purego.RegisterFunc(function, address)
		if !filepath.IsAbs(l.Path) {
			l.locate(address)
		}
	}
	return nil
}

// locate asks the loader which file holds an address.
func (l *Library) locate(address uintptr) {
	dladdr, err := purego.Dlsym(purego.RTLD_DEFAULT, "dladdr")
	if err != nil {
		return
	}
	var info struct {
		file *byte
		_    [3]uintptr
	}
	if found, _, _ := purego.SyscallN(dladdr, address, uintptr(unsafe.Pointer(&info))); int32(found) != 0 {
		l.Path = filepath.Clean(unix.BytePtrToString(info.file))
	}
}

// LoadNeighbours loads the files beside l that match a pattern, and returns how many there are. A library that later
// asks for one of them by name then gets it, although their folder is not on the loader's path. One that does not load
// is skipped: it may never be needed.
func (l *Library) LoadNeighbours(pattern string) int {
	paths := Glob([]string{filepath.Dir(l.Path)}, pattern)
	for _, path := range paths {
		_, _ = Open(path)
	}
	return len(paths)
}

// Folders lists the folders off the loader's path that may hold NVIDIA's libraries, those that the user chose first.
func Folders() []string {
	var prefixes []string
	for _, name := range []string{"CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"} {
		prefixes = append(prefixes, os.Getenv(name))
	}
	if python, err := exec.LookPath("python3"); err == nil {
		prefixes = append(prefixes, filepath.Dir(filepath.Dir(python)))
	}
	if home, err := os.UserHomeDir(); err == nil {
		prefixes = append(prefixes, filepath.Join(home, ".local"))
	}
	return Under(append(prefixes, "/usr/local/cuda", "/opt/cuda", "/usr/local", "/usr")...)
}

// Under lists the library folders of toolkits, conda environments and Python installations with these prefixes.
func Under(prefixes ...string) []string {
	var folders []string
	for _, prefix := range prefixes {
		for _, pattern := range []string{"lib64", "lib", "targets/*/lib", "lib/python3*/*-packages/nvidia/*/lib"} {
			folders = append(folders, Glob([]string{prefix}, pattern)...)
		}
	}
	return folders
}

// Glob lists the paths that match a pattern in each folder in turn. It skips folders that are not absolute, so that
// no code is ever loaded from wherever the program happens to run.
func Glob(folders []string, pattern string) []string {
	var paths []string
	for _, folder := range folders {
		if !filepath.IsAbs(folder) {
			continue
		}
		names, _ := fs.Glob(os.DirFS(folder), pattern) // fails only for a malformed pattern
		for _, name := range names {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}
