package class

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/workspace"
)

// The shelf is the class's folder of files. It holds what went with the handouts once, however many students there
// are. Their cells may read it, and their folders have links to it.

// shelve makes the shelf's copy of a need the same as the instructor's.
func (c *Class) shelve(p *parcel, n need) error {
	guard, err := c.guardAt(".")
	if err != nil {
		return err
	}
	source, err := guard.Readable("./" + n.Name)
	if err != nil {
		return err
	}
	shelved, wanted := c.path(filesName, n.Name), map[string]bool{}
	err = filepath.WalkDir(source, func(file string, entry fs.DirEntry, err error) error {
		if hidden := file != source && err == nil && strings.HasPrefix(entry.Name(), "."); hidden && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || hidden || entry.IsDir() {
			return err
		}
		target := shelved + strings.TrimPrefix(file, source)
		if !entry.Type().IsRegular() { // A link counts if it leads to a file that the instructor's cells may read.
			if file, err = guard.Readable(file); err != nil || workspace.IsFolder(file) {
				return nil
			}
		}
		if p.withholds(file) {
			return nil
		}
		wanted[target] = true
		return mirror(file, target)
	})
	if err != nil || !workspace.IsFolder(source) {
		return err
	}
	if err := os.MkdirAll(shelved, 0o777); err != nil {
		return err
	}
	return filepath.WalkDir(shelved, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || wanted[file] {
			return err
		}
		return os.Remove(file)
	})
}

// takeBack removes from the shelf what a parcel withholds but an earlier one brought, unless another handout needs it.
// The students' links to it go too. A copy is theirs, and stays.
func (c *Class) takeBack(p *parcel) error {
	needed := slices.Clone(p.Files)
	for _, h := range c.handouts() {
		if h.Notebook != p.Notebook {
			needed = append(needed, h.Files...)
		}
	}
	for _, name := range p.keptBack {
		overlaps := func(n need) bool {
			return strings.HasPrefix(n.Name+"/", name+"/") || strings.HasPrefix(name, n.Name+"/")
		}
		if slices.ContainsFunc(needed, overlaps) {
			continue
		}
		for _, s := range c.seated() {
			link := c.path(studentsName, s.slug, name)
			if info, err := os.Lstat(link); err == nil && info.Mode()&fs.ModeSymlink != 0 {
				_ = os.Remove(link) // It will lead nowhere.
			}
		}
		if err := os.RemoveAll(c.path(filesName, name)); err != nil {
			return err
		}
	}
	return nil
}

// mirror makes target a second name of a file, which takes no room, or else a copy.
func mirror(file, target string) error {
	from, err := os.Stat(file)
	if err != nil {
		return err
	}
	if to, err := os.Stat(target); err == nil && os.SameFile(from, to) {
		return nil
	}
	draft := filepath.Join(filepath.Dir(target), ".draft")
	if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o777), os.RemoveAll(draft)); err != nil {
		return err
	}
	if os.Link(file, draft) != nil {
		if err := copyNew(file, draft); err != nil {
			return err
		}
	}
	return os.Rename(draft, target)
}

// copyNew copies a file or a folder to a name that is free.
func copyNew(file, target string) error {
	if workspace.IsFolder(file) {
		return os.CopyFS(target, os.DirFS(file))
	}
	from, err := os.Open(file)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if err = errors.Join(err, to.Close()); err != nil {
		return errors.Join(err, os.Remove(target))
	}
	return nil
}

// place puts a need in a student's folder. If they have something else by that name, it returns fs.ErrExist.
func (c *Class) place(s *seat, n need) error {
	folder, shelved := c.path(studentsName, s.slug), c.path(filesName, n.Name)
	if found, err := os.Stat(filepath.Join(folder, n.Name)); err == nil {
		if ours, err := os.Stat(shelved); err == nil && (os.SameFile(found, ours) || n.Shown && found.Size() == ours.Size()) {
			return nil
		}
		return fs.ErrExist
	}
	guard, err := workspace.NewGuard(folder, folder, nil)
	if err != nil {
		return err
	}
	parent, err := guard.Writable("./" + path.Dir(n.Name))
	if err == nil {
		err = os.MkdirAll(parent, 0o777)
	}
	if err != nil {
		return err
	}
	target := filepath.Join(parent, path.Base(n.Name))
	// The link is relative, so the class's folder may move. Windows may allow none.
	if way, err := filepath.Rel(parent, shelved); err == nil && !n.Shown && os.Symlink(way, target) == nil {
		return nil
	}
	return copyNew(shelved, target)
}
