package class

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"pith/backend/internal/store"
	"pith/backend/protocol"
	"pith/internal/limit"
)

func TestAStudentHasOnlySoManyNotebooksOpen(t *testing.T) {
	r := newRoom(t, twoStudents)
	name := func(n int) string { return fmt.Sprint(n, ".pith.md") }
	for n := range limit.StudentNotebooks + 1 {
		r.write(of("student-a", name(n)), cells("1"))
	}
	a, last := r.student("student-a"), "/notebook/"+name(limit.StudentNotebooks)
	first := a.open(name(0))
	for n := 1; n < limit.StudentNotebooks; n++ {
		a.open(name(n))
	}
	if status, body := a.get(last); status != http.StatusTooManyRequests || !strings.Contains(body, "50 notebooks") {
		t.Fatalf("one more answers %d", status)
	}
	first.set(0, "2")
	first.leave()
	r.await("one that no tab shows makes way", func(overview) bool {
		status, _ := a.get(last)
		return status == http.StatusOK
	})
	if text := r.read(of("student-a", name(0))); text != cells("2") {
		t.Errorf("the notebook that made way holds %q", text)
	}
}

func TestTheServerHoldsOnlySoMuchForAStudent(t *testing.T) {
	r := newRoom(t, twoStudents, func(o *Options) { o.Server.MostHeld = 1 << 20 })
	const large = `print("x" * 600000)`
	r.write("lab.pith.md", cells(large, large, "print(1)"))
	r.write("next.pith.md", cells("print(1)"))
	r.hand("lab.pith.md")
	r.hand("next.pith.md")
	a := r.student("student-a")
	page := a.open("lab.pith.md")
	expect := func(page *tab, cell int, want protocol.Status) {
		t.Helper()
		if status, text := page.run(cell); status != want || want == protocol.Failed && !strings.Contains(text, "limit of 1 MiB") {
			t.Fatalf("cell %d is %s: %.200s", cell, status, text)
		}
	}
	expect(page, 0, protocol.Done)
	expect(page, 1, protocol.Done)
	expect(page, 2, protocol.Failed)
	expect(r.student("student-b").open("lab.pith.md"), 2, protocol.Done)

	page.set(1, "") // The way out that the error names.
	expect(page, 1, protocol.Done)
	expect(page, 2, protocol.Done)
	page.set(1, large)
	expect(page, 1, protocol.Done)
	if status, _ := a.get("/notebook/next.pith.md"); status != http.StatusTooManyRequests {
		t.Errorf("opening another answers %d", status)
	}
	page.leave()
	r.await("the notebook that was left is let go", func(overview) bool {
		status, _ := a.get("/notebook/next.pith.md")
		return status == http.StatusOK
	})
	if again := a.open("lab.pith.md"); again.until(func() bool { return len(again.Outputs) == 3 }) != nil {
		t.Error("its outputs are gone")
	}
}

func zipOf(files, size int, method uint16) string {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for n := range files {
		entry, _ := archive.CreateHeader(&zip.FileHeader{Name: fmt.Sprintf("cat/%d.png", n), Method: method}) // A buffer takes everything.
		_, _ = entry.Write(make([]byte, size))
	}
	_ = archive.Close()
	return content.String()
}

func TestZipFilesStayWithinAStudentsDisk(t *testing.T) {
	const disk = 20 << 20
	r := newRoom(t, twoStudents, func(o *Options) { o.Disk = disk })
	a, content := r.student("student-a"), zipOf(100, 150_000, zip.Deflate)
	var uploads sync.WaitGroup
	for range 8 {
		uploads.Go(func() { a.call(http.MethodPost, "/upload?name=data.zip", content) })
	}
	uploads.Wait()
	if used := store.Measure(r.path(of("student-a", ""))); used < 15e6 || used > disk {
		t.Errorf("eight uploads at once, of which one fits, leave %d bytes", used)
	}
	if _, body := r.student("student-b").call(http.MethodPost, "/upload?name=many.zip", zipOf(11_000, 0, zip.Store)); !strings.Contains(body, "up to 10,240") {
		t.Errorf("a list of more files than could fit answers %s", body)
	}
}

func TestAStudentDownloadsOnlySoMuch(t *testing.T) {
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") {
			fmt.Fprintf(w, `{"sha": %q, "siblings": [{"rfilename": "model.onnx"}]}`, strings.Repeat("a", 40))
			return
		} else if !strings.Contains(r.URL.Path, "unstated") {
			w.Header().Set("Content-Length", "600000")
		}
		_, _ = w.Write(make([]byte, 600_000))
	}))
	defer hub.Close()
	t.Setenv("HF_ENDPOINT", hub.URL)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "")
	r := newRoom(t, twoStudents, func(o *Options) { o.Disk = 1e6 })
	r.write("lab.pith.md", cells(`load_model("hf:a/one")`, `load_model("hf:a/two")`, `load_model("hf:a/unstated")`))
	r.hand("lab.pith.md")
	a, instructor := r.student("student-a").open("lab.pith.md"), r.instructor().open("lab.pith.md")
	for i, step := range []struct {
		page    *tab
		cell    int
		refused bool
	}{{a, 0, false}, {a, 1, true}, {a, 2, true}, {a, 2, true}, {a, 0, false}, {instructor, 1, false}, {a, 1, false}} {
		if _, text := step.page.run(step.cell); strings.Contains(text, "may download 1.0 MB") != step.refused {
			t.Errorf("step %d says %s", i, text)
		}
	}
}
