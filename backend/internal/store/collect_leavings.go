package store

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/workspace"
	"pith/backend/notebook"
)

// abandoned is how long a draft must have lain untouched, since no lock tells whether its writer lives.
const abandoned = time.Hour

// draftName matches what Pith writes beside a user's files before it renames it: an upload, a bundle that is unpacked,
// the file of pith export, and a new version of a notebook or of what a cell exports.
var draftName = regexp.MustCompile(`^\.pith-(upload|bundle|export)-\d+$|` +
	`^\..+\.(pith\.md|safetensors|onnx|onnx\.gz|tflite|cache|csv|arrow|svg|png|json)\d{9,19}$`)

// survey is what a walk through a workspace found.
type survey struct {
	space                    *Store
	notebooks, drafts, apart []string
}

// surveyOf walks the visible folders of a workspace, but for those that are workspaces themselves, and its trash.
func surveyOf(ctx context.Context, space *Store) *survey {
	found := &survey{space: space}
	for _, root := range []string{space.workspace, space.path("trash")} {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || path == root { // A folder that cannot be read holds no notebook that could be run.
				return nil
			}
			switch name := entry.Name(); {
			case draftName.MatchString(name):
				found.drafts = append(found.drafts, path)
			case strings.HasPrefix(name, "."):
			case entry.IsDir() && !absent(filepath.Join(path, workspace.Marker)):
				found.apart = append(found.apart, path)
			case entry.Type().IsRegular() && strings.HasSuffix(name, notebook.Extension):
				found.notebooks = append(found.notebooks, path)
			default:
				return ctx.Err()
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return found
}

// untouched reports whether nothing has changed in a file or a folder since some time.
func untouched(path string, since time.Time) bool {
	return filepath.WalkDir(path, func(inner string, _ fs.DirEntry, err error) error {
		if err == nil && changedSince(inner, since) {
			return fs.ErrExist
		}
		return err
	}) == nil
}

func (c *collector) freeLeaving(path string) { c.free(FreedLeaving, path, c.shown(path)) }

// tidyResults removes the strays beside the results that stay.
func (c *collector) tidyResults(keys []string) {
	for _, key := range keys {
		folder := c.owner.resultFolder(key)
		find := func() []string {
			paths, checkpoint := strays(folder), filepath.Join(folder, checkpointName)
			return append(paths, strays(checkpoint)...)
		}
		if !c.freed[key] && len(find()) > 0 {
			c.owner.whileIdle(key, func() {
				for _, path := range find() {
					c.freeLeaving(path)
				}
			})
		}
	}
}

// tidyWorkspace removes abandoned drafts, and what the store remembers of files that are gone.
func (c *collector) tidyWorkspace(found *survey) {
	space, drafts := found.space, found.drafts
	for _, section := range []string{"", "manifests", "memos", "hashes", "exports", "members", "links"} {
		names, _ := list(space.path(section))
		for _, name := range names {
			if strings.HasPrefix(name, ".") && draftName.MatchString(name) {
				drafts = append(drafts, space.path(section, name))
			}
		}
	}
	for _, path := range drafts {
		if untouched(path, time.Now().Add(-abandoned)) {
			c.freeLeaving(path)
		}
	}

	for _, section := range []string{"hashes", "exports"} {
		places, _ := space.records(section)
		for _, place := range places {
			var record fileRecord
			if !changedSince(place, c.cutoff) && readSealed(place, &record) == nil && absent(space.named(record.Path)) {
				c.freeLeaving(place)
			}
		}
	}
	known := map[string]bool{}
	for _, file := range found.notebooks {
		_, place := space.about("memos", file)
		known[place] = true
	}
	memos, _ := space.records("memos")
	for _, place := range memos {
		manifest := space.path("manifests", filepath.Base(place))
		if !known[place] && (absent(manifest) || c.freed[manifest]) && !changedSince(place, c.cutoff) && mayReplace(place) == nil {
			c.freeLeaving(place)
		}
	}

	for _, folder := range found.apart {
		if !slices.ContainsFunc(c.spaces, func(s *Store) bool { return s.workspace == folder }) {
			c.Apart = append(c.Apart, folder)
		}
	}
}

// tidyOwner forgets the members that are gone, and the results in the cache that no run came back for.
func (c *collector) tidyOwner() {
	for _, place := range c.gone {
		if !changedSince(place, c.cutoff) {
			c.freeLeaving(place)
		}
	}
	spare := c.owner.spareFolder()
	if spare == "" {
		return
	}
	keys, _ := list(spare)
	listed := c.listed(nil)
	for _, key := range keys {
		// Somebody who frees room at once, with no grace, does it to save these.
		if path := filepath.Join(spare, key); !slices.Contains(listed, key) && untouched(path, time.Now().Add(-max(c.Grace, UsualGrace))) {
			c.free(FreedResult, path, describe(path))
		}
	}
}

// EmptyTrash removes the notebooks that were deleted in the workbench for good, with their manifests.
func (s *Store) EmptyTrash() error {
	ids, err := list(s.path("trash"))
	for _, id := range ids {
		names, _ := list(s.path("trash", id))
		for _, name := range names {
			if err := s.DropManifest(s.path("trash", id, name)); err != nil {
				return err
			}
		}
		if err := os.RemoveAll(s.path("trash", id)); err != nil {
			return err
		}
	}
	return err
}
