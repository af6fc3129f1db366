//go:build (linux || darwin) && !pith_static

package mpi

import (
	"os/exec"
	"syscall"

	"github.com/ebitengine/purego"
)

// openLibrary returns a function that gives the address of a symbol, or zero. The symbols become global, because Open
// MPI's plug-ins look for them there.
func openLibrary(path string) (func(name string) uintptr, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	return func(name string) uintptr {
		address, _ := purego.Dlsym(handle, name)
		return address
	}, err
}

// invoke calls a C function that returns an int.
//
//go:uintptrescapes
func invoke(function uintptr, args ...uintptr) int32 {
	result, _, _ := purego.SyscallN(function, args...)
	return int32(result)
}

// Detach gives a command a session of its own. No signal to its parent's group reaches it, and an ssh that wants a password
// fails, where it would otherwise wait unseen.
func Detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
