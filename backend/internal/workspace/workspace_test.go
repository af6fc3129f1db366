package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes folders in a new one, and returns the real path of that.
func tree(t *testing.T, folders ...string) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, folder := range folders {
		must(t, os.MkdirAll(filepath.Join(top, folder), 0o777))
	}
	return top
}

func TestFind(t *testing.T) {
	top := tree(t, "home/.pith", "home/loose/deep", "home/study/.pith", "home/study/a/b", "other")
	top, err := Resolve(top)
	must(t, err)
	t.Setenv("HOME", filepath.Join(top, "home"))
	t.Chdir(top)
	for _, c := range [][3]string{
		{"", "home/study/a/b", "home/study"},
		{"", "home/study", "home/study"},
		{"", "home/loose/deep", "home/loose/deep"},
		{"", "home", "home"},
		{"other", "home/study/a", "other"},
	} {
		if got, err := Find(c[0], c[1]); err != nil || got != filepath.Join(top, c[2]) {
			t.Errorf("Find(%q, %q) = %q, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
	if _, err := Find("absent", "home"); err == nil || !strings.Contains(err.Error(), "no folder absent") {
		t.Errorf("got %v", err)
	}
}

func TestATildeIsTheHomeFolder(t *testing.T) {
	top, err := Resolve(tree(t, "space", "sets"))
	must(t, err)
	t.Setenv("HOME", top)
	guard, err := NewGuard(filepath.Join(top, "space"), filepath.Join(top, "space"), []string{filepath.Join(top, "sets")})
	must(t, err)
	if got, err := guard.Readable("~/sets/cats"); got != filepath.Join(top, "sets/cats") {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := guard.Writable("~/m.onnx"); err == nil || !strings.Contains(err.Error(), "outside the workspace") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestGuard(t *testing.T) {
	top := tree(t, ".hidden/space/book", ".hidden/space/.pith", ".hidden/space2", ".hidden/.sets/.git", ".hidden/outside")
	top = filepath.Join(top, ".hidden") // only the names below a root count as hidden
	for link, target := range map[string]string{
		"out": "../../outside", "sets": "../../.sets", "store": "../.pith", ".alias": ".", "up": "..",
		"dangling": "../../outside/new", "loop": "loop",
	} {
		must(t, os.Symlink(target, filepath.Join(top, "space/book", link)))
	}
	must(t, os.Symlink("space", filepath.Join(top, "shortcut")))
	must(t, syscall.Mkfifo(filepath.Join(top, "space/book/pipe"), 0o666))
	guard, err := NewGuard(filepath.Join(top, "shortcut"), filepath.Join(top, "shortcut/book"), []string{filepath.Join(top, ".sets")})
	must(t, err)

	// Each answer is where the path leads, or else a part of the refusal.
	for path, want := range map[string][2]string{
		"a.onnx":                      {"/space/book/a.onnx", "/space/book/a.onnx"},
		"./new/../../deep/a..b":       {"/space/deep/a..b", "/space/deep/a..b"},
		"up/a":                        {"/space/a", "/space/a"},
		filepath.Join(top, "space/a"): {"/space/a", "/space/a"},
		"sets/a":                      {"/.sets/a", "write only inside"},
		"../../.sets/a":               {"/.sets/a", "write only inside"},
		"../../space2/a":              {"--data FOLDER", "outside the workspace"},
		filepath.Join(top, "outside"): {"outside the workspace", "outside the workspace"},
		"out/a":                       {"leads to", "leads to"},
		"dangling":                    {"leads nowhere", "leads nowhere"},
		"loop":                        {"cannot be reached", "cannot be reached"},
		".env":                        {"starts with a dot", "starts with a dot"},
		"../.pith/format.json":        {"starts with a dot", "starts with a dot"},
		"store/format.json":           {"starts with a dot", "starts with a dot"},
		".alias/a":                    {"starts with a dot", "starts with a dot"},
		"sets/.git/config":            {"starts with a dot", "outside the workspace"},
		"pipe":                        {"neither a file nor a folder", "neither a file nor a folder"},
		"":                            {"not a path", "not a path"},
	} {
		for i, ask := range []func(string) (string, error){guard.Readable, guard.Writable} {
			got, err := ask(path)
			if allowed := want[i][0] == '/'; allowed && got != top+want[i] || !allowed && (err == nil || !strings.Contains(err.Error(), want[i])) {
				t.Errorf("%q (write: %v) gives %q, %v; want %q", path, i == 1, got, err, want[i])
			}
		}
	}
	if got := guard.Name(filepath.Join(top, "space/book/a.onnx")); got != "book/a.onnx" {
		t.Errorf("the name is %q", got)
	}
}
