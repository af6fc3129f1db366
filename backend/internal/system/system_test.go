package system

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWindowsNames(t *testing.T) {
	for want, paths := range map[string][]string{
		"":              {`models\net.onnx`, "../a b/./c", `\Users\Zoë\.pith`, "console.txt", "com10", "nul-model", "a.con", "PITH~1"},
		"cannot hold":   {"net.onnx:stream", `a\net.onnx::$DATA`, "run 12:30/net.onnx", "what?", "*.png", "a\tb", `"a"`},
		"cannot end in": {"net.", "net ", `a.\b`, "...", ".. /x"},
		"of a device":   {"NUL", "a/con", "aux.onnx", "Prn.tar.gz", `COM1\x`, "lpt9 .txt", "com²", "CONOUT$"},
	} {
		for _, path := range paths {
			if err := checkWindowsNames(path); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%q: the error is %v, and should say %q", path, err, want)
			}
		}
	}
}

func TestTheCacheMovesOnEverySystem(t *testing.T) {
	want := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", want)
	if got, err := CacheFolder(); got != want || err != nil {
		t.Errorf("got %q, %v; want %s", got, err, want)
	}
}

func TestAHeldFileIsNotRemoved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "blob")
	if err := Replace(path, []byte("pixels"), 0o666); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	if Hold(file); RemoveUnheld(path) {
		t.Error("it was removed while held")
	}
	if Release(file); !RemoveUnheld(path) {
		t.Error("it was not removed once released")
	}
}
