package class

import (
	"archive/zip"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/lab"
	"pith/backend/protocol"
)

func TestHandingOutNeverOverwritesWork(t *testing.T) {
	r := newRoom(t, twoStudents+"Student C,c@example.org\nStudent D,d@example.org\n")
	r.write(of("student-d", "labs/one.pith.md"), "# Theirs already")
	r.write("labs/one.pith.md", cells(solved, "1"))
	r.hand("labs/one.pith.md")
	first, second := cells(lab.Blank, "1"), cells(lab.Blank, "2")
	a, b := r.student("student-a").open("labs/one.pith.md"), r.student("student-b").open("labs/one.pith.md")
	a.set(0, "answer = 1")
	r.must(os.Remove(r.path(of("student-c", "labs/one.pith.md"))))
	expect := func(when string, want map[string]string) {
		t.Helper()
		got := map[string]string{}
		for name := range r.tree(Home + "/students") {
			name = strings.TrimPrefix(name, Home+"/students/")
			if slug, path, _ := strings.Cut(name, "/"); !strings.Contains(path, "/.") { // A save may be under way.
				_, got[name] = r.student(slug).get("/source/" + path)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", when, diff)
		}
	}
	want := map[string]string{
		"student-a/labs/one.pith.md": cells("answer = 1", "1"), "student-b/labs/one.pith.md": first, "student-c/labs/one.pith.md": first,
		"student-d/labs/one.pith.md": "# Theirs already", "student-d/labs/one-revised.pith.md": first,
	}
	r.hand("labs/one.pith.md")
	expect("after handing out the same again", want)

	r.write("labs/one.pith.md", cells(solved, "2"))
	if said := r.hand("labs/one.pith.md"); !strings.Contains(said, "4 of 4") || !strings.Contains(said, "one-revised: Student A; Student D.") {
		t.Errorf("it says %s", said)
	}
	for _, name := range []string{"a/labs/one-revised", "b/labs/one", "c/labs/one", "d/labs/one-revised"} {
		want["student-"+name+".pith.md"] = second
	}
	expect("after a correction", want)
	r.must(b.until(func() bool { return b.Cells()[1].Source == "2" }))

	r.write("labs/one.pith.md", cells("# BEGIN SOLUTION\n"+private))
	if status, body := r.instructor().call(http.MethodPost, "/class/handout", "notebook=labs/one.pith.md"); status != http.StatusUnprocessableEntity {
		t.Errorf("a mark that is not closed gives %d: %s", status, body)
	}
	expect("after a refusal", want)
}

func TestWhatGoesWithAHandout(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.write("make.pith.md", cells(`export(build_model(lambda x: nn.dense(nn.flatten(x), 3), synthetic_data((1, 4, 4), 3, 8)), "base.safetensors")`))
	if status, text := r.instructor().open("make.pith.md").run(0); status != protocol.Done {
		t.Fatal(text)
	}
	for _, name := range []string{"labs/figure.png", "data/cat/1.png", "data/old.png"} {
		r.write(name, name)
	}
	for _, name := range []string{"labs/key.csv", "labs/small.onnx", "labs/kept.csv", "labs/two.pith.md", "data/.git/config", "data/key.pith.md", "data/out.csv"} {
		r.write(name, private)
	}
	r.write(of("student-b", "mine.csv"), private)
	r.must(os.Symlink(r.path(of("student-b", "mine.csv")), r.path("data/link.csv")))
	r.write("labs/one.pith.md", cells(
		`print(load_model("../base.safetensors").params)`,
		"# BEGIN HIDDEN\nf(\"key.csv\")\n# END HIDDEN\nexport(\n    f(m), \"small.onnx\")\nexport(t, \"../data/out.csv\")",
		`f("../data", "small.onnx", "kept.csv", "two.pith.md", "../roster.csv", ".", "..", "../`+Home+`", "`+r.path("labs/key.csv")+`")`,
	)+"\n![](figure.png)\n")

	var preview parcel
	r.instructor().decode(http.MethodGet, "/class/handout?notebook=labs/one.pith.md", "", &preview)
	want := []need{{"base.safetensors", false}, {"data", false}, {"labs/figure.png", true}, {"labs/kept.csv", false}}
	if !slices.Equal(preview.Files, want) || !preview.Stripped || len(preview.Notes) != 1 || !strings.Contains(preview.Notes[0], "Students cannot read") {
		t.Errorf("the preview is %+v", preview)
	}
	for range 2 {
		if o := r.instructor().act(http.MethodPost, "/class/handout", "notebook=labs/one.pith.md&keep=labs/kept.csv"); len(o.Notes) != 1 {
			t.Errorf("it says %v", o)
		}
		r.must(os.RemoveAll(r.path("data/old.png")))
	}
	shelf := slices.Sorted(maps.Keys(r.tree(Home + "/files")))
	if diff := cmp.Diff([]string{Home + "/files/base.safetensors", Home + "/files/data/cat/1.png", Home + "/files/labs/figure.png"}, shelf); diff != "" {
		t.Errorf("students can read:\n%s", diff)
	}

	a := r.student("student-a")
	if _, picture := a.get("/files/labs/figure.png"); picture != "labs/figure.png" || r.read(of("student-a", "data/cat/1.png")) != "data/cat/1.png" {
		t.Errorf("the student's picture is %q, or their data is missing", picture)
	}
	if status, text := a.open("labs/one.pith.md").run(0); status != protocol.Done || !strings.Contains(text, "51") { // 16 × 3 + 3
		t.Errorf("loading the model is %s: %s", status, text)
	}
}

func TestCollecting(t *testing.T) {
	r := newRoom(t, "Name,ID\nStudent A,1001\nstudent a,1002\n../..\\Élève,1003\nNUL,1004\n")
	r.write("lab.pith.md", cells("1"))
	r.hand("lab.pith.md")
	r.student("student-a").open("lab.pith.md").set(0, "unsaved = 1")
	r.write(of("student-a", `a\..\x.pith.md`), "odd")
	r.write(of("student-a", "x/other.pith.md"), "other")
	r.write(of("student-a", "model.onnx"), "model")
	r.must(os.Symlink(r.path("lab.pith.md"), r.path(of("student-a", "link.pith.md"))))
	r.must(os.Rename(r.path(of("student-a-2", "lab.pith.md")), r.path(of("student-a-2", "renamed.pith.md"))))
	r.must(os.Remove(r.path(of("nul", "lab.pith.md"))))
	r.write(of("student-a", "x/OTHER.pith.md"), "capitals")

	want := map[string]string{
		"Student A (1001)/lab.pith.md": cells("unsaved = 1"), "student a (1002)/renamed.pith.md": cells("1"), "_._.._Élève/lab.pith.md": cells("1"),
	}
	for _, query := range []string{"?notebook=lab.pith.md", ""} {
		_, content := r.instructor().get("/class/work.zip" + query)
		archive, err := zip.NewReader(strings.NewReader(content), int64(len(content)))
		r.must(err)
		got := map[string]string{}
		for _, f := range archive.File {
			if text, err := fs.ReadFile(archive, f.Name); err == nil && f.Name != "notes.txt" {
				got[f.Name] = string(text)
			}
		}
		if _, err := fs.Stat(archive, "_NUL"); err != nil {
			t.Errorf("the student without a notebook has no folder: %v", err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("work.zip%s:\n%s", query, diff)
		}
		want["Student A (1001)/x/OTHER.pith.md"], want["Student A (1001)/x/other-2.pith.md"] = "capitals", "other"
		want["Student A (1001)/a_.._x.pith.md"] = "odd"
	}
}

func TestCollectingFindsWorkThatWasDoneInACopy(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.write("lab1.pith.md", cells("1"))
	r.hand("lab1.pith.md")
	r.write("lab1-3.pith.md", cells("3"))
	r.hand("lab1-3.pith.md")
	r.write(of("student-a", "lab1.pith.md"), cells("begun = 1"))
	want := []string{"Student A/lab1.pith.md", "Student B/lab1.pith.md", "Student B/lab1-3.pith.md", "Student B/mine.pith.md"}
	for _, name := range []string{"lab1-copy", "lab1-2", "lab1 (1)", "lab1.unsaved-20270101-120000-1"} {
		r.write(of("student-a", name+".pith.md"), cells("done = 1"))
		want = append(want, "Student A/"+name+".pith.md")
	}
	r.write(of("student-a", "lab10.pith.md"), cells("another = 1"))
	r.write(of("student-b", "mine.pith.md"), cells("done = 1")) // They renamed it, and were given it again.

	_, content := r.instructor().get("/class/work.zip?notebook=lab1.pith.md")
	archive, err := zip.NewReader(strings.NewReader(content), int64(len(content)))
	r.must(err)
	got, err := fs.Glob(archive, "*/*")
	r.must(err)
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), got); diff != "" {
		t.Error(diff)
	}
}

func TestAFileThatIsKeptBackLaterIsTakenBack(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.write("best.onnx", private)
	r.write("both.csv", "shared")
	r.write("one.pith.md", cells(`f("best.onnx", "both.csv")`))
	r.write("two.pith.md", cells(`f("both.csv")`))
	r.hand("one.pith.md")
	r.hand("two.pith.md")
	r.instructor().act(http.MethodPost, "/class/handout", "notebook=one.pith.md&keep=best.onnx&keep=both.csv")
	if _, err := os.Lstat(r.path(of("student-a", "best.onnx"))); err == nil || r.read(Home+"/files/best.onnx") != "" {
		t.Error("students still have the file")
	}
	if r.read(of("student-a", "both.csv")) != "shared" || r.read("best.onnx") != private {
		t.Error("a file of another handout, or the instructor's own, is gone")
	}
}
