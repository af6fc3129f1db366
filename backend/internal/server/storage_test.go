package server

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pith/backend/internal/store"
	"pith/backend/protocol"
)

// limit makes the bench's folder a student's.
func (b *bench) limit(quota int64) *store.Store {
	b.must(store.Join(b.folder, b.TempDir(), quota))
	results, err := store.Open(b.folder)
	b.must(err)
	return results
}

func (b *bench) expectAct(want int, path, form string) outcome {
	b.Helper()
	status, answer := b.act(path, form)
	if status != want || len(answer.Notes) > 0 && status == http.StatusOK {
		b.Errorf("%s gives %d, not %d: %+v", path, status, want, answer)
	}
	return answer
}

func TestAStudentPastTheLimitSavesDeletesAndGetsRoomBack(t *testing.T) {
	b := newBench(t, "a")
	results := b.limit(1 << 20)
	b.write("b.pith.md", notebookText("b"))
	b.write("lab/kept.pith.md", notebookText("b"))
	b.write("lab/out/<big>.onnx", strings.Repeat("x", 2<<20))
	for _, path := range []string{"/", "/duplicate/a.pith.md", "/example/tour.pith.md", "/start/lab", "/upload?name=up.pith.md"} {
		if answer := b.expectAct(http.StatusInsufficientStorage, path, "name=new"); !strings.Contains(answer.Text, "The disk limit is 1.0 MB") {
			t.Errorf("%s says %q", path, answer.Text)
		}
	}

	c, longer := b.dial(), "a # "+strings.Repeat("more ", 5000)
	c.set(0, longer)
	c.run(0)
	c.expect("done")
	c.expectSave(protocol.Saved)
	b.expectFile(longer)
	b.expectAct(http.StatusOK, "/rename/a.pith.md", "name=c")
	b.expectAct(http.StatusOK, b.expectAct(http.StatusOK, "/delete/c.pith.md", "").Undo, "")
	if manifest, err := results.Manifest(filepath.Join(b.folder, "c.pith.md")); err != nil || len(manifest.Cells) != 1 {
		t.Errorf("the outputs did not follow: %v", err)
	}
	b.expectAct(http.StatusOK, "/delete/c.pith.md", "")

	_, home := b.get("/")
	if _, page := b.get("/storage"); !strings.Contains(home, `href="/storage"`) || !strings.Contains(page, `value="lab/out"`) || !strings.Contains(page, "of 1.0 MB") {
		t.Errorf("the page is %s", page)
	}
	for _, name := range []string{"lab", "b.pith.md", ".pith", ".", "..", "", "lab/out/../..", b.folder} {
		b.expectAct(http.StatusNotFound, "/storage", "free=files&path=lab/out&path="+name)
	}
	b.expectAct(http.StatusOK, "/storage", "free=files&path=lab/out")
	b.expectAct(http.StatusOK, "/storage", "free=trash")
	b.expectAct(http.StatusOK, "/storage", "free=results")
	b.expectAct(http.StatusOK, "/", "name=new")
	manifests, _ := os.ReadDir(filepath.Join(b.folder, ".pith", "manifests"))
	if got := strings.Join(b.tree(), " "); got != "b.pith.md lab/kept.pith.md new.pith.md" || len(manifests) > 0 || len(b.server.trash()) > 0 {
		t.Errorf("the folder holds %s, and %d manifests", got, len(manifests))
	}
}

func TestAnUploadCannotSlipPastTheLimit(t *testing.T) {
	b := newBench(t)
	b.limit(1 << 20)
	var names []string
	for i := range 300 {
		names = append(names, "a/"+strings.Repeat("x", i%30+1)+strings.Repeat("y", i/30)+".png")
	}
	if status, answer := b.upload("many.zip", b.zipOf(names...)); status != http.StatusInsufficientStorage {
		t.Errorf("300 small files give %d: %+v", status, answer)
	}
	// A reader of no known type has no known length.
	r, err := http.NewRequest(http.MethodPost, b.web.URL+"/upload?name=m.onnx", io.MultiReader(strings.NewReader(strings.Repeat("x", 2<<20))))
	b.must(err)
	r.Header.Set("Authorization", "Bearer "+testToken)
	response, err := b.web.Client().Do(r)
	b.must(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusInsufficientStorage || len(b.tree()) != 1 {
		t.Errorf("an upload without a length gives %d, and leaves %q", response.StatusCode, b.tree())
	}
}

func TestWhatFoundNoRoomIsSavedOnceThereIsSome(t *testing.T) {
	b := newBench(t, "a")
	b.limit(1 << 20)
	b.write("big", "")
	b.must(os.Truncate(filepath.Join(b.folder, "big"), 100<<20))
	c, longer := b.dial(), "a # "+strings.Repeat("more ", 5000)
	c.set(0, "small")
	c.expectSave(protocol.Saved)
	c.set(0, longer)
	c.run(0)
	c.await("both refusals", func() bool {
		return strings.Contains(c.State.SaveProblem, "disk limit") && strings.Contains(c.State.OutputsProblem, "disk limit")
	})
	b.expectFile("small")
	b.expectAct(http.StatusOK, "/storage", "free=files&path=big")
	c.await("both saves", func() bool { return c.State.Save == protocol.Saved && c.State.OutputsProblem == "" })
	b.expectFile(longer)
	b.restart(func(*Options) {})
	b.dial().expect("done")
}

func TestAnEditDuringASaveIsNotCalledSaved(t *testing.T) {
	b := newBench(t, "a")
	b.server.pace.sync = patience
	c := b.dial()
	c.set(0, "b")
	c.expectSave(protocol.SavePending)
	s, err := b.server.session("a.pith.md")
	b.must(err)
	s.mu.Lock()
	s.beginSync()
	s.mu.Unlock()
	c.set(0, "c")
	c.expectSave(protocol.SavePending)
	for _, want := range []struct {
		source string
		status protocol.SaveStatus
	}{{"b", protocol.SavePending}, {"c", protocol.Saved}} {
		s.mu.Lock()
		s.finishSave()
		if b.expectFile(want.source); s.disk.status() != want.status {
			t.Errorf("with %s in the file, the status is %s", want.source, s.disk.status())
		}
		s.beginSync()
		s.mu.Unlock()
	}
}
