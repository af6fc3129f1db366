// Package bundle packs a notebook, with its outputs and its models, into a zip file, and opens one.
//
// A bundle is a small workspace: the notebook, the files that it names, and a store that holds only its own results.
// A result's key names a request, and nothing proves that the result answers it. So a bundle is opened as a workspace
// of its own, and what a stranger stored never reaches another store.
package bundle

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/lang"
	"pith/backend/internal/snapshot"
	"pith/backend/internal/store"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/markdown"
)

// Format is the version of the layout that this build writes, and the newest that it reads.
const Format = 1

// indexName is the file at the top of a bundle.
const indexName = "pith-bundle.json"

type index struct {
	Format int `json:"format"`
	// Notebook is a slash-separated path from the top.
	Notebook string `json:"notebook"`
}

// modelEndings tells the files of models, which always go with a notebook that names them, from its data.
var modelEndings = []string{".onnx", ".onnx.gz", ".safetensors", ".tflite", ".cache"}

// Write writes a bundle. withData adds the images that the cells name. Its notes say what the bundle lacks.
func Write(w io.Writer, n *snapshot.Notebook, withData bool) (notes []string, err error) {
	guard, err := n.Guard()
	if err != nil {
		return nil, err
	}
	results, err := store.Open(n.Workspace)
	if err != nil {
		return nil, err
	}
	// A notebook outside the workspace goes at the top.
	name := strings.TrimPrefix(path.Join(guard.Name(guard.Folders()[0]), n.Title()+notebook.Extension), "/")
	p := &packer{Writer: zip.NewWriter(w), guard: guard, packed: map[string]bool{}}
	top, err := json.Marshal(index{Format, name})
	if err != nil {
		return nil, err
	}
	p.add(indexName, top)
	p.add(name, []byte(n.Text))

	var written []string
	for _, b := range n.Blocks {
		for _, o := range b.Outputs {
			if o.Kind == protocol.KindFile && p.addPath(filepath.Join(n.Workspace, o.Text), o.Text) {
				written = append(written, o.Text)
			}
		}
		if b.Kind == notebook.Prose {
			for _, file := range markdown.Files(b.Source) {
				if resolved, err := guard.Readable(file); err != nil || !isFolder(resolved) {
					p.addPath(file, file)
				}
			}
		}
	}
	for _, file := range named(n, guard) {
		isModel := slices.ContainsFunc(modelEndings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(file), ending) })
		if isModel || withData {
			p.addPath(file, file)
		} else if resolved, _ := guard.Readable(file); !p.packed[guard.Name(resolved)] {
			p.notes = append(p.notes, fmt.Sprintf("%s is left out, so a cell that reads it will need a copy; --with-data includes it", file))
		}
	}

	lost, err := results.Extract(name, n.Manifest, written, p.add)
	if err != nil {
		return nil, err
	} else if lost > 0 {
		p.notes = append(p.notes, fmt.Sprintf("%d results are missing from the store or damaged, so running their cells will compute them again", lost))
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.notes, p.Close()
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// named returns the strings and parameters of the cells that are paths of something in the workspace. The folders that
// hold the notebook itself do not count, or "." would take everything.
func named(n *snapshot.Notebook, guard *workspace.Guard) []string {
	texts := map[string]bool{}
	for _, b := range n.Blocks {
		if b.Kind == notebook.Cell {
			for _, text := range lang.Strings(b.Source) {
				texts[text] = true
			}
		}
		for _, o := range b.Outputs {
			if o.Param != nil {
				texts[o.Param.Value] = true
			}
		}
	}
	const separator = string(filepath.Separator)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(texts)), func(text string) bool {
		resolved, err := guard.Readable(text)
		if err == nil {
			_, err = os.Stat(resolved)
		}
		return err != nil || strings.HasPrefix(guard.Folders()[0]+separator, resolved+separator)
	})
}

// packer writes each file once, and remembers its first failure.
type packer struct {
	*zip.Writer
	guard  *workspace.Guard
	packed map[string]bool
	notes  []string
	err    error
}

func (p *packer) add(name string, content []byte) { p.copy(name, bytes.NewReader(content)) }

func (p *packer) copy(name string, content io.Reader) {
	if p.err != nil || p.packed[name] {
		return
	}
	p.packed[name] = true
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
	if slices.Contains([]string{".safetensors", ".gz", ".jpg", ".jpeg", ".png"}, strings.ToLower(path.Ext(name))) {
		header.Method = zip.Store // These hardly shrink.
	}
	var entry io.Writer
	if entry, p.err = p.CreateHeader(header); p.err == nil {
		_, p.err = io.Copy(entry, content)
	}
}

// addPath adds what a cell would find at a path: a file, or the visible files of a folder. If it cannot, a note says why.
func (p *packer) addPath(written, shown string) bool {
	resolved, err := p.guard.Readable(written)
	if err == nil {
		err = p.addTree(p.guard.Name(resolved), resolved)
	}
	if err != nil {
		p.notes = append(p.notes, fmt.Sprintf("%s is left out: %v", shown, err))
	}
	return err == nil
}

func (p *packer) addTree(name, root string) error {
	return fs.WalkDir(os.DirFS(filepath.Dir(root)), filepath.Base(root), func(inner string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || strings.HasPrefix(entry.Name(), "."):
			return nil
		}
		resolved, err := p.guard.Readable(filepath.Join(filepath.Dir(root), inner))
		if err != nil {
			return err
		} else if isFolder(resolved) {
			return fmt.Errorf("%s is a link to a folder", inner)
		}
		file, err := os.Open(resolved)
		if err != nil {
			return err
		}
		defer file.Close()
		p.copy(path.Join(path.Dir(name), inner), file)
		return nil
	})
}
