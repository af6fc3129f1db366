package class

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pith/backend/internal/lang"
	"pith/backend/internal/server"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/markdown"
)

// need is a file or a folder that goes with a handout.
type need struct {
	// Name is a slash-separated path from the instructor's folder, and from a student's.
	Name string `json:"name"`
	// Shown says that the prose points to it. Then each student gets a copy, since no route follows a link out of a folder.
	Shown bool `json:"shown,omitempty"`
}

// guardAt returns what the instructor's cells may read, from a notebook's folder.
func (c *Class) guardAt(name string) (*workspace.Guard, error) {
	config := c.options.Server.Worker
	return workspace.NewGuard(c.folder, filepath.Join(c.folder, path.Dir(name)), append([]string{config.Workspace}, config.Data...))
}

// findNeeds lists the files and folders that a student copy names. What the notebook itself writes stays behind: the
// instructor's was made by the solutions.
func (c *Class) findNeeds(p *parcel, original string, copied *notebook.Notebook) error {
	guard, err := c.guardAt(p.Notebook)
	if err != nil {
		return err
	}
	for _, file := range append(c.written(guard, p.Notebook, original), c.options.Roster) {
		if resolved, err := workspace.Resolve(file); err == nil {
			p.withheld = append(p.withheld, resolved)
		}
	}
	shown := map[string]bool{}
	for _, block := range copied.Cells() {
		for _, text := range lang.Strings(block.Source) {
			shown[text] = false
		}
	}
	for _, block := range copied.Blocks {
		if block.Kind == notebook.Prose {
			for _, text := range markdown.Files(block.Source) {
				shown[text] = true
			}
		}
	}

	for _, text := range slices.Sorted(maps.Keys(shown)) {
		file, err := guard.Readable(text)
		if err != nil {
			continue
		}
		info, err := os.Stat(file)
		if err != nil || holds(file, guard.Folders()[0]) || shown[text] && info.IsDir() || p.withholds(file) {
			continue
		}
		name, rooted := path.Join(path.Dir(p.Notebook), filepath.ToSlash(text)), filepath.IsAbs(text) || strings.HasPrefix(text, "~/")
		switch known := slices.IndexFunc(p.Files, func(n need) bool { return n.Name == name }); {
		case rooted && c.isData(file):
		case rooted || !filepath.IsLocal(name):
			p.Notes = append(p.Notes, fmt.Sprintf("Students cannot read %s. Put it in the served folder and name it by a relative path, "+
				"or in a --data folder and name it by its whole path.", text))
		case known >= 0:
			p.Files[known].Shown = p.Files[known].Shown || shown[text]
		default:
			p.Files = append(p.Files, need{name, shown[text]})
		}
	}
	return nil
}

// writing matches a call that writes a file.
var writing = regexp.MustCompile(`\b(export|report)\s*\((?:[^()]|\([^()]*\))*\)`)

// written returns what a notebook wrote when it last ran, and what its text says that it will write.
func (c *Class) written(guard *workspace.Guard, name, text string) (files []string) {
	space := c.options.Server.Worker.Workspace
	if last, err := server.Snapshot(space, filepath.Join(c.folder, name), text); err == nil {
		for _, block := range last.Blocks {
			for _, o := range block.Outputs {
				if o.Kind == protocol.KindFile {
					files = append(files, filepath.Join(space, o.Text))
				}
			}
		}
	}
	for _, call := range writing.FindAllString(text, -1) {
		for _, text := range lang.Strings(call) {
			if file, err := guard.Readable(text); err == nil && !holds(file, guard.Folders()[0]) {
				files = append(files, file)
			}
		}
	}
	return files
}

// withholds reports whether a file, which is free of links, must stay behind. Every notebook does.
func (p *parcel) withholds(file string) bool {
	return strings.HasSuffix(strings.ToLower(file), notebook.Extension) ||
		slices.ContainsFunc(p.withheld, func(withheld string) bool {
			return strings.HasPrefix(file+string(filepath.Separator), withheld+string(filepath.Separator))
		})
}

func (c *Class) isData(file string) bool {
	return slices.ContainsFunc(c.options.Server.Worker.Data, func(data string) bool { return holds(data, file) })
}

// keepBack takes some of a parcel's files out of it, and out of any folder that goes.
func (c *Class) keepBack(p *parcel, names []string) {
	p.Files = slices.DeleteFunc(p.Files, func(n need) bool {
		kept := slices.Contains(names, n.Name)
		if file, err := workspace.Resolve(filepath.Join(c.folder, n.Name)); err == nil && kept {
			p.withheld, p.keptBack = append(p.withheld, file), append(p.keptBack, n.Name)
		}
		return kept
	})
}
