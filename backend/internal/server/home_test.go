package server

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pith/backend/internal/store"
	"pith/backend/internal/worker"
	"pith/notebooks"
)

func TestBlurbs(t *testing.T) {
	for text, want := range map[string]blurb{
		"---\npith: 1\n---\n# A *b* `c.py` \\#1 &amp; d\n\nIt runs v1.5 of\n[this](x). And more.": {"A b c.py #1 & d", "It runs v1.5 of this."},
		"\ufeff---\r\npith: 1\r\n---\r\nTitle\r\n=====\r\nNo stop\r\n":                            {"Title", "No stop"},
		"```starlark\n# a comment\n```\n## Later\n":                                               {"Later", ""},
		"---\rpith: 1\r---\r# Old Mac\r":                                                          {"Old Mac", ""},
		"Only prose.":                                                                             {},
	} {
		if got := readBlurb(fstest.MapFS{"a": {Data: []byte(text)}}, "a"); got != want {
			t.Errorf("%q gives %q, not %q", text, got, want)
		}
	}
}

func TestEveryExampleIsListedAndOpensAsACopy(t *testing.T) {
	b := newBench(t)
	b.restart(func(o *Options) { o.Examples = notebooks.FS })
	rows := b.server.listExamples()
	top, _ := filepath.Glob("../../../notebooks/*.pith.md")
	below, _ := filepath.Glob("../../../notebooks/*/*.pith.md")
	below = slices.DeleteFunc(below, func(file string) bool { return filepath.Base(filepath.Dir(file)) == "labs" }) // They hold solutions.
	if len(rows) != len(top)+len(below) || rows[0].Path != tourName {
		t.Errorf("the examples are %v", rows)
	}
	for _, row := range rows {
		text, err := notebooks.FS.ReadFile(row.Path)
		b.must(err)
		_, first := b.act("/example"+row.Route, "")
		_, again := b.act("/example"+row.Route, "")
		b.write(first.Notebook, "changed")
		_, fresh := b.act("/example"+row.Route, "")
		if first.Notebook != row.Name || again.Link != first.Link || b.read(row.Name) != "changed" || b.read(fresh.Notebook) != string(text) {
			t.Errorf("%s opens as %s, %s and %s", row.Path, first.Notebook, again.Notebook, fresh.Notebook)
		}
		if !strings.Contains(string(text), "\n# "+row.Title+"\n") || !strings.HasSuffix(row.Summary, ".") || strings.Contains(row.Summary, ". ") {
			t.Errorf("%s has the blurb %q", row.Path, row.blurb)
		}
	}
}

func TestTheListOfFiles(t *testing.T) {
	b := newBench(t)
	for _, name := range []string{
		"m.onnx", "deep/down/w.safetensors", "notes.txt", ".hidden/m.onnx", "figures/one.png",
		"pets/cat/1.jpg", "pets/dog/1.jpg", "pets/dog/look.pith.md/x", "sets/split/train/a/1.png", "sets/split/train/b/1.png", "sets/split/val/a/1.png",
		"sets/split/val/inside.pith.md", "sets/digits/train-images-idx3-ubyte.gz",
		"labs/1/plot.png", "labs/1/one.pith.md", "labs/2/plot.png", "labs/2/two.pith.md",
	} {
		b.write(name, "12345")
	}
	for folder, names := range map[string][]string{".": {"out/curve.csv", "gone.csv"}, "labs/1": {"small.onnx"}} {
		results, err := store.Open(filepath.Join(b.folder, folder))
		b.must(err)
		for _, name := range names {
			b.must(results.Export(filepath.Join(b.folder, folder, name), make([]byte, 1500), false))
		}
	}
	b.must(os.Remove(filepath.Join(b.folder, "gone.csv")))

	found, got := surveyFolder(realRoot(b.server.files)), map[string]string{}
	for _, row := range b.server.listFiles(found) {
		if got[row.Path] = row.Kind; row.Kind != "Data" {
			got[row.Path] += ", " + row.Size
		}
	}
	if want := map[string]string{
		"m.onnx": "Model, 5 B", "deep/down/w.safetensors": "Model, 5 B", "out/curve.csv": "Export, 1.5 kB", "labs/1/small.onnx": "Exported model, 1.5 kB",
		"pets": "Data", "sets/split": "Data", "sets/digits": "Data",
	}; !maps.Equal(got, want) {
		t.Errorf("the files are %q", got)
	}
	if slices.Sort(found.notebooks); !slices.Equal(found.notebooks, []string{"a.pith.md", "labs/1/one.pith.md", "labs/2/two.pith.md", "sets/split/val/inside.pith.md"}) {
		t.Errorf("the notebooks are %q", found.notebooks)
	}
	if _, body := b.get("/size/sets/split"); body != `{"files":"4 files","size":"20 B"}`+"\n" {
		t.Errorf("the size is %s", body)
	}
}

// fillDataSet makes a folder for each class, of links to one empty picture.
func fillDataSet(t testing.TB, folder string, classes, each int) {
	for class := range classes {
		first := filepath.Join(folder, fmt.Sprint(class), "0.jpg")
		err := os.MkdirAll(filepath.Dir(first), 0o777)
		if err == nil {
			err = os.WriteFile(first, nil, 0o666)
		}
		for i := 1; i < each && err == nil; i++ {
			err = os.Link(first, filepath.Join(filepath.Dir(first), fmt.Sprint(i, ".jpg")))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestADataSetIsNotReadThrough(t *testing.T) {
	b := newBench(t)
	fillDataSet(t, filepath.Join(b.folder, "photos", "train"), 3, maxDataEntries/2)
	b.write("x/y/z/w/deep.pith.md", "")
	found := surveyFolder(b.folder)
	if found.read+found.glanced > maxDataEntries+1000 || !found.complete || len(found.notebooks) != 2 || !slices.Equal(found.data, []string{"photos"}) {
		t.Errorf("found %+v", found)
	}
}

func BenchmarkHomeBesideAMillionFiles(b *testing.B) {
	folder := b.TempDir()
	fillDataSet(b, filepath.Join(folder, "photos", "train"), 1000, 1000)
	s, err := New(Options{Folder: folder, Worker: worker.Config{Workspace: folder}, Token: "t", Static: fstest.MapFS{}, Examples: notebooks.FS})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		w := httptest.NewRecorder()
		if s.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost/?token=t", nil)); !strings.Contains(w.Body.String(), "/size/photos") {
			b.Fatal(w.Body)
		}
	}
}
