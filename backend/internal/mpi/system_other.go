//go:build (!linux && !darwin) || pith_static

package mpi

import (
	"errors"
	"os/exec"
)

func openLibrary(string) (func(name string) uintptr, error) {
	return nil, errors.New("that takes a build of Pith for Linux or macOS that is not static")
}

func invoke(uintptr, ...uintptr) int32 { panic("no library has been opened") }

// Detach has no launcher to serve here.
func Detach(*exec.Cmd) {}
