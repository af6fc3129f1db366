package server

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pith/backend/internal/model"
	"pith/backend/internal/onnx"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/unzip"
	"pith/backend/internal/zoo"
)

func (b *bench) upload(name, content string) (int, outcome) {
	b.Helper()
	return b.act("/upload?name="+url.QueryEscape(name), content)
}

// zipOf returns an archive in which each file holds its name.
func (b *bench) zipOf(names ...string) string {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, name := range names {
		entry, err := w.Create(name)
		b.must(err)
		_, err = io.WriteString(entry, name)
		b.must(err)
	}
	b.must(w.Close())
	return file.String()
}

// modelFiles returns one small model in each of the forms that can be uploaded.
func (b *bench) modelFiles() (exported, packed, saved, weights string) {
	m, err := zoo.Build("lenet", zoo.Options{Input: model.Input{Shape: model.Shape{C: 1, H: 28, W: 28}, Mean: []float32{0}, Std: []float32{1}, Resize: "crop", Color: "rgb"}, Outputs: 2})
	b.must(err)
	text := func(file []byte, err error) string {
		b.must(err)
		return string(file)
	}
	exported = text(onnx.Export(m))
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, err = io.WriteString(w, exported)
	b.must(errors.Join(err, w.Close()))
	return exported, file.String(), text(safetensors.EncodeModel(m)), text(safetensors.Encode(m.Weights, nil))
}

func TestUploadsKeepEveryByteAndOverwriteNothing(t *testing.T) {
	b := newBench(t, "mine")
	exported, packed, saved, weights := b.modelFiles()
	for _, c := range []struct{ name, content, file, cell string }{
		{"a.pith.md", "\ufeff# Theirs\r\n", "a-2.pith.md", ""},
		{"lab.pith (1).md", notebookText("x"), "lab (1).pith.md", ""},
		{"m.onnx", exported, "m.onnx", `model = load_model("m.onnx")`},
		{"m.ONNX", exported, "m-2.onnx", `model = load_model("m-2.onnx")`},
		{`~"é".onnx.gz`, packed, `~"é".onnx.gz`, `model = load_model("./~\"é\".onnx.gz")`},
		{"m.safetensors", saved, "m.safetensors", `model = load_model("m.safetensors")`},
		{"My_ResNet-50.safetensors", weights, "My_ResNet-50.safetensors", `model = load_model("My_ResNet-50.safetensors", arch="resnet50")`},
	} {
		status, answer := b.upload(c.name, c.content)
		if status != http.StatusCreated || answer.Cell != c.cell || !strings.HasPrefix(answer.Text, "Saved as "+c.file) || b.read(c.file) != c.content {
			t.Errorf("%s answers %d: %+v", c.name, status, answer)
		}
		if c.cell != "" {
			if _, made := b.act(answer.Start, ""); !strings.Contains(b.read(made.Notebook), "```starlark\n"+c.cell+"\n") {
				t.Errorf("%s starts as %q", made.Notebook, b.read(made.Notebook))
			}
		}
	}
	if b.read("a.pith.md") != notebookText("mine") {
		t.Error("a notebook was overwritten")
	}
}

func TestAZippedFolderIsUnpacked(t *testing.T) {
	b := newBench(t)
	_, first := b.upload("mnist.zip", b.zipOf("set/cat/1.png", `set\dog\1.png`, "set/.DS_Store", "__MACOSX/set/cat/x.png", "set/.pith/results/x/result.json", ".pith/format.json"))
	_, second := b.upload("mnist.zip", b.zipOf("cat/2.png"))
	if got := b.tree(); !slices.Equal(got, []string{"a.pith.md", "mnist/cat/1.png", "mnist/dog/1.png", "mnist-2/cat/2.png"}) || b.read("mnist/cat/1.png") != "set/cat/1.png" {
		t.Errorf("the folder holds %q", got)
	}
	if first.Cell != `data = load_data("./mnist")` || second.Cell != `data = load_data("mnist-2")` || first.Notes[0] != "Unpacked 2 pictures in 2 folders (26 B)." {
		t.Errorf("the answers are %+v and %+v", first, second)
	}
}

