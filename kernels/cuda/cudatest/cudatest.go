// Package cudatest gives the tests that run under an emulator of CUDA a stand-in for NCCL.
package cudatest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// FaultVariable plants a fault in the stand-in. Its source lists them.
const FaultVariable = "STAND_IN_NCCL_FAULT"

// Emulated reports whether CUDA is the emulator.
func Emulated() bool { return os.Getenv("CUDA_EMULATOR") != "" }

// BuildNCCL compiles the stand-in from package cuda's testdata into a folder, and returns its path. A process finds it in
// place of NCCL if that folder leads its LD_LIBRARY_PATH, or once it has loaded the path.
func BuildNCCL(testdata, folder string) (string, error) {
	source, err := os.ReadFile(filepath.Join(testdata, "nccl.cpp")) // so that go test sees it change
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, "libnccl.so.2")
	compiler := exec.Command("g++", "-std=c++17", "-Wall", "-shared", "-fPIC", "-Wl,-z,lazy,-soname,libnccl.so.2", "-o", path, "-x", "c++", "-")
	compiler.Stdin = bytes.NewReader(source)
	if printed, err := compiler.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the stand-in for NCCL does not compile: %w\n%s", err, printed)
	}
	return path, nil
}
