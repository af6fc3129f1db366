// Package pretrained loads a model from wherever a user has one: a .safetensors or .onnx file, a repository on the
// Hugging Face Hub or a copy of one, or a OneFlow snapshot.
//
// Each source gives either a graph, or tensors for one of the zoo's architectures. Its preprocessing is settled in
// turn by the defaults, by what the source states, and by what the user chose. A note tells of every assumption.
package pretrained

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/hub"
	"pith/backend/internal/model"
	"pith/backend/internal/onnximport"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/workspace"
	"pith/backend/internal/zoo"
)

// Request says what to load.
type Request struct {
	// Source is a path, or hf:OWNER/NAME, which /FILE and then @REVISION may follow.
	Source string
	// Arch names the architecture of a source that has only tensors.
	Arch string
	// Chosen replaces the source's preprocessing wherever it is not zero. Its count of channels is not used.
	Chosen model.Input
	// Resolve returns where a path leads, or why it may not be read. Every path but the hub's cache goes through it.
	Resolve func(path string) (string, error)
	Hub     hub.Options
}

// loader holds what is known of a model while it is loaded.
type loader struct {
	Request
	// stated is the preprocessing that a repository's configuration gives, and classes are its names for the outputs.
	stated  model.Input
	classes []string
	// rename, if set, gives the tensors the zoo's names.
	rename func(map[string]*model.Tensor) map[string]*model.Tensor
	notes  []string
}

// Load returns a valid model, and notes on what was assumed.
func Load(ctx context.Context, r Request) (*model.Model, []string, error) {
	l := &loader{Request: r}
	m, err := l.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	if len(l.classes) == m.Outputs() && m.Classes == nil {
		m.Classes = distinct(l.classes)
	}
	return m, l.notes, nil
}

func (l *loader) note(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

// named validates a model, and puts the source before any error.
func (l *loader) named(m *model.Model, err error) (*model.Model, error) {
	if err == nil {
		err = m.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.Source, err)
	}
	return m, nil
}

func (l *loader) load(ctx context.Context) (*model.Model, error) {
	if name, onHub := strings.CutPrefix(l.Source, "hf:"); onHub {
		return l.named(l.fromHub(ctx, name))
	}
	resolved, err := l.Resolve(l.Source)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(resolved); err == nil && info.IsDir() {
		return l.named(l.fromFolder())
	}
	if err := checkFormat(l.Source); err != nil {
		return nil, err
	}
	file, err := l.read(l.Source)
	if err != nil {
		return nil, err
	}
	return l.named(l.fromFile(l.Source, file, l.read))
}

func (l *loader) read(path string) ([]byte, error) {
	return workspace.ReadFile(l.Resolve, path)
}

// extension names a file's format. A packed ONNX file is read like any other.
func extension(path string) string {
	if path = strings.ToLower(path); strings.HasSuffix(path, ".onnx.gz") {
		return ".onnx"
	}
	return filepath.Ext(path)
}

// fromFile reads an ONNX or a safetensors file. read gives any others that it refers to.
func (l *loader) fromFile(path string, file []byte, read func(path string) ([]byte, error)) (*model.Model, error) {
	if extension(path) == ".onnx" {
		return l.fromONNX(file, func(name string) ([]byte, error) { return read(filepath.Join(filepath.Dir(path), name)) })
	}
	m, err := safetensors.DecodeModel(file)
	switch {
	case err == nil:
		l.unusedArch(m)
		m.Input = overlay(m.Input, l.Chosen)
		return m, nil
	case !errors.Is(err, safetensors.ErrNoGraph) || l.Arch == "":
		return nil, err
	}
	tensors, _, err := safetensors.Decode(file)
	if err != nil {
		return nil, err
	}
	if l.rename != nil {
		tensors = l.rename(tensors)
	}
	return l.adopt(tensors)
}

func (l *loader) unusedArch(m *model.Model) {
	if l.Arch != "" && l.Arch != m.Arch {
		l.note("arch is not used, because %s holds its own graph (%s)", l.Source, m.Arch)
	}
}

func (l *loader) fromONNX(file []byte, beside func(name string) ([]byte, error)) (*model.Model, error) {
	chosen, stated := l.Chosen.Shape, l.stated.Shape
	result, err := onnximport.Read(file, onnximport.Options{Size: [2]int{chosen.H, chosen.W}, OpenSize: [2]int{stated.H, stated.W}, ReadBeside: beside})
	if err != nil {
		return nil, err
	}
	m := result.Model
	l.unusedArch(m)
	l.notes = append(l.notes, result.Notes...)
	shape := m.Input.Shape
	if result.Standardized {
		m.Input = overlay(m.Input, l.Chosen)
	} else {
		m.Input = l.settle(m.Input)
	}
	m.Input.Shape = shape // the graph was made for it
	return m, nil
}

// adopt builds the architecture around some tensors.
func (l *loader) adopt(tensors map[string]*model.Tensor) (*model.Model, error) {
	shape, err := zoo.InputShape(l.Arch, tensors)
	if err != nil {
		return nil, err
	}
	input := l.settle(model.Input{
		Shape: shape, Resize: "crop", Color: "rgb", Mean: make([]float32, shape.C), Std: slices.Repeat([]float32{1}, shape.C),
	})
	if l.Chosen.Shape.H == 0 && l.stated.Shape.H == 0 {
		l.note("the file states no size, so the model takes the shape %v; choose another with size=", shape)
	}
	return zoo.Adopt(l.Arch, input, tensors)
}

// settle returns the preprocessing of a model whose own file does not say how to scale pixels.
func (l *loader) settle(defaults model.Input) model.Input {
	in := overlay(overlay(defaults, l.stated), l.Chosen)
	switch {
	case l.stated.Mean != nil:
	case l.Chosen.Mean == nil && l.Chosen.Std == nil:
		l.note("the file states no mean and std, so pixels are only divided by 255; give those it was trained with as mean= and std=")
	case l.Chosen.Mean == nil || l.Chosen.Std == nil:
		l.note("only one of mean and std is given, so they are %v and %v", in.Mean, in.Std)
	}
	return in
}

// overlay returns preprocessing with each setting replaced that another has.
func overlay(in, over model.Input) model.Input {
	in.Shape.H, in.Shape.W = cmp.Or(over.Shape.H, in.Shape.H), cmp.Or(over.Shape.W, in.Shape.W)
	in.Resize, in.Crop = cmp.Or(over.Resize, in.Resize), cmp.Or(over.Crop, in.Crop)
	in.Filter, in.Color = cmp.Or(over.Filter, in.Filter), cmp.Or(over.Color, in.Color)
	if over.Mean != nil {
		in.Mean = over.Mean
	}
	if over.Std != nil {
		in.Std = over.Std
	}
	return in
}

// distinct adds its index to each name that an earlier class has. ImageNet has two cranes, a bird and a machine.
func distinct(names []string) []string {
	names, seen := slices.Clone(names), map[string]bool{}
	for i := range names {
		for seen[names[i]] {
			names[i] += fmt.Sprintf(" (%d)", i)
		}
		seen[names[i]] = true
	}
	return names
}
