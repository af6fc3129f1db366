package grade

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/unzip"
	"pith/backend/notebook"
	"pith/internal/limit"
)

// Pile is what one argument holds: a notebook, or a folder or zip file of notebooks and of students' folders.
type Pile struct {
	// Skipped lists the files at the top that are not notebooks.
	Skipped []string
	entries []entry
	zip     *os.File
}

// entry is one student's work. It has one file, unless it is a folder.
type entry struct {
	name   string
	folder bool
	files  []file
}

// file is a file or a folder in a pile.
type file struct {
	// name is slash-separated from the top of the pile, and place is what people are told.
	name, place string
	folder      bool
	open        func() (io.ReadCloser, error)
}

// Open lists the submissions at a path. It leaves out the lab, if that is among the files of a folder.
func Open(at string, lab fs.FileInfo) (*Pile, error) {
	info, err := os.Stat(at)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file or folder %s", at)
	}
	p := &Pile{}
	var files []file
	switch {
	case err == nil && info.IsDir():
		files, err = listFolder(at, lab)
	case strings.EqualFold(filepath.Ext(at), ".zip"):
		files, err = p.listZip(at)
	default:
		files = []file{{name: at, place: at, open: func() (io.ReadCloser, error) { return os.Open(at) }}}
		p.entries = []entry{{name: notebook.Stem(at), files: files}}
		return p, nil
	}
	if p.sort(files); err == nil && len(p.entries) == 0 {
		err = errors.New("it holds no notebooks and no students' folders")
	}
	if err != nil { // One student's broken zip file must not stop the others.
		p.entries = []entry{{name: at, files: []file{{place: at, open: func() (io.ReadCloser, error) { return nil, err }}}}}
	}
	return p, nil
}

// Close closes the pile's zip file.
func (p *Pile) Close() {
	if p.zip != nil {
		_ = p.zip.Close() // It was only read.
	}
}

// isNotebook also takes the names that browsers and mail programs make, such as "lab.pith (1).md" and "lab.pith.md.txt".
func (f file) isNotebook() bool {
	name := strings.ToLower(path.Base(f.name))
	return !f.folder && strings.Contains(name, ".pith") && slices.Contains([]string{".md", ".txt"}, path.Ext(name))
}

// errLink keeps a student from handing in a link to the solutions, or to another's work.
var errLink = errors.New("it is a link or a device, and only plain files are read")

func listFolder(folder string, lab fs.FileInfo) (files []file, err error) {
	top := os.DirFS(folder)
	err = fs.WalkDir(top, ".", func(name string, d fs.DirEntry, err error) error {
		if name == "." {
			return err
		}
		f := file{name: name, place: filepath.Join(folder, name), folder: d.IsDir(), open: func() (io.ReadCloser, error) { return top.Open(name) }}
		switch info, _ := d.Info(); {
		case d.IsDir() && ignored(name):
			return fs.SkipDir
		case info != nil && os.SameFile(info, lab):
			return nil
		case err != nil: // The folder stands in for the notebook that it may hold.
			f.name, f.folder, f.open = name+"/"+"unread"+notebook.Extension, false, func() (io.ReadCloser, error) { return nil, err }
		case !d.Type().IsRegular():
			f.open = func() (io.ReadCloser, error) { return nil, errLink }
		}
		files = append(files, f)
		return nil
	})
	return files, err
}

func (p *Pile) listZip(name string) (files []file, err error) {
	if p.zip, err = os.Open(name); err != nil {
		return nil, err
	}
	info, err := p.zip.Stat()
	if err != nil {
		return nil, err
	}
	z, err := unzip.Open(p.zip, info.Size(), unzip.Usual)
	if err != nil {
		return nil, err
	}
	for i, inside := range unzip.Names(z) {
		clean := path.Clean("/" + inside)[1:]
		files = append(files, file{clean, name + "/" + clean, strings.HasSuffix(inside, "/"), func() (io.ReadCloser, error) { return openEntry(z.File[i]) }})
	}
	return files, nil
}

func openEntry(entry *zip.File) (io.ReadCloser, error) {
	const encrypted = 1
	switch {
	case !entry.Mode().IsRegular():
		return nil, errLink
	case entry.Flags&encrypted != 0:
		return nil, errors.New("it is encrypted; zip it again without a password")
	}
	return entry.Open()
}

// ignored reports whether a name is, or lies in, what Pith or an operating system keeps for itself.
func ignored(name string) bool {
	return name == "" || strings.Contains("/"+name, "/.") || strings.Contains("/"+name+"/", "/__MACOSX/")
}

// sort makes an entry of each notebook and each folder at the top.
func (p *Pile) sort(files []file) {
	files = slices.DeleteFunc(files, func(f file) bool { return ignored(f.name) })
	folders := map[string][]file{}
	for _, f := range files {
		top, rest, deep := strings.Cut(f.name, "/")
		switch {
		case deep:
			f.name = rest
			folders[top] = append(folders[top], f)
		case f.folder:
			folders[top] = slices.Clip(folders[top]) // A student who has nothing still gets a row.
		case f.isNotebook():
			p.entries = append(p.entries, entry{name: notebook.Stem(f.name), files: []file{f}})
		default:
			p.Skipped = append(p.Skipped, f.place)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		if len(folders) == 1 && len(p.entries) == 0 && wraps(folders[name]) {
			p.sort(folders[name])
			return
		}
		p.entries = append(p.entries, entry{name, true, slices.DeleteFunc(folders[name], func(f file) bool { return !f.isNotebook() })})
	}
	slices.SortStableFunc(p.entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
}

// wraps reports whether a lone folder holds several students' folders, as it does when a whole folder was zipped.
func wraps(files []file) bool {
	students := map[string]bool{}
	for _, f := range files {
		top, _, deep := strings.Cut(f.name, "/")
		if f.isNotebook() && !deep {
			return false
		} else if f.isNotebook() {
			students[top] = true
		}
	}
	return len(students) > 1
}

func (f file) read() (*script, error) {
	from, err := f.open()
	var text []byte
	if err == nil {
		defer from.Close()
		text, err = io.ReadAll(io.LimitReader(from, limit.NotebookBytes+1)) // Parse refuses the byte too many.
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	var work *script
	if err == nil {
		work, err = readScript(string(text))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	} else if len(work.cells) == 0 && len(work.remarks) == 0 {
		return nil, errors.New("it has no cells; a cell is a fence marked starlark")
	}
	return work, nil
}
