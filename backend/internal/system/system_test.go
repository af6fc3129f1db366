package system

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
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

func TestTheClockMovesInSmallSteps(t *testing.T) {
	least := time.Hour
	for range 20 {
		began, step := Clock(), time.Duration(0)
		for step == 0 {
			step = Clock() - began
		}
		least = min(least, step)
	}
	if least < 0 || least > 100*time.Microsecond {
		t.Errorf("its smallest step is %v", least)
	}
}

func TestTicksDoNotOverflow(t *testing.T) {
	const year = 365 * 24 * 3600
	for _, perSecond := range []int64{10_000_000, 24_000_000, 3_000_000_000} {
		if got, want := fromTicks(year*perSecond+perSecond/4, perSecond), year*time.Second+time.Second/4; got != want {
			t.Errorf("at %d a second, got %v; want %v", perSecond, got, want)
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
