package bundle

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/snapshot"
	"pith/backend/internal/store"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(content), 0o666))
}

func zipOf(t testing.TB, files map[string]string) []byte {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entry, err := archive.Create(name)
		must(t, err)
		_, err = entry.Write([]byte(files[name]))
		must(t, err)
	}
	must(t, archive.Close())
	return content.Bytes()
}

func unzipped(t testing.TB, content []byte) fs.FS {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	must(t, err)
	return archive
}

func filesIn(t testing.TB, files fs.FS) (names []string) {
	must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, ".pith/manifests/") {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestWhatGoesIntoABundle(t *testing.T) {
	outside, root := t.TempDir(), t.TempDir()
	for _, name := range []string{"lab/figure.png", "lab/net.onnx", "lab/.env", "lab/unnamed.onnx", "photos/cat/1.jpg", "photos/.git/config", "lab/chosen.safetensors"} {
		write(t, filepath.Join(root, name), name)
	}
	write(t, filepath.Join(outside, "secret.onnx"), "secret")
	must(t, os.Symlink(filepath.Join(outside, "secret.onnx"), filepath.Join(root, "lab", "link.onnx")))
	n := &snapshot.Notebook{
		Workspace: root, File: filepath.Join(root, "lab", "n.pith.md"),
		Manifest: &store.Manifest{Cells: []store.CellRecord{{Results: []string{"gone", "../../lab"}}}},
		Blocks: []snapshot.Block{
			{Block: notebook.Block{Kind: notebook.Prose, Source: "![a](figure.png) [b](.env) [c](.) [d](absent.csv)"}},
			{
				Block: notebook.Block{Kind: notebook.Cell, Source: `f("net.onnx", "../photos", "link.onnx", ".env", ".", "..", "lenet")`},
				Outputs: []protocol.Output{
					{Kind: protocol.KindParam, Param: &protocol.Param{Value: "chosen.safetensors"}},
					{Kind: protocol.KindFile, Text: "lab/.env"},
				},
			},
		},
	}
	always := []string{".pith/format.json", "lab/chosen.safetensors", "lab/figure.png", "lab/n.pith.md", "lab/net.onnx"}
	for withData, more := range map[bool][]string{false: {indexName}, true: {"photos/cat/1.jpg", indexName}} {
		var content bytes.Buffer
		notes, err := Write(&content, n, withData)
		must(t, err)
		archive, err := fs.Sub(unzipped(t, content.Bytes()), "n-bundle")
		must(t, err)
		if got, want := filesIn(t, archive), slices.Concat(always, more); !slices.Equal(got, want) {
			t.Errorf("with data %v, the bundle holds %q, not %q", withData, got, want)
		}
		said := strings.Join(notes, "\n")
		if strings.Contains(said, "../photos is left out") == withData || !strings.Contains(said, "2 results are missing") || !strings.Contains(said, "absent.csv is left out") {
			t.Errorf("with data %v, the notes are\n%s", withData, said)
		}
	}
}

const goodIndex = `{"format": 1, "notebook": "n.pith.md"}`

func TestOpeningTakesOnlyWhatABundleMayHold(t *testing.T) {
	folder := t.TempDir()
	file := filepath.Join(folder, "b.zip")
	write(t, file, string(zipOf(t, map[string]string{
		indexName: goodIndex, "n.pith.md": "# n", ".pith/hashes/a.json": "", ".pith/links/a": "", "sub/.pith/format.json": "", ".git/config": "",
	})))
	opened, err := Open(file, folder)
	must(t, err)
	if got, want := filesIn(t, os.DirFS(opened.Folder)), []string{".pith/.gitignore", originName, ".pith/format.json", ".pith/lock", "n.pith.md"}; !slices.Equal(got, want) {
		t.Errorf("it unpacked %q, not %q", got, want)
	}

	// The reader's work stays, both when the same bundle is opened and when another of that name is.
	edited := filepath.Join(opened.Folder, opened.Notebook)
	write(t, edited, "# mine")
	if again, err := Open(file, folder); err != nil || again != opened {
		t.Errorf("opened again, it is %v (%v), not %v", again, err, opened)
	}
	write(t, file, string(zipOf(t, map[string]string{indexName: goodIndex, "n.pith.md": "# newer"})))
	newer, err := Open(file, folder)
	must(t, err)
	if mine, _ := os.ReadFile(edited); newer.Folder != opened.Folder+"-2" || string(mine) != "# mine" {
		t.Errorf("the newer one is in %s, and the edited notebook holds %q", newer.Folder, mine)
	}
}

func TestARefusedBundleLeavesNothing(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"is not a bundle":           {"n.pith.md": ""},
		"newer Pith (format 2":      {indexName: `{"format": 2, "notebook": {}}`},
		"is damaged":                {indexName: `{"format": 1, "notebook": "../n.pith.md"}`},
		"lacks its notebook":        {indexName: goodIndex},
		"../escape":                 {indexName: goodIndex, "n.pith.md": "", "../escape": ""},
		"a newer Pith (format 7, a": {indexName: goodIndex, "n.pith.md": "", ".pith/format.json": `{"format": 7}`},
	} {
		folder := t.TempDir()
		write(t, filepath.Join(folder, "b.zip"), string(zipOf(t, files)))
		_, err := Open(filepath.Join(folder, "b.zip"), folder)
		if left, _ := os.ReadDir(folder); err == nil || !strings.Contains(err.Error(), want) || len(left) != 1 {
			t.Errorf("the error is %v, not %q, and the folder holds %v", err, want, left)
		}
	}
}

