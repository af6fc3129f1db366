package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/notebook"
)

// references is what the manifests of a store and its members say, as far as Collect needs it.
type references struct {
	owner *Store
	// spaces holds the owner and its members, and gone the records of the members whose folders are no more.
	spaces []*Store
	gone   []string
	// manifests is by the file's path, and uses by the key of a finished result.
	manifests map[string]*reference
	uses      map[string][]string
}

// reference is one manifest.
type reference struct {
	space *Store
	seen  fs.FileInfo
	// notebook is the name that about gave. sources are those of the cells that have results, and keys those results.
	notebook      string
	sources, keys []string
	// orphan says that the notebook was looked for, and is gone.
	orphan bool
}

func newReferences(owner *Store) references {
	return references{owner: owner, manifests: map[string]*reference{}, uses: map[string][]string{}}
}

// read brings the references up to date. It reads only the manifests that have changed, so it is quick the second time.
func (r *references) read() error {
	members, gone, err := r.owner.members()
	if err != nil {
		return err
	}
	r.spaces, r.gone = append([]*Store{r.owner}, members...), gone
	fresh := map[string]*reference{}
	for _, space := range r.spaces {
		if err := r.readManifests(space, fresh); err != nil {
			return err
		}
	}
	r.manifests = fresh
	return nil
}

func (r *references) readManifests(space *Store, into map[string]*reference) error {
	places, err := space.records("manifests")
	if err != nil {
		return err
	}
	for _, place := range places {
		info, err := os.Stat(place)
		if known := r.manifests[place]; err == nil && known != nil && unchanged(known.seen, info) {
			into[place] = known
			continue
		}
		var file struct {
			Notebook string       `json:"notebook"`
			Cells    []CellRecord `json:"cells"`
		}
		if err == nil {
			err = readSealed(place, &file)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, ErrMissing):
			continue
		case errors.Is(err, ErrDamaged):
			return fmt.Errorf("%s is damaged, so there is no telling which results it refers to; run %s again, or delete that file", place, notebookOf(space, place))
		case err != nil:
			return err
		}
		into[place] = &reference{space: space, seen: info, notebook: file.Notebook}
		for _, cell := range file.Cells {
			if m := into[place]; len(cell.Results) > 0 {
				m.sources, m.keys = append(m.sources, squeezed(cell.Source)), append(m.keys, cell.Results...)
			}
		}
	}
	return nil
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// notebookOf names the notebook of a manifest that cannot be read.
func notebookOf(space *Store, place string) string {
	for _, file := range surveyOf(context.Background(), space).notebooks {
		if name, its := space.about("manifests", file); its == place {
			return name
		}
	}
	return "its notebook"
}

// listed returns the keys in the manifests of one workspace, or of all if that is nil.
func (r *references) listed(space *Store) (keys []string) {
	for _, m := range r.manifests {
		if !m.orphan && (space == nil || m.space.folder == space.folder) {
			keys = append(keys, m.keys...)
		}
	}
	return keys
}

// keep gives a fate to the results that have none yet, and to those that were made on the way to them.
func (r *references) keep(kept map[string]Fate, fate Fate, keys []string) {
	for _, key := range keys {
		if _, known := kept[key]; known || !keyForm.MatchString(key) {
			continue
		}
		kept[key] = fate
		if _, known := r.uses[key]; !known {
			var result record
			if readSealed(filepath.Join(r.owner.resultFolder(key), recordName), &result) == nil {
				r.uses[key] = result.Uses
			}
		}
		r.keep(kept, fate, r.uses[key])
	}
}

// findOrphans marks the manifests whose notebooks are gone. A notebook that another program renamed or moved is
// known by a cell that its own manifest, if it has one, lacks. The search comes after the notebook was missed, so that one which
// is being renamed is found under one name or the other.
func (c *collector) findOrphans(ctx context.Context, space *Store) *survey {
	var missed []*reference
	for _, m := range c.manifests {
		builtIn := c.BuiltIn != nil && c.BuiltIn(path.Base(m.notebook))
		if m.space.folder == space.folder && !builtIn && !m.seen.ModTime().After(c.cutoff) && absent(space.named(m.notebook)) {
			missed = append(missed, m)
		}
	}
	found := surveyOf(ctx, space)
	for _, file := range found.notebooks {
		if len(missed) == 0 {
			break
		}
		var ran []string
		if _, place := space.about("manifests", file); c.manifests[place] != nil {
			ran = c.manifests[place].sources
		}
		cells, err := cellsOf(file)
		brought := func(source string) bool { return !slices.Contains(ran, source) && cells[source] }
		// A notebook that cannot be read, as one from a newer Pith cannot, may be any of them.
		missed = slices.DeleteFunc(missed, func(m *reference) bool { return err != nil || slices.ContainsFunc(m.sources, brought) })
	}
	for _, m := range missed {
		m.orphan = true
	}
	return found
}

func cellsOf(file string) (sources map[string]bool, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	parsed, err := notebook.Parse(string(text))
	if err != nil {
		return nil, err
	}
	sources = map[string]bool{}
	for _, cell := range parsed.Cells() {
		sources[squeezed(cell.Source)] = true
	}
	return sources, nil
}

// squeezed is a cell's source without the blanks, which editors change.
func squeezed(source string) string { return strings.Join(strings.Fields(source), "") }

// dropOrphans removes the manifests whose notebooks are still gone. It is called with the gate shut.
func (c *collector) dropOrphans() {
	for place, m := range c.manifests {
		if m.orphan = m.orphan && absent(m.space.named(m.notebook)); m.orphan && !c.freed[place] {
			c.freed[place] = true
			c.free(FreedOutputs, place, c.shown(m.space.named(m.notebook)))
		}
	}
}

// shown returns a path as it is seen from the workspace.
func (c *collector) shown(path string) string {
	name, _ := c.owner.about("", path)
	return name
}
