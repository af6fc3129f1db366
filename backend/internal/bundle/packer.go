package bundle

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/workspace"
)

// packer writes each file once, and remembers its first failure.
type packer struct {
	*zip.Writer
	guard *workspace.Guard
	// top is the folder of the zip file that stands for the workspace.
	top    string
	packed map[string]bool
	notes  []string
	err    error
}

func (p *packer) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

func (p *packer) add(name string, content []byte) { p.copy(name, bytes.NewReader(content)) }

func (p *packer) copy(name string, content io.Reader) {
	if p.err != nil || p.packed[name] {
		return
	}
	p.packed[name] = true
	header := &zip.FileHeader{Name: path.Join(p.top, name), Method: zip.Deflate, Modified: time.Now()}
	if slices.Contains([]string{".safetensors", ".gz", ".jpg", ".jpeg", ".png"}, strings.ToLower(path.Ext(name))) {
		header.Method = zip.Store // These hardly shrink.
	}
	var entry io.Writer
	if entry, p.err = p.CreateHeader(header); p.err == nil {
		_, p.err = io.Copy(entry, content)
	}
}

// isRooted reports whether a cell's path starts anywhere but at its notebook.
func isRooted(written string) bool {
	written = filepath.ToSlash(written)
	return filepath.IsAbs(written) || path.IsAbs(written) || strings.HasPrefix(written, "~/")
}

// place returns where in the bundle a cell's path leads. A bundle has no links, so that is not where it leads here.
func (p *packer) place(written, resolved string) string {
	name := path.Join(p.guard.Name(p.guard.Folders()[0]), filepath.ToSlash(written))
	if isRooted(written) || !filepath.IsLocal(name) {
		return p.guard.Name(resolved)
	}
	return name
}

// addPath adds what a cell would find at a path: a file, or the visible files of a folder. If it cannot, a note says why.
func (p *packer) addPath(written, shown string) bool {
	resolved, err := p.guard.Readable(written)
	if err == nil {
		err = p.addTree(p.place(written, resolved), resolved, nil)
	}
	if err != nil && resolved != "" && workspace.IsFolder(resolved) {
		p.note("some of %s is left out: %v", shown, err)
	} else if err != nil {
		p.note("%s is left out: %v", shown, err)
	}
	return err == nil
}

// addTree follows links as a cell does, but not back into the folders above. It goes on past what cannot be read, and
// returns the first such failure.
func (p *packer) addTree(name, resolved string, above []string) error {
	if !workspace.IsFolder(resolved) {
		file, err := os.Open(resolved)
		if err != nil {
			return err
		}
		defer file.Close()
		p.copy(name, file)
		return nil
	} else if slices.Contains(above, resolved) {
		return nil
	}
	entries, failure := os.ReadDir(resolved)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || p.err != nil {
			continue
		}
		inner, err := p.guard.Readable(filepath.Join(resolved, entry.Name()))
		if err == nil {
			err = p.addTree(path.Join(name, entry.Name()), inner, append(above, resolved))
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}