func TestABundleThatWasZippedAgainOpens(t *testing.T) {
	// As Finder, PowerShell, a folder that "Extract all" made, and bsdtar give it.
	for _, prefix := range []string{"study/", `study\`, "study/study-bundle/", "./study/"} {
		folder := t.TempDir()
		write(t, filepath.Join(folder, "b.zip"), string(zipOf(t, map[string]string{
			prefix + indexName: "\uFEFF" + goodIndex, prefix + "n.pith.md": "# n", "__MACOSX/study/._n.pith.md": "", prefix + "a/" + indexName: "",
		})))
		opened, err := Open(filepath.Join(folder, "b.zip"), folder)
		text, _ := os.ReadFile(filepath.Join(opened.Folder, opened.Notebook))
		if string(text) != "# n" {
			t.Errorf("under %s, the notebook holds %q (%v)", prefix, text, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(zipOf(f, map[string]string{indexName: goodIndex, "n.pith.md": "# n", ".pith/format.json": `{"format": 1}`}))
	f.Fuzz(func(t *testing.T, content []byte) {
		folder := t.TempDir()
		write(t, filepath.Join(folder, "b.zip"), string(content))
		_, err := Open(filepath.Join(folder, "b.zip"), folder)
		if left, _ := os.ReadDir(folder); len(left) != map[bool]int{true: 2, false: 1}[err == nil] {
			t.Errorf("after %v, the folder holds %v", err, left)
		}
	})
}

func TestAnOversizedManifestIsRefusedUnread(t *testing.T) {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	top, _ := archive.Create(indexName) // A buffer takes everything.
	_, _ = top.Write([]byte(`{"format": 1, "notebook": "n.pith.md"}`))
	_, _ = archive.CreateRaw(&zip.FileHeader{Name: ".pith/manifests/" + strings.Repeat("0", 32) + ".json", Method: zip.Deflate, UncompressedSize64: 3 << 30})
	_ = archive.Close()
	if _, _, err := read(bytes.NewReader(content.Bytes()), int64(content.Len())); err == nil || !strings.Contains(err.Error(), "limit of 2 GiB") {
		t.Errorf("the error is %v", err)
	}
}
