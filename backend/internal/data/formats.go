package data

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// format is a way of storing labelled images.
type format struct {
	// example tells users what its files are called.
	example string
	// claims reports whether a folder with a file of this name is in the format.
	claims func(name string) bool
	// claimsAlone, if set, accepts further names for a file that the user points at.
	claimsAlone func(name string) bool
	// read reads the whole folder, or just the file called only, as a training part.
	read func(f *folder, only string) (*source, error)
}

var formats = []format{
	{example: "IDX (train-images-idx3-ubyte.gz)", claims: idxName.MatchString, read: readIDX},
	{example: "CIFAR-10 binary (data_batch_1.bin)", claims: cifar10.claims, read: cifar10.read},
	{example: "CIFAR-100 binary (train.bin)", claims: cifar100.claims, claimsAlone: isBinary, read: readEitherCIFAR},
}

// errNoFormat marks a file or folder that no format claims.
var errNoFormat = errors.New("no data that Pith can read")

// open reads a named set, or else a path.
func (l *loader) open(name string) (*source, error) {
	if s := findSet(name); s != nil {
		return l.openSet(s)
	}
	_, _, err := l.stat(name)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, "/.") {
		return nil, fmt.Errorf("%q is neither a file nor a set that Pith knows (%s)%s", name, setNames(), suggestSet(name))
	}
	return l.openPath(name)
}

func (l *loader) openPath(name string) (*source, error) {
	_, info, err := l.stat(name)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return l.openFolder(name, 2)
	case isArchive(name):
		f, err := l.unpack(name)
		if err != nil {
			return nil, err
		}
		return readFolder(f)
	}
	file := filepath.Base(name)
	for _, format := range formats {
		if format.claims(file) || format.claimsAlone != nil && format.claimsAlone(file) {
			f, err := l.list(filepath.Dir(name))
			if err != nil {
				return nil, err
			}
			return format.read(f, file)
		}
	}
	return nil, noFormat(name, []string{file})
}

// openFolder reads a folder. If no format claims it, it tries the only archive inside, or else the only subfolder,
// as in torchvision's MNIST/raw.
func (l *loader) openFolder(name string, depth int) (*source, error) {
	f, err := l.list(name)
	if err != nil {
		return nil, err
	}
	s, err := readFolder(f)
	if !errors.Is(err, errNoFormat) {
		return s, err
	}
	archives := slices.DeleteFunc(slices.Clone(f.files), func(file string) bool { return !isArchive(file) })
	switch {
	case len(archives) == 1:
		return l.openPath(f.show(archives[0]))
	case len(f.subfolders) == 1 && depth > 0:
		return l.openFolder(f.show(f.subfolders[0]), depth-1)
	}
	return nil, err
}

func readFolder(f *folder) (*source, error) {
	var found []format
	for _, format := range formats {
		if slices.ContainsFunc(f.files, format.claims) {
			found = append(found, format)
		}
	}
	switch len(found) {
	case 0:
		return nil, noFormat(f.path, f.files)
	case 1:
		return found[0].read(f, "")
	}
	return nil, fmt.Errorf("%s holds both %s and %s; name a file, or give each set its own folder", f.path, found[0].example, found[1].example)
}

func noFormat(path string, files []string) error {
	if slices.ContainsFunc(files, pickledCIFAR.MatchString) {
		return fmt.Errorf("%s: %w: this is CIFAR's Python version; get its binary version", path, errNoFormat)
	}
	var examples []string
	for _, format := range formats {
		examples = append(examples, format.example)
	}
	return fmt.Errorf("%s: %w; it reads %s, also inside a .tar.gz", path, errNoFormat, strings.Join(examples, ", "))
}
