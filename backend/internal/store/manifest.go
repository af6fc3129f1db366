package store

import (
	"encoding/json"
	"errors"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// Manifest is what a notebook's cells showed and used when they last ran.
type Manifest struct {
	Cells []CellRecord
	// Params holds the values that were chosen for the notebook's parameters.
	Params map[string]string
}

// CellRecord is one run of a cell.
type CellRecord struct {
	Source  string            `json:"source"`
	Failed  bool              `json:"failed,omitempty"`
	Seconds float64           `json:"seconds"`
	Outputs []protocol.Output `json:"-"`
	// Outdated says that the records above this one may not be the runs whose values it saw.
	Outdated bool `json:"outdated,omitempty"`
	// Results lists the keys of the stored results that the cell made or used.
	Results []string `json:"results,omitempty"`
	// Values lists what the cell defined.
	Values []protocol.Value `json:"values,omitempty"`
}

// Params returns the values that the cell's parameters had.
func (r *CellRecord) Params() (values map[string]string) {
	for _, output := range r.Outputs {
		if p := output.Param; p != nil {
			if values == nil {
				values = map[string]string{}
			}
			values[p.Name] = p.Value
		}
	}
	return values
}

// Match returns for each of a notebook's cells the index of its record, or -1. The cell may have been edited since.
func (m *Manifest) Match(cells []notebook.Block) []int {
	var ran []notebook.Block
	for _, run := range m.Cells {
		ran = append(ran, notebook.Block{Kind: notebook.Cell, Source: run.Source})
	}
	return notebook.Match(ran, cells)
}

// manifestFile is a Manifest on disk. Each table is an Arrow IPC stream, in base64, so one rename replaces it all.
type manifestFile struct {
	Notebook string            `json:"notebook"`
	Params   map[string]string `json:"params,omitempty"`
	Cells    []cellFile        `json:"cells"`
}

type cellFile struct {
	CellRecord
	Shown []outputFile `json:"outputs,omitempty"`
}

type outputFile struct {
	protocol.Output
	Arrow []byte `json:"arrow,omitempty"`
}

// Manifest returns the manifest of the notebook at an absolute path. It is empty if there is none, or if it is damaged.
// One that a newer Pith wrote is neither read nor replaced.
func (s *Store) Manifest(notebookPath string) (*Manifest, error) {
	_, place := s.about("manifests", notebookPath)
	var file manifestFile
	err := readSealed(place, &file)
	if errors.Is(err, ErrMissing) || errors.Is(err, ErrDamaged) {
		return &Manifest{}, nil
	} else if err != nil {
		return nil, err
	}
	m := &Manifest{Params: file.Params}
	for _, cell := range file.Cells {
		for _, shown := range cell.Shown {
			if shown.Arrow != nil {
				if shown.Table, err = protocol.ReadArrow(shown.Arrow); err != nil {
					return nil, err
				}
			}
			cell.Outputs = append(cell.Outputs, shown.Output)
		}
		m.Cells = append(m.Cells, cell.CellRecord)
	}
	return m, nil
}

// SaveManifest replaces the manifest of the notebook at an absolute path.
func (s *Store) SaveManifest(notebookPath string, m *Manifest) error {
	name, place := s.about("manifests", notebookPath)
	content, err := m.encode(name)
	if err == nil {
		err = errors.Join(mayReplace(place), s.admitFile(place, len(content), outputMargin))
	}
	if err != nil {
		return err
	}
	defer s.enter()()
	return write(place, content)
}

// MoveManifest gives the outputs of the notebook at one absolute path to that at another, whatever the disk limit.
// If there are none, it forgets whatever an earlier notebook left at the second.
func (s *Store) MoveManifest(from, to string) error {
	defer s.enter()()
	_, old := s.about("manifests", from)
	name, place := s.about("manifests", to)
	var file manifestFile
	err := readSealed(old, &file)
	if file.Notebook = name; err == nil {
		err = writeSealed(place, file)
	} else if errors.Is(err, ErrMissing) || errors.Is(err, ErrDamaged) {
		err = dropSealed(place)
	}
	if err != nil {
		return err
	}
	return dropSealed(old)
}

// encode returns the manifest's file, for the notebook of that name.
func (m *Manifest) encode(name string) (content []byte, err error) {
	file := manifestFile{Notebook: name, Params: m.Params}
	for _, record := range m.Cells {
		cell := cellFile{CellRecord: record}
		for _, output := range record.Outputs {
			shown := outputFile{Output: output}
			if output.Table != nil {
				if shown.Arrow, err = output.Table.Arrow(); err != nil {
					return nil, err
				}
			}
			cell.Shown = append(cell.Shown, shown)
		}
		file.Cells = append(file.Cells, cell)
	}
	content, err = json.Marshal(file)
	return seal(content), err
}

// DropManifest forgets the outputs of the notebook at an absolute path. Its results stay.
func (s *Store) DropManifest(notebookPath string) error {
	_, place := s.about("manifests", notebookPath)
	return dropSealed(place)
}
