package class

import (
	"fmt"
	"os"
	"path/filepath"

	"pith/backend/internal/lab"
	"pith/backend/internal/server"
	"pith/backend/internal/workspace"
)

// checkData refuses a data folder, which every student may read, that would show them something private.
func (c *Class) checkData() error {
	space := c.options.Server.Worker.Workspace
	for _, data := range c.options.Server.Worker.Data {
		why := ""
		switch {
		case holds(data, c.folder) || holds(data, space):
			why = "it holds your notebooks and their results"
		case holds(c.path(), data) || holds(filepath.Join(space, workspace.Marker), data):
			why = "it is a part of the class's private files"
		case holds(data, c.options.Roster):
			why = "it holds the roster"
		default:
			for _, name := range server.Notebooks(data) {
				if text, err := os.ReadFile(filepath.Join(data, name)); err == nil && lab.HasSecrets(string(text)) {
					why = "it holds the solutions in " + name
				}
			}
		}
		if why != "" {
			return fmt.Errorf("every student could read --data %s, and %s; name a folder that holds only data", data, why)
		}
	}
	return nil
}

// holds reports whether a path is a folder or lies in it, however either is spelled.
func holds(folder, path string) bool {
	outer, err := os.Stat(folder)
	if err != nil {
		return false
	}
	for at, err := workspace.Resolve(path); err == nil; at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && os.SameFile(outer, info) {
			return true
		}
		if at == filepath.Dir(at) {
			break
		}
	}
	return false
}
