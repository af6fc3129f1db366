package library_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pith/kernels/cuda/internal/installed"
	"pith/kernels/cuda/internal/library"
)

// build compiles a library whose function answer returns a number.
func build(t *testing.T, path, number string) {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		installed.Missing(t, "there is no C compiler")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	cc := exec.Command("cc", "-shared", "-fPIC", "-x", "c", "-o", path, "-")
	cc.Stdin = strings.NewReader("int answer(void) { return " + number + "; }")
	if output, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestFindLooksInToolkitsAndEnvironments(t *testing.T) {
	for variable, folder := range map[string]string{
		"CUDA_HOME":    "lib64",
		"CUDA_PATH":    "targets/x86_64-linux/lib",
		"CONDA_PREFIX": "lib",
		"VIRTUAL_ENV":  "lib/python3.12/site-packages/nvidia/cudnn/lib",
		"HOME":         ".local/lib/python3.9/site-packages/nvidia/cu13/lib",
	} {
		t.Run(variable, func(t *testing.T) {
			prefix, name := filepath.Join(t.TempDir(), "odd [name]*"), "libpith"+variable+".so.1"
			path := filepath.Join(prefix, folder, name)
			build(t, path, "42")
			if _, err := library.Find(name); err == nil || !strings.Contains(err.Error(), name) {
				t.Fatalf("a library in no known folder gave %v", err)
			}
			t.Setenv(variable, prefix)
			lib, err := library.Find(name)
			if err != nil {
				t.Fatal(err)
			}
			var answer func() int32
			if err := lib.Bind(map[string]any{"answer": &answer}); err != nil || answer() != 42 || lib.Path != path {
				t.Errorf("loaded %s: %v", lib.Path, err)
			}
			if err := lib.Bind(map[string]any{"question": &answer}); err == nil || !strings.Contains(err.Error(), "question") {
				t.Errorf("a missing function gave %v", err)
			}
		})
	}
}

func TestADamagedLibraryIsNamedAndPassedOver(t *testing.T) {
	const name = "libpithdamaged.so.1"
	first, second := t.TempDir(), t.TempDir()
	damaged := filepath.Join(first, "lib", name)
	build(t, damaged, "1")
	if err := os.Truncate(damaged, 10); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CUDA_HOME", first)
	t.Setenv("CONDA_PREFIX", second)
	if _, err := library.Find(name); err == nil || !strings.Contains(err.Error(), damaged) {
		t.Errorf("a damaged library gave %v", err)
	}
	build(t, filepath.Join(second, "lib", name), "2")
	if _, err := library.Find(name); err != nil {
		t.Error(err)
	}
}

func TestNothingIsLoadedFromTheWorkingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	build(t, "lib/libpithlocal.so.1", "1")
	for _, prefix := range []string{"", "."} {
		t.Setenv("CUDA_HOME", prefix)
		if lib, err := library.Find("libpithlocal.so.1"); err == nil {
			t.Errorf("loaded %s", lib.Path)
		}
	}
}
