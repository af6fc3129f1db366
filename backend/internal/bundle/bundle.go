// Package bundle packs a notebook, with its outputs and its models, into a zip file, and opens one.
//
// A bundle is a small workspace: the notebook, the files that it names, and a store that holds only its own results.
// A result's key names a request, and nothing proves that the result answers it. So a bundle is opened as a workspace
// of its own, and what a stranger stored never reaches another store. For the same reason the zip file holds one folder:
// unzipped by hand, it adds nothing to the store of the folder that it is in.
package bundle

import (
	"archive/zip"
	"encoding/json"
	"io"
	"path"
	"path/filepath"
	"strings"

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

// folderEnding follows the name of a bundle in that of its folder.
const folderEnding = "-bundle"

type index struct {
	Format int `json:"format"`
	// Notebook is a slash-separated path from the top.
	Notebook string `json:"notebook"`
}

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
	p := &packer{Writer: zip.NewWriter(w), guard: guard, top: n.Title() + folderEnding, packed: map[string]bool{}}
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
				if resolved, err := guard.Readable(file); err != nil || !workspace.IsFolder(resolved) {
					p.addPath(file, file)
				}
			}
		}
	}
	p.addNamed(n, withData)

	lost, err := results.Extract(name, n.Manifest, written, p.add)
	if err != nil {
		return nil, err
	} else if lost > 0 {
		p.note("%d results are missing from the store or damaged, so running their cells will compute them again", lost)
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.notes, p.Close()
}
