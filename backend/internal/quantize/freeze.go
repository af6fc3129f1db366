package quantize

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// Freeze returns the integer form of a valid fake-quantized model. Its weights are the whole numbers that training
// rounded to, because each batch norm goes into the filters' scales and biases, and not into the filters.
func Freeze(m *model.Model) (*model.Model, error) {
	q, _, err := FreezeWithNotes(m)
	return q, err
}

// FreezeWithNotes is Freeze, and also says what runs in float, what was added and which filters had to change.
func FreezeWithNotes(m *model.Model) (*model.Model, []string, error) {
	switch unobserved := m.Unobserved(); {
	case m.Quantized():
		return nil, nil, errors.New("the model is an integer one already")
	case !m.FakeQuantized():
		return nil, nil, errors.New("the model has no quantizers; give it some with fake_quantize and train it, or use quantize, which needs no training")
	case len(unobserved) > 0:
		return nil, nil, fmt.Errorf("the model's ranges were never observed (%s); train it first, or give fake_quantize data", abridge(unobserved))
	}
	f := &freezer{fake: m, bare: m.Clone(), quantizers: map[string]*model.Layer{}, norms: map[string]*model.Layer{}}
	if err := f.match(); err != nil {
		return nil, nil, err
	}
	grids, clips := f.grids()
	q, notes := f.withGrids(grids), f.notes
	var coarsened []string
	for i := range q.Layers {
		if l := &q.Layers[i]; l.Integer && !f.fixWeights(q, l) {
			coarsened = append(coarsened, l.Name)
		}
	}
	if len(coarsened) > 0 {
		notes = append(notes, fmt.Sprintf("some filters are too faint for their biases to fit in 32 bits, and were rounded more coarsely (%s)", abridge(coarsened)))
	}
	for _, name := range slices.Sorted(maps.Keys(clips)) {
		top := grids[name].Scale * float32(clips[name])
		insertAfter(q, name, &model.Layer{Kind: model.Apply, Function: model.Function{Name: "clip", Alpha: -top, Beta: top}, Grid: grids[name]})
	}
	if len(clips) > 0 {
		notes = append(notes, fmt.Sprintf("added %d clip layers, which keep signed values to fewer than 8 bits", len(clips)))
	}
	return q, notes, q.Validate()
}

// abridge lists the first few names.
func abridge(names []string) string {
	const most = 4
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// freezer holds a fake-quantized model beside the plan of its integer form.
type freezer struct {
	*plan
	// bare is fake without its quantizers.
	fake, bare *model.Model
	// These hold the layers of fake that each value of the plan's graph takes its range from, and its batch norm.
	quantizers, norms map[string]*model.Layer
}

// match makes the plan that Fake made, and finds the quantizers and batch norms in it.
func (f *freezer) match() (err error) {
	after := map[string]*model.Layer{}
	for i := range f.fake.Layers {
		if l := &f.fake.Layers[i]; l.Kind == model.Quantizer {
			after[l.Inputs[0]] = l
			f.bare.Bypass(l.Name)
		}
	}
	f.plan, err = newPlan(f.bare, func(planned *model.Layer) bool {
		l := f.fake.Layer(planned.Name)
		return l.Kind == model.BatchNorm && !f.rounded(l.Inputs[0]) || l.HasFilters() && l.Rule == ""
	})
	if err != nil {
		return err
	}
	var misfits []string
	for name, end := range f.ends(f.bare) {
		if q := after[end]; q != nil && q.Watch == f.watched[name] {
			f.quantizers[name] = q
			delete(after, end)
		} else if !f.watched[name] {
			misfits = append(misfits, end)
		}
	}
	for name, owner := range f.owners(f.bare) {
		if l := f.fake.Layer(name); l != nil && l.Kind == model.BatchNorm {
			f.norms[owner] = l
		}
		if q := after[name]; q != nil && !q.Watch {
			misfits = append(misfits, name)
		}
	}
	if slices.Sort(misfits); len(misfits) > 0 {
		return fmt.Errorf("the model's quantizers are not where its integer form rounds (%s); use fake_quantize on the float model again", abridge(misfits))
	}
	return nil
}

// rounded reports whether a value comes from a quantizer, and has at most been moved about since.
func (f *freezer) rounded(name string) bool {
	l := f.fake.Layer(name)
	if l != nil && (l.KeepsGrid() || l.Kind == model.Dropout) {
		return f.rounded(l.Inputs[0])
	}
	return l != nil && l.Kind == model.Quantizer && !l.Watch
}

// grids returns the grid of each quantizer. int8 reaches further than a narrow quantizer or a ReLU6 does. Where no value
// is negative, the zero point is raised until int8 ends at the last step. The other narrow values need clipping, and
// clips holds their last steps.
func (f *freezer) grids() (grids map[string]*model.Grid, clips map[string]int) {
	unsigned := map[string]bool{}
	for _, l := range f.graph.Layers {
		keepsSign := l.KeepsGrid() || slices.Contains([]model.Kind{model.Add, model.AvgPool, model.GlobalPool, model.AdaptivePool, model.Concat}, l.Kind)
		unsigned[l.Name] = l.ReLU || l.Kind == model.ReLU || keepsSign && !slices.ContainsFunc(l.Inputs, func(name string) bool { return !unsigned[name] })
	}
	grids, clips = map[string]*model.Grid{}, map[string]int{}
	for name, q := range f.quantizers {
		reach, top := max(f.fake.Weights[q.Name+model.RangeState].F32[model.RangeScale], model.LeastRange), float32(q.Limit())
		grids[name] = &model.Grid{Scale: reach / top}
		if ceiling := f.ceilings[name]; ceiling > 0 {
			top = min(top, float32(math.RoundToEven(float64(ceiling*(top/reach)))))
		}
		if unsigned[name] {
			grids[name].Zero = math.MaxInt8 - int32(top)
		} else if top < math.MaxInt8 {
			clips[name] = int(top)
		}
	}
	return grids, clips
}

// fixWeights gives a layer of the integer model its weights, scales and bias. It reports whether every filter that has any
// effect kept the whole numbers that training saw.
func (f *freezer) fixWeights(q *model.Model, l *model.Layer) bool {
	source, norm := f.fake.Layer(l.Name), f.norms[l.Name]
	folded := newFilters(q, l, source.Width(), false)
	if source == norm { // A batch norm on its own has filters of one weight, which its scales hold exactly.
		folded.store(q, l, inputGrid(q, l).Scale)
		return true
	}
	steps, scales := f.fake.RoundedWeights(source)
	if norm != nil {
		gains, _ := f.fake.ScaleAndShift(norm)
		for k, gain := range gains.F32 {
			scales.F32[k] *= gain
		}
	}
	// The folded weights are whole multiples of these scales, so storing them changes at most their signs.
	for k, scale := range scales.F32 {
		folded.scales[k] = max(scale, -scale, minScale)
	}
	folded.store(q, l, inputGrid(q, l).Scale)
	for i, w := range q.Weights[l.Name+model.Weight].I8 {
		if w != steps.I8[i] && w != -steps.I8[i] && scales.F32[i/len(folded.weights[0])] != 0 {
			return false
		}
	}
	return true
}
