package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/bundle"
)

const smallStudy = `data = load_data("fashion-mini").sample(train=20, val=10)
base = train(load_model("start/first.safetensors"), data, epochs=param("epochs", 1), batch=10)`

func (d desk) study() {
	d.Helper()
	start, err := os.ReadFile("testdata/format1/start.safetensors")
	d.must(err)
	d.write("start/first.safetensors", string(start))
	d.notebook(smallStudy, "int8 = quantize(base, data, samples=10)\nexport(int8, \"out/small.onnx\")\nprint(len(base.history), evaluate(int8, data).loss)")
}

// files lists a folder's files by their paths from it.
func (d desk) files(folder string) (names []string) {
	d.Helper()
	d.must(fs.WalkDir(os.DirFS(d.path(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestABundleTrainsNothingAndKeepsToItself(t *testing.T) {
	t.Parallel()
	author := newDesk(t)
	author.study()
	author.write("private.txt", "not named by the notebook")
	author.write("other.pith.md", "```starlark\nd = synthetic_data((1, 28, 28), 2, 4)\ntrain(build_model(\"lenet\", d), d)\n```\n")
	author.pith(0, "run", "other")
	printed := author.pith(0, "run", "n", "--set", "epochs=2").stdout
	author.pith(0, "export", "n", "-o", "study.zip")

	// The reader keeps the bundle inside a workspace of their own.
	reader := newDesk(t)
	reader.notebook("1")
	reader.pith(0, "run", "n")
	reader.write("study.zip", author.read("study.zip"))
	before := reader.files(".pith")
	opened, err := bundle.Open(reader.path("study.zip"), reader.folder)
	reader.must(err)
	visible := slices.DeleteFunc(reader.files("study-bundle"), func(name string) bool { return strings.HasPrefix(name, ".pith/") })
	want := []string{"n.pith.md", "out/small.onnx", "start/first.safetensors", "stored-models/01-train.safetensors", "stored-models/02-quantize.safetensors"}
	if results, _ := os.ReadDir(reader.path("study-bundle/.pith/results")); !slices.Equal(visible, want) || len(results) != 3 {
		t.Errorf("the bundle holds %q and %d results", visible, len(results))
	}

	reader.pith(0, "export", filepath.Join(opened.Folder, opened.Notebook), "-o", "page.html")
	if page := reader.read("page.html"); !strings.Contains(page, printed) || !strings.Contains(page, "epochs = 2") || strings.Contains(page, "Stale:") {
		t.Errorf("the bundle's outputs are not those of the run, which printed %q", printed)
	}
	again := reader.pith(0, "run", "study-bundle/n", "--set", "epochs=2").says("train: a stored result", "quantize: a stored result")
	if again.stdout != printed || strings.Contains(again.stderr, "train: epoch") {
		t.Errorf("the bundle printed %q, not %q, and said\n%s", again.stdout, printed, again.stderr)
	}
	if after := reader.files(".pith"); !slices.Equal(before, after) {
		t.Errorf("the enclosing store went from %q to %q", before, after)
	}
	reader.study()
	reader.pith(0, "run", "n", "--set", "epochs=2").says("train: epoch 2/2")
	reader.pith(2, "serve", "study.zip", "--workspace", ".").says("leave --workspace out")
}

func TestABundleOfFormat1Opens(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	opened, err := bundle.Open("testdata/format1/study.zip", d.folder)
	d.must(err)
	printed, err := os.ReadFile("testdata/format1/printed.txt")
	d.must(err)
	d.pith(0, "export", filepath.Join(opened.Folder, opened.Notebook), "-o", "page.html")
	if page := d.read("page.html"); !strings.Contains(page, string(printed)) || !strings.Contains(page, "polyline") {
		t.Errorf("the page lacks the curve, or %q", printed)
	}
	d.notebook(`print(len(load_model("study-bundle/stored-models/01-train.safetensors").history))`)
	d.pith(0, "run", "n").prints("2\n")
}

func TestExportRunsNothingAndMarksWhatIsStale(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.notebook("a = 6", "print(a * 7)", "print('apart')")
	d.pith(0, "run", "n")
	d.notebook("a = 8", "print(a * 7)", "print('apart')", "export(table([{'a': 1}]), 'made.csv')")
	d.pith(0, "export", "n", "-o", "n.html").says("stale or have not run")
	page := d.read("n.html")
	if !strings.Contains(page, "42\n") || strings.Count(page, "Stale:") != 2 || strings.Count(page, ">Not run<") != 1 || slices.Contains(d.files("."), "made.csv") {
		_, body, _ := strings.Cut(page, "<body")
		t.Errorf("the page is\n%s", body)
	}
}

func TestExportChecksItsCall(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.notebook("1")
	d.pith(2, "export", "n").says("-o must name a file that ends in .html or .zip")
	d.pith(2, "export", "n", "-o", "n.pith.md").says(`not "n.pith.md"`)
	d.pith(2, "export", "absent", "-o", "a.html").says("there is no notebook absent")
	d.pith(2, "export", "n", "-o", "a.html", "--with-data").says("--with-data is for a bundle")
	d.pith(1, "export", "n", "-o", "absent/a.zip").says("cannot write absent/a.zip: no such file")
	d.write("cut.zip", "PK\x03\x04")
	d.pith(1, "serve", "cut.zip").says("cut.zip")
}
