// Package testenv finds the outside programs and data that some tests need. A test whose need is missing skips and
// says why, unless PITH_TEST_STRICT is set, as it is in CI: then it fails.
package testenv

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Missing ends a test that cannot run here.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("PITH_TEST_STRICT") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Program returns the path that the environment variable gives, or else that of the first name on PATH.
func Program(t testing.TB, variable string, names ...string) string {
	t.Helper()
	if path := os.Getenv(variable); path != "" {
		return path
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, "needs %s: install it, or set %s", names[0], variable)
	return ""
}

// Python returns an interpreter that has the modules.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	python := Program(t, "PITH_TEST_PYTHON", "python3")
	const probe = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))"
	if exec.Command(python, append([]string{"-c", probe}, modules...)...).Run() != nil {
		Missing(t, "needs Python with %s: install them, or set PITH_TEST_PYTHON", strings.Join(modules, ", "))
	}
	return python
}

// Run runs a program and returns its standard output. The test fails if the program does.
func Run(t testing.TB, program string, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", command, err, out, &stderr)
	}
	return out
}

// Folder returns the folder of data that the environment variable gives, or else the fallback.
func Folder(t testing.TB, what, variable, fallback string) string {
	t.Helper()
	folder, err := filepath.Abs(cmp.Or(os.Getenv(variable), fallback))
	if _, statErr := os.Stat(folder); err != nil || statErr != nil || os.Getenv(variable)+fallback == "" {
		Missing(t, "needs %s: set %s to its folder", what, variable)
	}
	return folder
}

// FashionMNIST returns the folder that holds the whole of Fashion-MNIST, by default that of Debian's package.
func FashionMNIST(t testing.TB) string {
	t.Helper()
	return Folder(t, "Fashion-MNIST (Debian's dataset-fashion-mnist)", "PITH_TEST_FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
}

// CIFAR10 returns a folder that holds CIFAR-10, or a sample of it, in its binary layout.
func CIFAR10(t testing.TB) string {
	t.Helper()
	return Folder(t, "CIFAR-10 in its binary layout", "PITH_TEST_CIFAR10", "")
}

// Root returns the repository's top folder.
func Root(t testing.TB) string {
	t.Helper()
	return filepath.Dir(strings.TrimSpace(string(Run(t, "go", "env", "GOMOD"))))
}

// Mpirun returns the path of Open MPI's launcher, and lets it run as root and on too few cores for the rest of the test.
func Mpirun(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"} {
		t.Setenv(name, "1")
	}
	t.Setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe") // as version 5 spells it
	return Program(t, "PITH_TEST_MPIRUN", "mpirun.openmpi", "mpirun")
}
