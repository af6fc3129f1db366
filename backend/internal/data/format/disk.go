package format

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/data/cache"
	"pith/backend/internal/system"
)

// Disk is the way to files for one request. Formats read through it, and never open a path themselves.
type Disk struct {
	Context context.Context
	// Resolve returns the real place of a path, or an error if it may not be read. Nil permits everything.
	Resolve func(path string) (string, error)
	// Progress, if set, hears how many bytes of a file have been read.
	Progress func(what string, done, total int64)
	Cache    cache.Cache
	// found, if set, hears of each file that a format takes up.
	found func(name string)
}

// tree is the disk or an archive. Its paths are those that messages show.
type tree interface {
	List(path string) (*Folder, error)
	file(path string) (File, error)
}

// Folder is a list of files.
type Folder struct {
	// Path is the folder as messages name it, and place is where it really is.
	Path, place string
	// Files and Subfolders are sorted, and hold no hidden name.
	Files, Subfolders []string
	tree              tree
	disk              *Disk
}

// Show returns the path of something in the folder.
func (f *Folder) Show(name string) string { return filepath.Join(f.Path, name) }

// Find returns the folder's spelling of a file's name, or nothing if it has no such file.
func (f *Folder) Find(name string) string {
	if i := slices.IndexFunc(f.Files, func(file string) bool { return strings.EqualFold(file, name) }); i >= 0 {
		return f.Files[i]
	}
	return ""
}

func (f *Folder) file(name string) (File, error) { return f.tree.file(f.Show(name)) }

// hidden reports whether a name starts with a dot, or is one of those that systems and tools leave in folders.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{"__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini"}, strings.ToLower(name))
}

// Stat asks permission for a path, and returns its real place.
func (d *Disk) Stat(name string) (place string, info fs.FileInfo, err error) {
	if err := d.Context.Err(); err != nil {
		return "", nil, err
	}
	resolve := d.Resolve
	if resolve == nil {
		resolve = filepath.Abs
	}
	if place, err = resolve(name); err != nil {
		return "", nil, err
	}
	if info, err = os.Stat(place); err != nil {
		return "", nil, fileError(name, err)
	}
	return place, info, nil
}

// List opens a folder.
func (d *Disk) List(name string) (*Folder, error) {
	place, info, err := d.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", name)
	}
	entries, err := os.ReadDir(place)
	if err != nil {
		return nil, fileError(name, err)
	}
	f := &Folder{Path: name, tree: d, disk: d}
	if f.place, err = system.RealPath(place); err != nil {
		return nil, fileError(name, err)
	}
	for _, entry := range entries {
		if hidden(entry.Name()) {
			continue
		}
		isFolder := entry.IsDir()
		if system.IsLink(entry.Type()) {
			// A link that is broken or forbidden counts as a file, and says so if a format needs it.
			_, target, err := d.Stat(f.Show(entry.Name()))
			isFolder = err == nil && target.IsDir()
		}
		if isFolder {
			f.Subfolders = append(f.Subfolders, entry.Name())
		} else {
			f.Files = append(f.Files, entry.Name())
		}
	}
	return f, nil
}

func (d *Disk) file(name string) (File, error) {
	place, info, err := d.Stat(name)
	if err != nil {
		return File{}, err
	}
	if !info.Mode().IsRegular() {
		return File{}, fmt.Errorf("%s is not a plain file", name)
	}
	if d.found != nil {
		d.found(name)
	}
	return File{Name: name, Size: info.Size(), place: place, modified: info.ModTime().UnixNano()}, nil
}

// File is a run of bytes that may be read: a file on disk, a piece of one, or a piece of a blob.
type File struct {
	// Name is for messages.
	Name string
	Size int64
	// place and modified are those of the file on disk that the bytes came from.
	place            string
	modified, offset int64
	blob             *cache.Blob
}

// Stamp changes when the file does, as far as its path, size and time show.
func (f File) Stamp() string { return fmt.Sprintln(f.place, f.offset, f.Size, f.modified) }

// Folder returns the real place of the folder that the file is in, or something that stands for its archive.
func (f File) Folder() string {
	folder, name := filepath.Split(f.place)
	return cmp.Or(folder, name)
}

// piece returns some of the file's bytes under a name of their own.
func (f File) piece(name string, offset, size int64) File {
	f.Name, f.offset, f.Size = name, f.offset+offset, size
	return f
}

// With opens the file for the length of a call. The caller adds the file's name to an error.
func (f File) With(read func(*io.SectionReader) error) error {
	if f.blob != nil {
		return read(io.NewSectionReader(f.blob, f.offset, f.Size))
	}
	file, err := os.Open(f.place)
	if err != nil {
		return cause(err)
	}
	defer file.Close()
	return read(io.NewSectionReader(file, f.offset, f.Size))
}

// stream passes a file's contents to read, with progress, and names the file in any error.
func (d *Disk) stream(f File, read func(*bufio.Reader) error) error {
	if f.Size == 0 {
		return fileError(f.Name, errEmpty)
	}
	return fileError(f.Name, f.With(func(r *io.SectionReader) error {
		return read(bufio.NewReaderSize(d.watch(r, f), 1<<16))
	}))
}

// streamUnzipped is stream for contents that may be gzipped. Names are no guide, because some browsers unpack a
// download and keep its name.
func (d *Disk) streamUnzipped(f File, read func(io.Reader) error) error {
	return d.stream(f, func(r *bufio.Reader) error {
		if start, _ := r.Peek(2); string(start) != "\x1f\x8b" {
			return read(r)
		}
		unpacked, err := gzip.NewReader(r)
		if err != nil {
			return err
		}
		return read(unpacked)
	})
}

// watch returns a reader that reports each mebibyte, and stops when the request is cancelled.
func (d *Disk) watch(r io.Reader, f File) io.Reader {
	const step = 1 << 20
	var done int64
	return readerFunc(func(p []byte) (int, error) {
		if err := d.Context.Err(); err != nil {
			return 0, err
		}
		n, err := r.Read(p[:min(len(p), step)])
		before := done
		if done += int64(n); done/step > before/step || n > 0 && done == f.Size {
			d.report(f, done)
		}
		return n, err
	})
}

func (d *Disk) report(f File, done int64) {
	if d.Progress != nil {
		d.Progress("reading "+filepath.Base(f.Name), done, f.Size)
	}
}

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

var errEmpty = errors.New("the file is empty; get it again")

// cause drops the system call and the resolved path from an error.
func cause(err error) error {
	if pathErr, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one is about another file
		return pathErr.Err
	}
	return err
}

// fileError names a file as the user did. It returns nil for no error.
func fileError(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("%s: the file is truncated: it ends before its contents do; get it again", name)
	}
	return fmt.Errorf("%s: %w", name, cause(err))
}

// Skipped words a problem with a file, or with a row of one.
func Skipped(name string, why any) string {
	return fmt.Sprintf("%s: skipped: %s", name, strings.TrimPrefix(fmt.Sprint(why), name+": "))
}
