package main

import (
	"os"
	"path/filepath"
	"testing"
)

// The assembly holds the offset of every field that it reads, so it must be written again when a parameter changes.
func TestTheCommittedFilesAreCurrent(t *testing.T) {
	for name, want := range generate() {
		if got, err := os.ReadFile(filepath.Join("../internal/micro", name)); err != nil || string(got) != want {
			t.Errorf("%s is not what the generator writes (%v); run go generate ./kernels/cpu/...", name, err)
		}
	}
}
