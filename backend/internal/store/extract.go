package store

import (
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"

	"pith/backend/internal/workspace"
)

// Extract gives put the files of a new store, by their slash-separated paths from its workspace. That store holds a
// manifest for the notebook of the given name, the manifest's finished results, and the records of some exported files.
// lost counts the results of successful cells that this store no longer has whole.
func (s *Store) Extract(notebookName string, m *Manifest, exported []string, put func(name string, content []byte)) (lost int, err error) {
	put(workspace.Marker+"/"+formatName, formatText())
	manifest, err := m.encode(notebookName)
	if err != nil {
		return 0, err
	}
	put(path.Join(workspace.Marker, placeOf("manifests", notebookName)), manifest)
	for _, name := range exported {
		if record, err := os.ReadFile(filepath.Join(s.folder, placeOf("exports", name))); err == nil {
			put(path.Join(workspace.Marker, placeOf("exports", name)), record)
		}
	}

	seen := map[string]bool{}
	for _, cell := range m.Cells {
		for _, key := range cell.Results {
			if seen[key] {
				continue
			}
			seen[key] = true
			switch err := s.extractResult(key, put); {
			case err == nil:
			case !errors.Is(err, ErrMissing) && !errors.Is(err, ErrDamaged):
				return 0, err
			case !cell.Failed:
				lost++
			}
		}
	}
	return lost, nil
}

func (s *Store) extractResult(key string, put func(name string, content []byte)) error {
	result, err := s.Result(key)
	if err != nil {
		return err
	}
	folder, r := path.Join(workspace.Marker, "results", key), record{Result: *result, Sums: map[string]string{}}
	for name, content := range result.Files {
		r.Sums[name] = Sum(content)
		put(path.Join(folder, fileName(name, r.Sums[name])), content)
	}
	text, err := json.Marshal(r)
	put(path.Join(folder, recordName), seal(text))
	return err
}

var (
	keyForm   = regexp.MustCompile(`^\w+$`)
	extracted = regexp.MustCompile(`^\.pith/(format\.json|(manifests|exports)/[0-9a-f]{32}\.json|results/[0-9a-f]{64}/[^./][^/]*)$`)
)

// Extracted reports whether Extract could have given a file that name. The rest of a store, such as what it remembers
// of the hashes of files, must not come from elsewhere.
func Extracted(name string) bool { return extracted.MatchString(name) }
