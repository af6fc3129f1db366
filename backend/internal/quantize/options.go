package quantize

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// Auto is the method that tries the others, and keeps the one that disturbs the model's answers least.
const Auto = "auto"

// Methods lists the ways to choose the activations' ranges.
var Methods = append([]string{Auto}, methodNames()...)

// Switch turns a repair on or off.
type Switch int

// The settings of a Switch.
const (
	// ByMethod is on for Auto, as far as it helps, and off for the other methods.
	ByMethod Switch = iota
	On
	Off
)

// Options say how to quantize.
type Options struct {
	// Method is one of Methods.
	Method string
	// Skip names the layers that stay in float.
	Skip model.Names
	// Bits is the width of the weights, and zero stands for 8. LayerBits overrides it for the layers that its names
	// cover, where the longest name wins.
	Bits      int
	LayerBits map[string]int
	// Budget, unless it is zero, takes the place of both: each layer gets 4 or 8 bits, and the mean weight at most so many.
	Budget float64
	// OneScale gives all the filters of a layer the same scale.
	OneScale bool
	// The repairs: cross-layer equalization, bias correction and adaptive rounding.
	Equalize, CorrectBias, Adapt Switch
	// Table, if set, gives the ranges. Method chooses only those that it lacks.
	Table Table
}

// Check reports whether the options suit the model. It runs nothing.
func (o Options) Check(m *model.Model) error {
	switch {
	case m.Quantized():
		return errors.New("the model is int8 already; pass the float model that it came from")
	case m.FakeQuantized():
		return errors.New("the model is fake-quantized, so it has ranges of its own; freeze(model) gives its integer model")
	case !slices.Contains(Methods, o.Method):
		return fmt.Errorf("method must be one of %s, not %q", strings.Join(Methods, ", "), o.Method)
	case o.Budget != 0 && !(o.Budget >= narrow && o.Budget <= wide):
		return fmt.Errorf("weight_bits=%g is a mean over layers of %d and %d bits, so it must lie between them; "+
			"a whole number with no point gives every layer that width", o.Budget, narrow, wide)
	case o.Table != nil && o.Equalize == On:
		return errors.New("equalize=True changes the values that ranges describes; leave out one of them")
	}
	for _, bits := range append(slices.Sorted(maps.Values(o.LayerBits)), cmp.Or(o.Bits, wide)) {
		if bits < 2 || bits > wide {
			return fmt.Errorf("weights can have from 2 to %d bits, not %d", wide, bits)
		}
	}
	named := model.Names(slices.Sorted(maps.Keys(o.LayerBits)))
	if err := cmp.Or(checkSkip(m, o.Skip), named.Check("weight_bits", m)); err != nil {
		return err
	}
	for _, name := range named {
		if !slices.ContainsFunc(m.Layers, func(l model.Layer) bool { return model.Names{name}.Has(&l) && !o.Skip.Has(&l) }) {
			return fmt.Errorf("weight_bits names %q, which skip keeps in float; take it out of one of them", name)
		}
	}
	if o.Table == nil {
		return nil
	}
	p, err := newPlan(m, o.Skip.Has)
	if err == nil {
		_, _, err = o.Table.ranges(m, p)
	}
	return err
}

func checkSkip(m *model.Model, skip model.Names) error {
	if !slices.ContainsFunc(m.Layers, func(l model.Layer) bool { return l.HasFilters() && !skip.Has(&l) }) {
		return errors.New("skip leaves no layer to quantize")
	}
	return skip.Check("skip", m)
}

func (o Options) wants(s Switch) bool { return s == On || s == ByMethod && o.Method == Auto }

// widths returns the bits that Bits and LayerBits give each integer layer.
func (o Options) widths(p *plan) map[string]int {
	widths := map[string]int{}
	for _, l := range p.integers() {
		widths[l.Name] = cmp.Or(o.Bits, wide)
		for _, name := range slices.Sorted(maps.Keys(o.LayerBits)) { // a name comes before those that it covers
			if (model.Names{name}).Has(l) {
				widths[l.Name] = o.LayerBits[name]
			}
		}
	}
	return widths
}
