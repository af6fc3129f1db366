package format

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/data/cache"
	"pith/internal/limit"
)

var isArchive = endsIn(".tar.gz", ".tgz", ".tar")

// archive is a tree of files that are pieces of blobs.
type archive struct {
	files   map[string]File
	folders map[string]*Folder
}

// newArchive arranges files in the folders that their names imply, and returns the top one.
func (d *Disk) newArchive(top string, files map[string]File) *Folder {
	a := &archive{files, map[string]*Folder{}}
	var folder func(name string) *Folder
	folder = func(name string) *Folder {
		if a.folders[name] == nil {
			a.folders[name] = &Folder{Path: name, place: name, tree: a, disk: d}
			if name != top {
				parent := folder(filepath.Dir(name))
				parent.Subfolders = append(parent.Subfolders, filepath.Base(name))
			}
		}
		return a.folders[name]
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f := folder(filepath.Dir(name))
		f.Files = append(f.Files, filepath.Base(name))
	}
	for _, f := range a.folders {
		slices.Sort(f.Subfolders)
	}
	return folder(top)
}

func (a *archive) List(name string) (*Folder, error) {
	if f, ok := a.folders[name]; ok {
		return f, nil
	}
	return nil, fileError(name, fs.ErrNotExist)
}

func (a *archive) file(name string) (File, error) {
	if f, ok := a.files[name]; ok {
		return f, nil
	}
	return File{}, fileError(name, fs.ErrNotExist)
}

// unpack reads a tar archive into a blob, and returns its top folder. Links and hidden files are left out.
func (d *Disk) unpack(name string) (*Folder, error) {
	name = filepath.Clean(name)
	packed, err := d.file(name)
	if err != nil {
		return nil, err
	}
	c, err := d.collect("tar", []File{packed}, func(c *collector) error {
		return d.streamUnzipped(packed, func(r io.Reader) error { return c.readTar(name, r) })
	})
	if err != nil {
		return nil, err
	}
	files := map[string]File{}
	for _, file := range c.pieces() { // as in tar itself, the last of a name wins
		files[file.Name] = file
	}
	return d.newArchive(name, files), nil
}

func (c *collector) readTar(name string, r io.Reader) error {
	left := int64(limit.UnpackedBytes)
	for entries, count := tar.NewReader(r), 1; ; count++ {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, r) // gzip's checksum comes last
			return err
		}
		if err != nil {
			return err
		}
		inner := path.Clean("/" + header.Name)
		if left -= max(header.Size, 0); left < 0 { // The reader holds each entry to the size that it states.
			return errUnpacked
		} else if count > limit.Entries {
			return errEntries
		} else if err := limit.Path(inner[1:]); err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || inner == "/" || slices.ContainsFunc(strings.Split(inner, "/"), hidden) {
			continue
		}
		if err := c.addContents(filepath.Join(name, inner), entries); err != nil {
			return err
		}
	}
}

// OpenFS reads the files at the top of a file system, such as one inside the program, as a folder of that name.
func (d *Disk) OpenFS(name string, system fs.FS) (*Source, error) {
	entries, err := fs.ReadDir(system, ".")
	if err != nil {
		return nil, err
	}
	files := map[string]File{}
	for _, entry := range entries {
		contents, err := fs.ReadFile(system, entry.Name())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		path := filepath.Join(name, entry.Name())
		files[path] = File{Name: path, Size: int64(len(contents)), place: cache.Key(contents), blob: cache.InMemory(contents)}
	}
	return settled(d.newArchive(name, files).read(0))
}
