// Package zoo builds fresh models, fitted to the data's channels, size and classes.
//
// A named architecture is a row of one table: its default widths, its initializers, and a function that adds its
// layers to a Graph. A model that torchvision has keeps torchvision's structure, tensor names and initialisation, so
// weights move freely between them. A user's own architecture is a Graph too. The variants, such as fewer batch norms,
// are changes to a finished graph, so they apply to both.
//
// Adopt runs the same functions around the tensors of a file, which then decide the widths.
package zoo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pith/backend/internal/model"
)

// Options fit an architecture to its data. Beyond Input and Outputs, a zero value keeps the architecture's own choice.
type Options struct {
	Input model.Input
	// Outputs is the number of classes, and Classes their names if they have any.
	Outputs int
	Classes []string
	// Widths replaces the architecture's list of channel counts. It may end with the number of classes, as Dubhe's do.
	Widths []int
	// Multiplier scales every width.
	Multiplier float64
	// NoAuxiliary leaves out the auxiliary heads.
	NoAuxiliary bool

	Seed                int64
	ConvInit, DenseInit Initializer
	// ZeroGamma starts the last batch norm of each residual branch at a scale of zero.
	ZeroGamma bool

	// NoNorms leaves out every batch norm, and FewerNorms all but the last of each residual branch of three convolutions.
	NoNorms, FewerNorms bool
	// NormEpsilon and NormMomentum replace those of every batch norm.
	NormEpsilon, NormMomentum float32
	// CosineHead makes the logits the cosines between the features and each class's weights, times a learned number.
	CosineHead bool
}

func (o Options) multiplier() float64 { return cmp.Or(o.Multiplier, 1) }

// Limits that keep a slip of the finger from asking for all the machine's memory.
const (
	maxWidth  = 8192
	maxParams = 1 << 30
)

// maxSide ends a search for the size of a model's images.
const maxSide = 512

// Build is BuildNoting without the notes.
func Build(name string, o Options) (*model.Model, error) {
	m, _, err := BuildNoting(name, o)
	return m, err
}

// BuildNoting returns a freshly initialised model, and a note for each thing that it chose. If the images are too small
// for the architecture, the model takes the least size that works, so its preprocessing scales them up.
func BuildNoting(name string, o Options) (*model.Model, []string, error) {
	a, err := find(name)
	if err != nil {
		return nil, nil, err
	}
	if o.Widths, err = a.checkWidths(o); err != nil {
		return nil, nil, err
	}
	var notes []string
	if given := o.Input; a.tooSmall(o) {
		o.Input = a.leastInput(o)
		note := fmt.Sprintf("%s cannot take images of %dx%d, so the model scales them to %dx%d, the least that it can take",
			name, given.Shape.H, given.Shape.W, o.Input.Shape.H, o.Input.Shape.W)
		if bare := a.leastInput(Options{Input: given, Outputs: 1, NoAuxiliary: true}).Shape; bare != o.Input.Shape {
			note += fmt.Sprintf("; with auxiliary=False it takes %dx%d", bare.H, bare.W)
		}
		notes = append(notes, note)
	}
	m, s, err := a.graph(o, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("%s cannot take images of the shape %v: %w", name, o.Input.Shape, err)
	}
	more, err := complete(m, s, o)
	if err != nil {
		return nil, nil, err
	}
	return m, append(notes, more...), nil
}

// checkWidths returns the chosen widths without any number of classes at their end.
func (a architecture) checkWidths(o Options) ([]int, error) {
	widths, n := o.Widths, len(a.widths)
	switch {
	case widths == nil:
		return nil, nil
	case n == 0:
		return nil, fmt.Errorf("%s has no list of widths; scale them all with multiplier=", a.name)
	case len(widths) == n+1 && widths[n] == o.Outputs:
		widths = widths[:n]
	}
	if len(widths) != n || slices.Min(widths) < 1 || slices.Max(widths) > maxWidth {
		return nil, fmt.Errorf("widths for %s must be %d numbers from 1 to %d, such as its own %v, which the number of classes (%d) may follow, not %v",
			a.name, n, maxWidth, a.widths, o.Outputs, o.Widths)
	}
	return widths, nil
}

// graph returns the model without its weights, and where they should start. The tensors, if any, decide its widths.
func (a architecture) graph(o Options, tensors map[string]*model.Tensor) (*model.Model, start, error) {
	b := &builder{Graph: NewGraph(o.Input.Shape), Options: o, epsilon: a.epsilon, tensors: tensors, special: map[string]Initializer{}}
	widths := o.Widths
	if widths == nil {
		widths = a.widths
	}
	b.dense(a.head, a.body(b, widths), o.Outputs)
	return newModel(a.name, b.layers, o), start{a.conv, a.dense, b.special}, b.err
}

func newModel(name string, layers []model.Layer, o Options) *model.Model {
	return &model.Model{Arch: name, Input: o.Input, Layers: layers, Classes: o.Classes, Weights: map[string]*model.Tensor{}}
}

func (a architecture) tooSmall(o Options) bool {
	_, _, err := a.graph(o, nil)
	return errors.Is(err, model.ErrTooSmall)
}

// leastInput returns the input with its short sides raised until the architecture takes it. All of an image is kept.
func (a architecture) leastInput(o Options) model.Input {
	given, in := o.Input.Shape, &o.Input
	for side := min(given.H, given.W) + 1; side <= maxSide && a.tooSmall(o); side++ {
		in.Shape.H, in.Shape.W = max(given.H, side), max(given.W, side)
	}
	if in.Shape.H*given.W != in.Shape.W*given.H {
		in.Resize = "stretch"
	} else if in.Resize == "crop" {
		in.Crop = 1
	}
	return o.Input
}

// complete makes the chosen variant of a graph, and gives it its weights.
func complete(m *model.Model, s start, o Options) (notes []string, err error) {
	if notes, err = vary(m, o); err != nil {
		return nil, err
	}
	if _, total := m.Costs(); total.Params > maxParams {
		return nil, fmt.Errorf("%s would have %.1f billion parameters on images of the shape %v, and the most is %.1f; use smaller images or layers",
			m.Arch, float64(total.Params)/1e9, m.Input.Shape, maxParams/1e9)
	}
	if err := initialize(m, m.Layers, s, o); err != nil {
		return nil, err
	}
	if o.ZeroGamma && !zeroLastNorms(m) {
		notes = append(notes, "zero_gamma has no effect, because no residual branch of the model has a batch norm")
	}
	return notes, m.Validate()
}
