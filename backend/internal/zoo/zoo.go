// Package zoo builds named architectures, fitted to the data's channels, size and classes.
//
// An architecture is a row of one table: its default widths and a function that adds its layers. A model that
// torchvision has keeps torchvision's structure, tensor names and initialisation, so weights move freely between them.
package zoo

import (
	"fmt"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

type architecture struct {
	name string
	// side is the size of the images that it was designed for.
	side   int
	widths []int
	// body adds every layer before the last dense one, which is named head.
	body     func(b *builder, widths []int) value
	head     string
	convInit initializer
}

var architectures = []architecture{
	{"lenet", 28, []int{6, 16, 120, 84}, lenet, "fc3", uniformFanIn},
	{"resnet20", 32, []int{16, 32, 64}, resnet(smallStem, basicBlock, 3, 3, 3), "fc", uniformFanIn},
	{"resnet18", 224, []int{64, 128, 256, 512}, resnet(largeStem, basicBlock, 2, 2, 2, 2), "fc", normalFanOut},
	{"resnet50", 224, []int{64, 128, 256, 512}, resnet(largeStem, bottleneck, 3, 4, 6, 3), "fc", normalFanOut},
}

// Names lists the architectures.
func Names() []string {
	names := make([]string, len(architectures))
	for i, a := range architectures {
		names[i] = a.name
	}
	return names
}

func find(name string) (architecture, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return architecture{}, fmt.Errorf("no model is named %q; choose from %s", name, strings.Join(Names(), ", "))
	}
	return architectures[i], nil
}

// Options fit an architecture to its data.
type Options struct {
	Input model.Input
	// Outputs is the number of classes, and Classes their names if they have any.
	Outputs int
	Classes []string
	// Widths replaces the channels of LeNet's four hidden layers, or of each stage of a ResNet.
	Widths []int
	Seed   int64
}

// Build returns a freshly initialised model.
func Build(name string, o Options) (*model.Model, error) {
	a, err := find(name)
	if err != nil {
		return nil, err
	}
	m, err := a.graph(o)
	if err != nil {
		return nil, err
	}
	if err := initialize(m, m.Layers, a.convInit, o.Seed); err != nil {
		return nil, fmt.Errorf("%s cannot take images of the shape %v: %w", name, o.Input.Shape, err)
	}
	return m, m.Validate()
}

// maxWidth keeps a slip of the finger from asking for all the machine's memory.
const maxWidth = 8192

// graph returns the model without its weights.
func (a architecture) graph(o Options) (*model.Model, error) {
	widths := o.Widths
	if widths == nil {
		widths = a.widths
	}
	if len(widths) != len(a.widths) || slices.Min(widths) < 1 || slices.Max(widths) > maxWidth {
		return nil, fmt.Errorf("widths for %s must be %d numbers from 1 to %d, such as its own %v, not %v", a.name, len(a.widths), maxWidth, a.widths, widths)
	}
	b := &builder{image: value{model.InputName, o.Input.Shape.C}}
	b.dense(a.head, a.body(b, widths), o.Outputs)
	return &model.Model{Arch: a.name, Input: o.Input, Layers: b.layers, Classes: o.Classes, Weights: map[string]*model.Tensor{}}, nil
}

// NewHead returns the model with a freshly initialised last layer, for other classes.
func NewHead(m *model.Model, classes []string, outputs int, seed int64) (*model.Model, error) {
	out := m.Clone()
	head := out.Layers[len(out.Layers)-1:]
	if head[0].Kind != model.Dense || m.Quantized() {
		return nil, fmt.Errorf("only a float model that ends in a dense layer can be given a new head")
	}
	head[0].Channels, out.Classes = outputs, classes
	if err := initialize(out, head, uniformFanIn, seed); err != nil {
		return nil, err
	}
	return out, out.Validate()
}
