package bundle

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"pith/backend/internal/store"
	"pith/backend/internal/unzip"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/internal/limit"
)

const (
	// originName is the file in an unpacked bundle's store that holds the hash of its zip file.
	originName = workspace.Marker + "/bundle"
	// modelsFolder is where an unpacked bundle's stored models can be seen, and loaded without their data.
	modelsFolder = "stored-models"
)

// Opened is an unpacked bundle.
type Opened struct {
	// Folder is its workspace, and Notebook a slash-separated path from there.
	Folder, Notebook string
}

// Open unpacks a bundle into a new folder inside parent, which is named after it. If it was unpacked there before, that
// folder serves again, with whatever was done in it since.
func Open(file, parent string) (Opened, error) {
	content, err := os.Open(file)
	if err != nil {
		return Opened{}, err
	}
	defer content.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, content)
	if err != nil {
		return Opened{}, err
	}
	origin := hex.EncodeToString(hash.Sum(nil))
	archive, top, err := read(content, size)
	if err != nil {
		return Opened{}, fmt.Errorf("cannot open %s: %w", file, err)
	}

	stem := filepath.Join(parent, strings.TrimLeft(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)), ".")+folderEnding)
	opened := Opened{Folder: stem, Notebook: top.Notebook}
	for n := 2; ; n++ {
		if known, _ := os.ReadFile(filepath.Join(opened.Folder, originName)); string(known) == origin {
			return opened, nil
		} else if _, err := os.Lstat(opened.Folder); err != nil {
			break
		}
		opened.Folder = fmt.Sprint(stem, "-", n)
	}

	scratch, err := os.MkdirTemp(parent, ".pith-bundle-")
	if err != nil {
		return Opened{}, fmt.Errorf("cannot unpack %s: %w; copy it to a folder that you can write to", file, err)
	}
	defer os.RemoveAll(scratch)
	inner := filepath.Join(scratch, "workspace")
	if err := unpack(archive, inner, top, origin); err != nil {
		return Opened{}, fmt.Errorf("cannot unpack %s: %w", file, err)
	}
	return opened, os.Rename(inner, opened.Folder)
}

// read returns a bundle's index and the files to unpack. Somebody may have unzipped it and zipped it again, so it starts
// wherever the outermost index is.
func read(content io.ReaderAt, size int64) (archive *unzip.Archive, top index, err error) {
	z, err := unzip.Open(content, size, unzip.Usual)
	if err != nil {
		return nil, top, err
	}
	prefix, found := "", (*zip.File)(nil)
	for i, name := range unzip.Names(z) {
		folder, name := path.Split(path.Clean(name))
		if name == indexName && (found == nil || strings.Count(folder, "/") < strings.Count(prefix, "/")) {
			prefix, found = folder, z.File[i]
		}
	}
	if found == nil {
		return nil, top, fmt.Errorf("it is not a bundle: it has no %s, as the files of 'pith export NOTEBOOK -o FILE.zip' do", indexName)
	}
	if top, err = readIndex(found); err != nil {
		return nil, top, err
	}
	archive, err = unzip.Read(z, unzip.Usual, "", func(name string) bool {
		name, inside := strings.CutPrefix(name, prefix)
		return inside && (store.Extracted(name) || name != indexName && !strings.Contains("/"+name, "/."))
	})
	if err != nil {
		return nil, top, err
	}
	for i, f := range archive.Files {
		name := f.Name[len(prefix):]
		if archive.Files[i].Name = name; store.Extracted(name) && path.Ext(name) == ".json" && f.Bytes() > limit.RecordBytes {
			return nil, top, limit.Passed("its record "+name, limit.Bytes(limit.RecordBytes), "export it again with smaller outputs")
		}
	}
	return archive, top, nil
}

func readIndex(entry *zip.File) (top index, err error) {
	file, err := entry.Open()
	if err == nil {
		defer file.Close()
		text, _ := io.ReadAll(io.LimitReader(file, 1<<20)) // What is cut short does not parse.
		err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &top)
	}
	switch {
	case top.Format > Format:
		return top, fmt.Errorf("it was written by a newer Pith (format %d, and this one reads up to %d); upgrade Pith", top.Format, Format)
	case err != nil || top.Format < 1 || !fs.ValidPath(top.Notebook) || !strings.HasSuffix(top.Notebook, notebook.Extension):
		return top, fmt.Errorf("it is damaged: its %s does not name a format and a notebook", indexName)
	}
	return top, nil
}

func unpack(archive *unzip.Archive, folder string, top index, origin string) error {
	if err := os.Mkdir(folder, 0o777); err != nil {
		return err
	}
	if err := archive.Extract(context.Background(), folder); err != nil {
		return err
	}
	file := filepath.Join(folder, top.Notebook)
	if _, err := os.Stat(file); err != nil {
		return fmt.Errorf("it lacks its notebook, %s", top.Notebook)
	}
	results, err := store.Open(folder)
	if err != nil {
		return err
	}
	manifest, err := results.Manifest(file)
	if err != nil {
		return err
	}
	if err := showModels(results, manifest, filepath.Join(folder, modelsFolder)); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(folder, workspace.Marker, ".gitignore"), []byte("*\n"), 0o666),
		os.WriteFile(filepath.Join(folder, originName), []byte(origin), 0o666),
	)
}

var word = regexp.MustCompile(`\w{1,40}`)

// showModels copies each stored model to a file such as 03-train.safetensors. The numbers follow the notebook's calls.
func showModels(results *store.Store, manifest *store.Manifest, folder string) error {
	seen := map[string]bool{}
	for _, cell := range manifest.Cells {
		for _, key := range cell.Results {
			result, err := results.Result(key)
			if err != nil || seen[key] || result.Files[store.ModelFile] == nil {
				continue
			}
			seen[key] = true
			path := filepath.Join(folder, fmt.Sprintf("%02d-%s.safetensors", len(seen), word.FindString(result.Request.Function)))
			if err := results.Export(path, result.Files[store.ModelFile], false); err != nil && !errors.Is(err, store.ErrForeign) {
				return err
			}
		}
	}
	return nil
}
