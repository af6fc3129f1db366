package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/store"
)

// format1 returns a desk with the fixtures, and their store in place.
func format1(t *testing.T) desk {
	d := newDesk(t)
	d.must(os.CopyFS(d.folder, os.DirFS("testdata/format1")))
	d.must(os.Rename(d.path("store"), d.path(".pith")))
	return d
}

// sums returns the hash of each of the files, or of every file if none is named.
func (d desk) sums(names ...string) map[string]string {
	if names == nil {
		names = d.files(".")
	}
	sums := map[string]string{}
	for _, name := range names {
		sums[name] = store.Sum([]byte(d.read(name)))
	}
	return sums
}

func TestGCKnowsAStoreOfFormat1(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	d := format1(t)
	names := d.files(".")
	before := d.sums()
	d.pith(0, "gc", "--grace", "0").prints("Freed nothing", "notebooks refer to: 3")
	if diff := cmp.Diff(before, d.sums(names...)); diff != "" {
		t.Error(diff)
	}
}

func TestANewerStoreIsRefusedByEveryCommand(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	d := format1(t)
	d.write(".pith/format.json", `{"format": 2}`)
	before := d.sums()
	for _, call := range []string{"run study", "run study --fresh", "export study -o a.html", "export study -o a.zip", "gc --grace 0", "serve --no-browser --addr 127.0.0.1:0"} {
		d.pith(statusFailed, strings.Fields(call)...).says(".pith was written by a newer Pith (format 2")
	}
	if diff := cmp.Diff(before, d.sums()); diff != "" {
		t.Error(diff)
	}
}

func TestNewerFilesAreRefusedByNameAndLeftUntouched(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	d := format1(t)
	d.write("later.pith.md", strings.Replace(d.read("study.pith.md"), "pith: 1", "pith: 2", 1))
	d.write("later.safetensors", strings.Replace(d.read("start.safetensors"), `"pith.format":"1"`, `"pith.format":"2"`, 1))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	index, err := archive.Create("pith-bundle.json")
	d.must(err)
	_, err = io.WriteString(index, `{"format": 2, "notebook": "study.pith.md"}`)
	d.must(errors.Join(err, archive.Close()))
	d.write("later.zip", packed.String())
	manifests, _ := filepath.Glob(d.path(".pith/manifests/*"))
	manifest := ".pith/manifests/" + filepath.Base(manifests[0])
	d.write(manifest, `{"format": 2, `+d.read(manifest)[1:])
	d.notebook(`load_model("later.safetensors")`)
	later := []string{"later.pith.md", "later.safetensors", "later.zip", manifest}
	before := d.sums(later...)

	const serve = "serve --no-browser --addr 127.0.0.1:0 "
	for _, c := range []struct {
		status     int
		call, name string
	}{
		{statusFailed, "run later", later[0]}, {statusFailed, "export later -o a.zip", later[0]}, {statusFailed, "run n", later[1]},
		{statusFailed, serve + "later.zip", later[2]}, {statusFailed, "export study -o a.html", manifest}, {statusFailed, "gc --grace 0", manifest},
		{0, "run study --set epochs=2", manifest},
	} {
		d.pith(c.status, strings.Fields(c.call)...).says(c.name, "a newer Pith")
	}
	s := d.serve()
	for _, c := range []struct{ method, path, name, want string }{
		{http.MethodGet, "/export/later.pith.md?as=html", later[0], "a newer Pith"},
		{http.MethodPost, "/upload?name=later.pith.md", later[0], "newer Pith"},
		{http.MethodPost, "/upload?name=later.safetensors", later[1], "a newer Pith"},
		{http.MethodPost, "/upload?name=later.zip", later[2], "is a Pith bundle"},
	} {
		if answer := s.ask(c.method, c.path, d.read(c.name)); !strings.Contains(answer, c.name) || !strings.Contains(answer, c.want) {
			t.Errorf("%s answers %s", c.path, answer)
		}
	}
	s.ask(http.MethodGet, "/export/study.pith.md?as=html", "")
	s.end(os.Interrupt)
	if made, _ := filepath.Glob(d.path("later*")); len(made) != 3 {
		t.Errorf("there are now %q", made)
	}
	if diff := cmp.Diff(before, d.sums(later...)); diff != "" {
		t.Error(diff)
	}
}
