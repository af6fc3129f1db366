package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// Validate reports the first thing that would keep the model from running, or make its results meaningless.
func (m *Model) Validate() error {
	if len(m.Layers) == 0 {
		return errors.New("the model has no layers")
	}
	values, err := m.Values()
	if err != nil {
		return err
	}
	if err := m.Input.validate(); err != nil {
		return err
	}
	out := values[m.Output()]
	if !out.Flat || out.Grid != nil {
		return fmt.Errorf("the last layer, %s, must give a flat list of float logits", m.Output())
	}
	if len(m.Classes) > 0 && len(m.Classes) != out.Shape.C {
		return fmt.Errorf("the model has %d outputs, but %d class names", out.Shape.C, len(m.Classes))
	}
	unused, quantized := maps.Clone(m.Weights), m.Quantized()
	if quantized && m.FakeQuantized() {
		return errors.New("the model cannot be both integer and fake-quantized")
	}
	for i := range m.Layers {
		l := &m.Layers[i]
		in := values[l.Inputs[0]]
		if err := l.validate(in, quantized); err != nil {
			return fmt.Errorf("layer %s: %w", l.Name, err)
		}
		if v := values[l.Name]; l.Loss != 0 && (notPositive(l.Loss) || v == out || !v.Flat || v.Shape != out.Shape) {
			return fmt.Errorf("the auxiliary head %s needs a loss above zero, and logits like those of a later layer", l.Name)
		}
		if len(values[l.Name].Readers) == 0 && l.Name != m.Output() && l.Loss == 0 {
			return fmt.Errorf("nothing reads the output of layer %s", l.Name)
		}
		for _, p := range l.Params(in.Shape) {
			if err := p.validate(l, m.Weights[p.Name]); err != nil {
				return fmt.Errorf("tensor %s %w", p.Name, err)
			}
			delete(unused, p.Name)
		}
		if err := m.validateWeights(l); err != nil {
			return fmt.Errorf("layer %s: %w", l.Name, err)
		}
	}
	if len(unused) > 0 {
		return fmt.Errorf("no layer uses the tensor %s", slices.Min(slices.Collect(maps.Keys(unused))))
	}
	return nil
}

// NotFinite reports whether v is NaN or an infinity.
func NotFinite(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) }

func notPositive(v float32) bool { return NotFinite(v) || v <= 0 }

func (in Input) validate() error {
	switch c := in.Shape.C; {
	case len(in.Mean) != c || len(in.Std) != c:
		return fmt.Errorf("the input has %d channels, but mean has %d values and std %d", c, len(in.Mean), len(in.Std))
	case slices.ContainsFunc(in.Mean, NotFinite) || slices.ContainsFunc(in.Std, notPositive):
		return fmt.Errorf("mean must be finite and std above zero, not %v and %v", in.Mean, in.Std)
	case !slices.Contains([]string{"crop", "stretch", "pad"}, in.Resize):
		return fmt.Errorf("resize must be crop, stretch or pad, not %q", in.Resize)
	case !(in.Crop >= 0 && in.Crop <= 1) || in.Filter != "" && in.Filter != "bicubic":
		return fmt.Errorf("crop must be a share from 0 to 1, and filter empty or bicubic, not %g and %q", in.Crop, in.Filter)
	case in.Color != "rgb" && in.Color != "bgr":
		return fmt.Errorf("color must be rgb or bgr, not %q", in.Color)
	}
	return in.Grid.validate()
}

func (g *Grid) validate() error {
	if g != nil && (notPositive(g.Scale) || g.Zero < math.MinInt8 || g.Zero > math.MaxInt8) {
		return fmt.Errorf("no int8 grid has the scale %g and the zero point %d", g.Scale, g.Zero)
	}
	return nil
}

func (l *Layer) validate(in *Value, quantized bool) error {
	filters := l.HasFilters()
	switch {
	case l.Integer && (!filters || in.Grid == nil):
		return errors.New("only a conv or dense layer whose input has a grid can have integer weights")
	case l.Cosine && (l.Kind != Dense || l.Integer):
		return errors.New("only a float dense layer can be a cosine layer")
	case l.ReLU && (!quantized || !filters && l.Kind != Add):
		return errors.New("only a conv, dense or add layer of a quantized model can end in a ReLU")
	case l.Kind == BatchNorm && (notPositive(l.Epsilon) || !(l.Momentum >= 0 && l.Momentum <= 1)):
		return fmt.Errorf("epsilon must be above zero and momentum between 0 and 1, not %g and %g", l.Epsilon, l.Momentum)
	case (l.Kind == MaxPool || l.Kind == Flatten) && !sameGrid(l.Grid, in.Grid):
		return fmt.Errorf("%s must keep the grid of its input", l.Kind)
	}
	return cmp.Or(l.Grid.validate(), l.validateCompression())
}

func sameGrid(a, b *Grid) bool { return a == b || a != nil && b != nil && *a == *b }

func (p Param) validate(l *Layer, t *Tensor) error {
	switch {
	case t == nil:
		return errors.New("is missing")
	case !slices.Equal(t.Shape, p.Shape):
		return fmt.Errorf("has the shape %v, but its layer needs %v", t.Shape, p.Shape)
	case t.Type() != p.Type:
		return fmt.Errorf("holds %v, but its layer needs %v", t.Type(), p.Type)
	case len(t.Bytes()) != t.Len()*p.Type.Size():
		return fmt.Errorf("does not hold the %d values of its shape", t.Len())
	case slices.ContainsFunc(t.F32, NotFinite):
		return errors.New("holds NaN or infinity")
	case slices.Contains(t.I8, math.MinInt8):
		return errors.New("holds -128, but integer weights lie within ±127")
	case p.Name == l.Name+WeightScale && slices.ContainsFunc(t.F32, notPositive):
		return errors.New("holds a scale that is not above zero")
	case p.Name == l.Name+RunningVar && slices.Min(t.F32) < 0:
		return errors.New("holds a negative variance")
	}
	return nil
}