func TestDataGoesWhereCellsCanReadIt(t *testing.T) {
	b := newBench(t)
	b.write("notes/n.pith.md", "")
	b.write("space/keep", "")
	b.restart(func(o *Options) {
		o.Folder, o.Worker.Workspace = filepath.Join(b.folder, "notes"), filepath.Join(b.folder, "space")
	})
	_, answer := b.upload("pets.zip", b.zipOf("cat/1.png", "dog/1.png"))
	b.upload("up.pith.md", "# Up")
	if _, page := b.get("/"); answer.Cell != `data = load_data("../space/pets")` || !strings.Contains(page, `action="/start/pets"`) {
		t.Errorf("the answer is %+v, and the page %s", answer, page)
	}
	if b.read("space/pets/cat/1.png") != "cat/1.png" || b.read("notes/up.pith.md") != "# Up" {
		t.Errorf("the folder holds %q", b.tree())
	}
}

func TestARefusedUploadSaysWhyAndLeavesNothing(t *testing.T) {
	b := newBench(t)
	exported, packed, saved, _ := b.modelFiles()
	b.server.limits = uploadLimits{1e6, unzip.Limits{Entries: 3, Bytes: 40}}
	for _, c := range []struct{ name, content, want string }{
		{"m.pth", "x", "Export the model to ONNX"},
		{"a.ipynb", "x", "cannot run Jupyter's"},
		{"", "x", "Pith takes a notebook"},
		{"../m.onnx", exported, "no slash"},
		{".m.onnx", exported, "does not start with a dot"},
		{"m.onnx", "", "The file is empty"},
		{"m.onnx", exported[:len(exported)/2], "truncated or damaged"},
		{"m.onnx", saved, "is not an ONNX file"},
		{"m.onnx", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
		{"m.onnx", "\n<!DOCTYPE html>", "It is a web page"},
		{"m.onnx.gz", packed[:len(packed)-4], "truncated or damaged"},
		{"m.safetensors", saved[:len(saved)-1], "its header describes"},
		{"m.safetensors", b.zipOf("data.pkl"), "It is a zip archive"},
		{"n.pith.md", "---\npith: 7\n---\n", "update Pith"},
		{"n.pith.md", "caf\xe9", "UTF-8"},
		{"d.zip", "not a zip", "It is not a zip file"},
		{"d.zip", b.zipOf("a/1.png", "../2.png"), `"../2.png" leads out`},
		{"d.zip", b.zipOf("a/1.png", "a/1.png"), "Two of its entries"},
		{"d.zip", b.zipOf("1.png", "2.png", "3.png", "4.png"), "too many entries"},
		{"d.zip", b.zipOf(strings.Repeat("a", 40) + ".png"), "more than the limit"},
		{"d.zip", b.zipOf("essay.docx"), "no pictures"},
		{"d.zip", b.zipOf(bundleMark, "a.png", ".pith/format.json"), "pith serve d.zip"},
		{"d.zip", b.zipOf("x/"+bundleMark, "x/a.png"), "It is a Pith bundle"},
	} {
		if status, answer := b.upload(c.name, c.content); status/100 != 4 || !strings.Contains(answer.Text, c.want) {
			t.Errorf("%s answers %d with %q, not %q", c.name, status, answer.Text, c.want)
		}
	}
	if status, body := b.get("/upload?name=d.zip&size=1000001"); status != http.StatusRequestEntityTooLarge || !strings.Contains(body, "larger than 1.0 MB") {
		t.Errorf("asking about a large file answers %d: %s", status, body)
	}
	// These bodies do not say how long they are.
	for want, body := range map[string]io.Reader{
		"larger than 1.0 MB":   io.MultiReader(bytes.NewReader(make([]byte, 1e6+1))),
		"The connection ended": io.MultiReader(strings.NewReader(exported), iotest.ErrReader(io.ErrUnexpectedEOF)),
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, b.web.URL+"/upload?name=m.onnx", body)
		r.Header = http.Header{"Authorization": {"Bearer " + testToken}, "Accept": {"application/json"}}
		b.server.ServeHTTP(w, r)
		var answer outcome
		if b.must(json.Unmarshal(w.Body.Bytes(), &answer)); !strings.Contains(answer.Text, want) {
			t.Errorf("got %q, want %q", answer.Text, want)
		}
	}
	if entries, _ := os.ReadDir(b.folder); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestOnlyAbandonedDraftsAreSwept(t *testing.T) {
	b := newBench(t)
	b.write(draftPrefix+"old/file", "")
	b.write(draftPrefix+"new/file", "")
	b.must(os.Chtimes(filepath.Join(b.folder, draftPrefix+"old"), time.Time{}, time.Now().AddDate(0, -1, 0)))
	b.upload("b.pith.md", "# B")
	if got := b.tree(); !slices.Equal(got, []string{draftPrefix + "new", draftPrefix + "new/file", "a.pith.md", "b.pith.md"}) {
		t.Errorf("the folder holds %q", got)
	}
}
