package cache

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDamageReadsAsAbsence(t *testing.T) {
	c := Cache(filepath.Join(t.TempDir(), "new"))
	c.Put("other", []byte("another kernel"))
	for name, damage := range map[string]func(entry []byte) []byte{
		"emptied":     func([]byte) []byte { return nil },
		"cut short":   func(entry []byte) []byte { return entry[:len(entry)-1] },
		"a bit wrong": func(entry []byte) []byte { entry[len(entry)-2] ^= 1; return entry },
		"misplaced":   func([]byte) []byte { entry, _ := os.ReadFile(c.path("other")); return entry },
	} {
		c.Put("key", []byte("kernel"))
		if value, ok := c.Get("key"); !ok || string(value) != "kernel" {
			t.Fatalf("stored a kernel, and got back %q", value)
		}
		entry, _ := os.ReadFile(c.path("key"))
		if err := os.WriteFile(c.path("key"), damage(entry), 0o600); err != nil {
			t.Fatal(err)
		}
		if value, ok := c.Get("key"); ok {
			t.Errorf("an entry that was %s gave %q", name, value)
		}
	}
}

func TestAnUnusableCacheKeepsNothing(t *testing.T) {
	for _, c := range []Cache{"", Cache(filepath.Join(os.DevNull, "folder"))} {
		c.Put("key", []byte("kernel"))
		if _, ok := c.Get("key"); ok {
			t.Errorf("the cache %q kept an entry", c)
		}
	}
}

func TestTheEmulatorSharesNothingWithAGPU(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("CUDA_EMULATOR", "1")
	Default().Put("key", []byte("host code"))
	if _, ok := Default().Get("key"); !ok {
		t.Error("the emulator's cache kept nothing")
	}
	t.Setenv("CUDA_EMULATOR", "")
	if _, ok := Default().Get("key"); ok {
		t.Error("a GPU would load the emulator's code")
	}
}
