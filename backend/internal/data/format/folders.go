package format

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"pith/backend/internal/data/picture"
)

// readPartFolders reads subfolders with names such as train and val, each in whatever format it has.
func readPartFolders(f *Folder, depth int) (*Source, error) {
	groups := byRole(those(f.Subfolders, func(name string) bool { return partOf(name) != noPart }))
	others := those(f.Subfolders, func(name string) bool { return partOf(name) == noPart })
	if len(others) == len(f.Subfolders) || depth == 0 {
		return nil, nil
	}
	inner := &Source{}
	s, err := f.readParts(groups, func(names []string) (*Part, error) {
		var part *Part
		var failure error
		for i, name := range names {
			folder, err := f.tree.List(f.Show(name))
			if err != nil {
				return nil, err
			}
			s, err := folder.read(depth - 1)
			switch {
			case errors.Is(err, errNoFormat) && partOf(name) != training: // it is empty, as likely as not
				failure = fmt.Errorf("%s: %w", folder.Path, errUnlabelled)
			case NotData(err):
				failure = err
			case err != nil:
				return nil, err
			case part != nil:
				return nil, f.twice(names[i-1], name)
			default:
				part = cmp.Or(*s.part(partOf(name)), s.Parts()[0])
				inner.Notes, inner.Problems = append(inner.Notes, s.Notes...), append(inner.Problems, s.Problems...)
			}
		}
		if part == nil {
			return nil, failure
		}
		return part, nil
	})
	// Beside bus and car, a folder of pictures called train is a class.
	if NotData(err) && !areParts(those(f.Subfolders, func(name string) bool { return f.walk(name).pictures })) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	s.Notes, s.Problems = append(s.Notes, inner.Notes...), append(s.Problems, inner.Problems...)
	for _, name := range others {
		s.note("passed over %s: its name does not say train, val or test", f.Show(name))
	}
	return s, nil
}

// areParts reports whether each name gives a role, and no two the same.
func areParts(names []string) bool {
	taken := map[role]bool{noPart: true}
	for _, name := range names {
		taken[partOf(name)] = true
	}
	return len(taken) == len(names)+1
}

// readClassFolders reads a folder in which two or more subfolders hold pictures, and are not just its parts.
func readClassFolders(f *Folder, _ int) (*Source, error) {
	if len(f.Subfolders) < 2 {
		return nil, nil
	}
	classes := map[string]contents{}
	for _, name := range f.Subfolders {
		classes[name] = f.walk(name)
	}
	if filled := those(f.Subfolders, func(name string) bool { return classes[name].pictures }); len(filled) < 2 || areParts(filled) {
		return nil, f.disk.Context.Err()
	}
	return f.asClasses(classes)
}

// asClasses returns a source with a class for each subfolder that has pictures.
func (f *Folder) asClasses(subfolders map[string]contents) (*Source, error) {
	var c collector
	var pictures []File
	// The order is that of the tidied names, so that it is the same on every system.
	byName := func(a, b string) int { return cmp.Or(compareNaturally(className(a), className(b)), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(subfolders), byName) {
		found := subfolders[name]
		if c.Problems = append(c.Problems, found.problems...); !found.pictures {
			c.note("%s holds no pictures, so it is not a class there", f.Show(name))
			continue
		}
		c.Texts = append(c.Texts, className(name))
		for _, path := range found.paths {
			if file, err := f.tree.file(path); err != nil {
				c.skip(path, err)
			} else {
				pictures, c.Picks = append(pictures, file), append(c.Picks, int32(len(c.Texts)-1))
			}
		}
	}
	for _, name := range f.Files {
		if picture.HasExtension(name) {
			c.skip(f.Show(name), "it is not in the folder of a class")
		} else if _, err := f.file(name); err != nil { // such as a link to a class that may not be read
			c.skip(f.Show(name), err)
		}
	}
	if err := f.disk.Context.Err(); err != nil {
		return nil, err
	}
	if pictures == nil {
		return nil, NoneReadable(f.Path, c.Problems)
	}
	p := named(c.Texts, c.Picks)
	p.Name, p.Pictures, p.Notes, p.Problems = f.Path, pictures, c.Notes, c.Problems
	return &Source{Train: p}, nil
}

// contents is what a folder holds, at any depth.
type contents struct {
	paths, problems []string
	// pictures is set if some of the files look like pictures.
	pictures bool
}

func (f *Folder) walk(subfolder string) (found contents) {
	seen := map[string]bool{f.place: true}
	var visit func(path string)
	visit = func(path string) {
		folder, err := f.tree.List(path)
		if err == nil && seen[folder.place] {
			err = errors.New("it is a link to a folder that is read already")
		}
		if err != nil {
			found.problems = append(found.problems, Skipped(path, err))
			return
		}
		seen[folder.place] = true
		found.pictures = found.pictures || folder.holdsPictures()
		for _, name := range folder.Files {
			found.paths = append(found.paths, folder.Show(name))
		}
		for _, name := range folder.Subfolders {
			visit(folder.Show(name))
		}
	}
	visit(f.Show(subfolder))
	return found
}

// holdsPictures goes by the names of the folder's own files, or else by the contents of the first few.
func (f *Folder) holdsPictures() bool {
	return slices.ContainsFunc(f.Files, picture.HasExtension) || slices.ContainsFunc(f.Files[:min(len(f.Files), 8)], func(name string) bool {
		file, err := f.file(name)
		return err == nil && file.Size > 0 && file.With(recognize) == nil
	})
}

func recognize(r *io.SectionReader) error {
	start := make([]byte, 32)
	if n, _ := r.ReadAt(start, 0); n > 0 && !picture.Recognized(start[:n]) {
		return picture.ErrFormat
	}
	return nil
}

// ReadPicture returns the bytes of a file, unless they cannot be a picture's. The caller adds its name to an error.
func (f File) ReadPicture() (contents []byte, err error) {
	const maxSize = 1 << 30
	err = f.With(func(r *io.SectionReader) error {
		if err := recognize(r); err != nil {
			return err
		}
		if f.Size > maxSize {
			return fmt.Errorf("the file has %d bytes, and Pith reads pictures of up to 1 GiB; scale it first", f.Size)
		}
		contents = make([]byte, f.Size)
		_, err := io.ReadFull(r, contents)
		return cause(err)
	})
	return contents, err
}
