package store

import (
	"os"
	"path/filepath"

	"pith/backend/internal/workspace"
)

// Exported returns the slash-separated paths, from a workspace, of the files that Export has written there. They may
// have been changed or removed since. It makes no store where there is none.
func Exported(folder string) (names []string) {
	section := filepath.Join(folder, workspace.Marker, "exports")
	entries, _ := os.ReadDir(section) // Without the folder there are none.
	for _, entry := range entries {
		var record fileRecord
		if readSealed(filepath.Join(section, entry.Name()), &record) == nil {
			names = append(names, record.Path)
		}
	}
	return names
}
