//go:build linux

package cuda

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pith/kernels/cuda/internal/installed"
)

// toolkit makes a folder with a cuda.h of some version, and perhaps a link stub.
func toolkit(t *testing.T, version, stub string) string {
	t.Helper()
	root := filepath.Join(t.TempDir(), "a toolkit")
	for path, text := range map[string]string{"include/cuda.h": "#define CUDA_VERSION " + version + "\n", stub + "/libcuda.so": ""} {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestMakeTakesTheFirstUsableToolkit(t *testing.T) {
	if _, err := exec.LookPath("make"); err != nil {
		installed.Missing(t, "make is not installed")
	}
	twelve, thirteen := toolkit(t, "12090", "lib64/stubs"), toolkit(t, "13000", "lib/stubs")
	for _, c := range []struct{ home, want, stubs string }{
		{twelve, twelve, "lib64/stubs"},
		{toolkit(t, "11080", "lib64/stubs"), thirteen, "lib/stubs"},
		{toolkit(t, "12090", "elsewhere"), thirteen, "lib/stubs"},
		{"", thirteen, "lib/stubs"},
	} {
		run := exec.Command("make", "-s", "-f", "-", "CUDA_HOME="+c.home)
		run.Stdin = strings.NewReader("include cuda.mk\nflags:\n\t@$(CUDA_ENV) printenv CGO_CFLAGS CGO_LDFLAGS\n")
		run.Env = []string{"PATH=" + os.Getenv("PATH"), "CONDA_PREFIX=" + thirteen}
		flags, err := run.CombinedOutput()
		for _, want := range []string{"cuda/include' '-I" + c.want + "/include'", "'-L" + c.want + "/" + c.stubs + "'"} {
			if err != nil || !strings.Contains(string(flags), want) {
				t.Errorf("with CUDA_HOME=%s the flags lack %s: %s %v", c.home, want, flags, err)
			}
		}
	}
}
