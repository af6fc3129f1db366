package bundle

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/snapshot"
	"pith/backend/internal/store"
	"pith/backend/internal/testenv"
	"pith/backend/notebook"
)

// sent returns the visible files that the reader of a bundle finds beside a notebook of one cell, and the notes.
func sent(t *testing.T, root, cell string, withData, rationed bool) (files []string, notes string) {
	t.Helper()
	var content bytes.Buffer
	said, err := Write(&content, &snapshot.Notebook{
		Workspace: root, File: filepath.Join(root, "n.pith.md"), Manifest: &store.Manifest{}, Rationed: rationed,
		Blocks: []snapshot.Block{{Block: notebook.Block{Kind: notebook.Cell, Source: cell}}},
	}, withData)
	must(t, err)
	folder := t.TempDir()
	write(t, filepath.Join(folder, "b.zip"), content.String())
	opened, err := Open(filepath.Join(folder, "b.zip"), folder)
	must(t, err)
	files = slices.DeleteFunc(filesIn(t, os.DirFS(opened.Folder)), func(name string) bool { return name[0] == '.' || name == "n.pith.md" })
	return files, strings.Join(said, "\n")
}

func TestLinkedFilesAreWhereTheCellsLookForThem(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"runs/3.safetensors", "all/cat/1.jpg", "all/dog/1.jpg", "all/fox/1.jpg", "subset/z/1.jpg"} {
		write(t, filepath.Join(root, name), name)
	}
	for link, target := range map[string]string{
		"latest.safetensors": "runs/3.safetensors", "photos": "subset",
		"subset/cat": "../all/cat", "subset/dog": "../all/dog", "subset/gone.jpg": "nowhere", "subset/loop": ".",
	} {
		must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	files, notes := sent(t, root, `f(load_model("latest.safetensors"), load_data("./photos/"))`, true, false)
	if want := []string{"latest.safetensors", "photos/cat/1.jpg", "photos/dog/1.jpg", "photos/z/1.jpg"}; !slices.Equal(files, want) || !strings.Contains(notes, "gone.jpg") {
		t.Errorf("the bundle holds %q, not %q, and the notes are\n%s", files, want, notes)
	}
}

func TestAListBringsItsPictures(t *testing.T) {
	root := t.TempDir()
	write(t, filepath.Join(root, "set/labels.csv"), "path,label\nimages/a.png,0\nimages/b.png,1\n")
	write(t, filepath.Join(root, "set/classes.txt"), "cat\ndog\n")
	for _, name := range []string{"images/a.png", "images/b.png", "images/unlisted.png", "private.pdf"} {
		write(t, filepath.Join(root, "set", name), name)
	}
	files, notes := sent(t, root, `load_data("set/labels.csv")`, true, false)
	if want := []string{"set/classes.txt", "set/images/a.png", "set/images/b.png", "set/labels.csv"}; !slices.Equal(files, want) || notes != "" {
		t.Errorf("the bundle holds %q, not %q, and the notes are\n%s", files, want, notes)
	}
	if files, _ := sent(t, root, `load_data("set/labels.csv")`, true, true); !slices.Equal(files, []string{"set/labels.csv"}) {
		t.Errorf("a student's list was decoded, and brought %q", files)
	}
}

func TestAModelBringsItsExternalWeights(t *testing.T) {
	root := t.TempDir()
	testenv.Run(t, testenv.Python(t, "onnx"), "-c", `
import sys, numpy, onnx
model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 13]>
g (float[1, 1, 2, 2] x) => (float[1, 3] y) { f = Flatten(x) y = MatMul(f, w) }""")
model.graph.initializer.append(onnx.numpy_helper.from_array(numpy.ones((4, 3), "f"), "w"))
onnx.save(model, sys.argv[1] + "/net.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)`, root)
	if files, _ := sent(t, root, `load_model("net.onnx")`, false, false); !slices.Equal(files, []string{"net.onnx", "weights.bin"}) {
		t.Errorf("the bundle holds %q", files)
	}
}

func TestWhatTheReaderWillNotFindIsNamed(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	write(t, filepath.Join(root, "inside.safetensors"), "")
	must(t, os.Symlink(outside, filepath.Join(root, "linked")))
	whole := filepath.Join(root, "inside.safetensors")
	_, notes := sent(t, root, `f(load_data("linked", val="../elsewhere"), load_model("`+whole+`"), load_model("hf:a/b"), skip=["/conv/Conv"])`, true, false)
	lines := strings.Split(notes, "\n")
	for i, start := range []string{"../elsewhere is left out", whole + " is a path of this machine", "linked is left out"} {
		if len(lines) != 3 || !strings.HasPrefix(lines[i], start) {
			t.Fatalf("the notes are\n%s", notes)
		}
	}
}

// People unzip a file where they are, and that may be their own workspace.
func TestUnzippingABundleTouchesNoStore(t *testing.T) {
	root := t.TempDir()
	var content bytes.Buffer
	_, err := Write(&content, &snapshot.Notebook{Workspace: root, File: filepath.Join(root, "n.pith.md"), Manifest: &store.Manifest{}}, false)
	must(t, err)
	if top, err := fs.ReadDir(unzipped(t, content.Bytes()), "."); err != nil || len(top) != 1 || top[0].Name() != "n-bundle" {
		t.Errorf("it unzips to %v (%v)", top, err)
	}
}
