//go:build !linux && !darwin

package mpi

import (
	"errors"
	"os/exec"
)

func openLibrary(string) (func(name string) uintptr, error) {
	return nil, errors.New("it runs only on Linux and macOS")
}

func invoke(uintptr, ...uintptr) int32 { panic("no library has been opened") }

// Detach has no launcher to serve here.
func Detach(*exec.Cmd) {}
