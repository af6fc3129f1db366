package data

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// folder is a list of files, on disk or in memory. Formats read through it, and never open a path themselves.
type folder struct {
	// path is the folder as messages name it.
	path string
	// files and subfolders are sorted, and hold no name that starts with a dot.
	files, subfolders []string
	// read returns the contents of one of the files. Its errors name the file.
	read func(name string) ([]byte, error)
}

// show returns a file's path for a message.
func (f *folder) show(name string) string { return filepath.Join(f.path, name) }

// loader serves one request. Its methods stat, list and readFile are this package's only ways to read the disk.
type loader struct {
	ctx context.Context
	Request
}

// ownPlaces returns a loader for the folders that Pith chooses itself.
func (l *loader) ownPlaces() *loader {
	own := *l
	own.Resolve = nil
	return &own
}

// stat asks the caller's permission for a path, and returns its real place.
func (l *loader) stat(name string) (place string, info fs.FileInfo, err error) {
	place = name
	if l.Resolve != nil {
		if place, err = l.Resolve(name); err != nil {
			return "", nil, err
		}
	}
	if info, err = os.Stat(place); err != nil {
		return "", nil, fileError(name, err)
	}
	return place, info, nil
}

// fileError names a file as the user did, in place of the system call and the resolved path.
func fileError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s: the file is truncated: it ends before its contents do; get it again", name)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// list opens a folder on disk.
func (l *loader) list(name string) (*folder, error) {
	place, info, err := l.stat(name)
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
	f := &folder{path: name}
	f.read = func(file string) ([]byte, error) { return l.readFile(f.show(file)) }
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		isFolder := entry.IsDir()
		if entry.Type()&fs.ModeSymlink != 0 {
			// A link that is broken or forbidden counts as a file, and says so if a format needs it.
			_, target, err := l.stat(f.show(entry.Name()))
			isFolder = err == nil && target.IsDir()
		}
		if isFolder {
			f.subfolders = append(f.subfolders, entry.Name())
		} else {
			f.files = append(f.files, entry.Name())
		}
	}
	return f, nil
}

func (l *loader) readFile(name string) ([]byte, error) {
	place, info, err := l.stat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a plain file", name)
	case info.Size() > maxBytes:
		return nil, fileError(name, errTooLarge)
	}
	file, err := os.Open(place)
	if err != nil {
		return nil, fileError(name, err)
	}
	defer file.Close()
	contents := make([]byte, info.Size())
	if _, err := io.ReadFull(l.watch(file, "reading "+filepath.Base(name), info.Size()), contents); err != nil {
		return nil, fileError(name, err)
	}
	return contents, nil
}

var errTooLarge = fmt.Errorf("it holds more than the %d GiB that Pith reads into memory", maxBytes>>30)

// watch returns a reader that reports its progress, and stops when the request is cancelled.
func (l *loader) watch(r io.Reader, what string, total int64) io.Reader {
	const step = 1 << 20
	var done int64
	return readerFunc(func(p []byte) (int, error) {
		if err := l.ctx.Err(); err != nil {
			return 0, err
		}
		n, err := r.Read(p[:min(len(p), step)])
		before := done
		done += int64(n)
		if l.Progress != nil && n > 0 && (done/step > before/step || done == total) {
			l.Progress(what, done, total)
		}
		return n, err
	})
}

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// unzipped returns a reader of the contents, unpacked if they start as gzip does. Names are no guide, because some
// browsers unpack a download and keep its name.
func unzipped(contents []byte, packed io.Reader) (io.Reader, error) {
	if bytes.HasPrefix(contents, []byte{0x1f, 0x8b}) {
		return gzip.NewReader(packed)
	}
	return packed, nil
}

func isArchive(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{".tar.gz", ".tgz", ".tar"}, func(end string) bool { return strings.HasSuffix(name, end) })
}

// unpack reads a tar archive into memory, as one flat folder. Links and hidden files are left out.
func (l *loader) unpack(name string) (*folder, error) {
	contents, err := l.readFile(name)
	if err != nil {
		return nil, err
	}
	if len(contents) == 0 {
		return nil, fileError(name, errEmpty)
	}
	stream, err := unzipped(contents, l.watch(bytes.NewReader(contents), "unpacking "+filepath.Base(name), int64(len(contents))))
	if err != nil {
		return nil, fileError(name, err)
	}
	files, err := readTar(stream)
	if err != nil {
		return nil, fileError(name, err)
	}
	f := &folder{path: name}
	for file := range files {
		f.files = append(f.files, file)
	}
	slices.Sort(f.files)
	f.read = func(file string) ([]byte, error) {
		if files[file] == nil {
			return nil, fmt.Errorf("%s holds more than one %s; unpack it, and name the folder that you mean", name, file)
		}
		return files[file], nil
	}
	return f, nil
}

var errEmpty = errors.New("the file is empty; get it again")

// readTar returns the files of an archive by their last names. A name that is there twice has nil contents.
func readTar(stream io.Reader) (map[string][]byte, error) {
	files := map[string][]byte{}
	room := int64(maxBytes)
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, stream) // gzip's checksum comes last
			return files, err
		}
		if err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeReg || strings.Contains(path.Clean("/"+header.Name), "/.") {
			continue
		}
		if room -= header.Size; room < 0 {
			return nil, errTooLarge
		}
		name := path.Base(header.Name)
		if _, twice := files[name]; twice {
			files[name] = nil
		} else if files[name], err = io.ReadAll(archive); err != nil {
			return nil, err
		}
	}
}
