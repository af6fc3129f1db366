package safetensors

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"pith/backend/internal/model"
)

// Format is the version of the model files that this Pith writes. It opens that one and all before it.
const Format = 1

// The keys of a model file's metadata.
const (
	formatKey = "pith.format"
	modelKey  = "pith.model"
)

var (
	// ErrNoGraph is DecodeModel's error for a sound file of weights alone, such as PyTorch writes.
	ErrNoGraph = errors.New("the file holds weights but no Pith graph; name its architecture with arch=")
	// ErrNewer is in DecodeModel's error for a file that needs a later version of Pith.
	ErrNewer = errors.New("a newer Pith wrote this model; upgrade Pith to open it")
)

// EncodeModel returns a file that holds all of a valid model.
func EncodeModel(m *model.Model) ([]byte, error) {
	if err := m.Validate(); err != nil {
		return nil, fmt.Errorf("the model cannot be saved: %w", err)
	}
	graph, err := json.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("the model cannot be saved: %w", err)
	}
	return Encode(m.Weights, map[string]string{formatKey: strconv.Itoa(Format), modelKey: string(graph)})
}

// DecodeModel reads a file that EncodeModel wrote, and validates the model. The caller adds the file's name to an error.
func DecodeModel(file []byte) (*model.Model, error) {
	p, err := parse(file)
	if err != nil {
		return nil, err
	}
	// The version comes before the tensors, since a newer file may hold types that this version lacks.
	stated, ours := p.metadata[formatKey]
	version, err := strconv.Atoi(stated)
	switch {
	case ours && (err != nil || version < 1):
		return nil, fmt.Errorf("the file is damaged: its %s is %q, not a version", formatKey, stated)
	case version > Format:
		return nil, fmt.Errorf("the file has format %d, and this Pith reads up to %d: %w", version, Format, ErrNewer)
	}
	m := &model.Model{}
	if m.Weights, err = p.tensors(); err != nil {
		return nil, err
	}
	if !ours {
		return nil, ErrNoGraph
	}
	// An unknown field may change what a layer computes, so it is never ignored.
	graph := json.NewDecoder(strings.NewReader(p.metadata[modelKey]))
	graph.DisallowUnknownFields()
	if err := graph.Decode(m); err != nil {
		if field, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
			return nil, fmt.Errorf("the file's graph has the field %s, which this Pith does not know: %w", field, ErrNewer)
		}
		return nil, fmt.Errorf("the file's graph is damaged: %w", err)
	}
	if err := m.Validate(); err != nil {
		return nil, fmt.Errorf("the file's model cannot run: %w", err)
	}
	return m, nil
}
