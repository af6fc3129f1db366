// Package prune removes whole channels from a model, which leaves a smaller dense one. It works in four steps:
//
//  1. The graph (graph.go) ties together the channels that can only go together, such as the two sides of a residual
//     add. Each such set is a unit. Those that must stay, such as the logits, are pinned.
//  2. A method (methods.go, harm.go) scores the units.
//  3. The chooser (choose.go) takes the lowest until the goal is met, in steps that keep every channel count an allowed
//     one (ledger.go).
//  4. The tensors and the layers' settings are cut to match (remove.go).
//
// The result gives the logits that the old model would if the removed channels, and the weights that read them, were
// zero. With data (data.go), gradients guide the choice, and the batch norms' statistics are measured again.
package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"pith/backend/internal/model"
)

// Auto is the method that stands for "taylor" where there is data, and otherwise for "group_norm".
const Auto = "auto"

// The scopes within which channels compete.
const (
	Global = "global" // all layers are ranked together
	Layer  = "layer"  // each layer loses the same share
)

// Options say how much to remove, and how to choose it. Zero values stand for the defaults.
type Options struct {
	// Ratio is the share of the channels to remove, rounded down. It counts only where KeepMACs is zero.
	Ratio float64
	// KeepMACs is the greatest share of the work to keep.
	KeepMACs float64
	// Method is one of Methods.
	Method string
	// Score, if set, takes the place of Method. It gives a score to each filter of a layer, and the lowest go first.
	Score func(layer string, weights *model.Tensor) ([]float64, error) `json:"-"`
	// Scope is Global or Layer, and by default the method's own.
	Scope string
	// RoundTo is what the width of a pruned layer is a multiple of: by default 1 with Ratio, and 8 with KeepMACs, or
	// the first of 4, 2 and 1 that meets it if 8 does not.
	RoundTo int
	// Skip names layers that keep all their filters.
	Skip model.Names
	// Only, if set, names the one layer to prune, along with whatever is tied to it. Ratio is then a share of its filters.
	Only string
	// Seed is for the method "random", and for the order of the images.
	Seed int64
	// Slopes is what Measure returned for the model. The method "taylor" needs it.
	Slopes Slopes `json:"-"`

	// method is there once the options are settled.
	method method
}

// The errors for a goal that the model cannot meet wrap one of these.
var (
	ErrUnreachable = errors.New("out of reach")
	ErrNothing     = errors.New("no channel can be removed")
)

// Check reports what is wrong with the options, or with pruning this model at all.
func (o Options) Check(m *model.Model) error {
	switch {
	case m.Quantized():
		return errors.New("an integer model cannot be pruned; prune the float model, and then quantize it")
	case !(o.Ratio >= 0 && o.Ratio < 1):
		return fmt.Errorf("ratio must be from 0 to below 1, since every layer keeps a channel, not %g", o.Ratio)
	case !(o.KeepMACs >= 0 && o.KeepMACs <= 1):
		return fmt.Errorf("keep_macs must be above 0 and at most 1, not %g", o.KeepMACs)
	case o.Method != "" && !slices.Contains(Methods(), o.Method):
		return fmt.Errorf("there is no method %q", o.Method)
	case o.Scope != "" && o.Scope != Global && o.Scope != Layer || o.RoundTo < 0:
		return fmt.Errorf("scope must be global or layer, and round_to at least 1, not %q and %d", o.Scope, o.RoundTo)
	case o.Only != "" && !slices.Contains(m.FilterLayers(), o.Only):
		return fmt.Errorf("the model has no conv or dense layer %q", o.Only)
	}
	return o.Skip.Check("skip", m)
}

// settled fills in the defaults.
func (o Options) settled() Options {
	if o.Method == "" || o.Method == Auto {
		if o.Method = "group_norm"; o.Slopes != nil {
			o.Method = "taylor"
		}
	}
	if o.KeepMACs > 0 {
		o.RoundTo = cmp.Or(o.RoundTo, 8)
	}
	o.method = method{name: "the scoring function", scope: Layer, score: byFunction}
	if o.Score == nil {
		o.method = methods[slices.IndexFunc(methods, func(m method) bool { return m.name == o.Method })]
	}
	o.Scope, o.RoundTo = cmp.Or(o.Scope, o.method.scope), cmp.Or(o.RoundTo, 1)
	return o
}

// Model returns a valid model with fewer channels, and notes on what it removed and what it had to leave. It uses no device.
func Model(ctx context.Context, m *model.Model, o Options) (*model.Model, []string, error) {
	if err := o.Check(m); err != nil {
		return nil, nil, err
	}
	stated := o.RoundTo != 0
	if o = o.settled(); o.method.name == "taylor" && o.Slopes == nil {
		return nil, nil, errors.New(`the method "taylor" needs gradients; give it data, or use "group_norm"`)
	}
	g, err := newGraph(m, o.Skip)
	if err != nil {
		return nil, nil, err
	}
	scored, err := scores(ctx, g, o)
	if err != nil {
		return nil, nil, err
	}
	h := newChooser(g, o, scored)
	if len(scored) == 0 && (o.KeepMACs == 0 && o.Ratio > 0 || o.KeepMACs > 0 && !h.metMACs()) {
		return nil, nil, h.nothingToPrune()
	}
	h.choose(ctx)
	for o.KeepMACs > 0 && !h.metMACs() && !stated && h.RoundTo > 1 {
		finer := o
		finer.RoundTo = h.RoundTo / 2
		h = newChooser(g, finer, scored)
		h.choose(ctx)
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	} else if o.KeepMACs > 0 && !h.metMACs() {
		return nil, nil, h.unreachable()
	}
	pruned := g.without(h.gone())
	notes := h.notes(pruned)
	if h.RoundTo != o.RoundTo {
		notes = append(notes, fmt.Sprintf("keep_macs=%g is out of reach with round_to=%d, so round_to is %d", o.KeepMACs, o.RoundTo, h.RoundTo))
	}
	return pruned, notes, pruned.Validate()
}

// Prunable lists the conv and dense layers of a valid model that have filters which can be removed. Layers whose filters
// are tied one to one, such as those that add to one residual stream, share a list: Options.Only does the same for each.
func Prunable(m *model.Model) (lists []model.Names) {
	g, err := newGraph(m, nil)
	if err != nil || m.Quantized() {
		return nil
	}
	var firsts []int
	for i, l := range m.Layers {
		if !l.HasFilters() || !slices.ContainsFunc(g.unitAt[i], func(u *unit) bool { return u.pinned == "" }) {
			continue
		}
		place := slices.IndexFunc(firsts, func(first int) bool { return slices.Equal(g.unitAt[first], g.unitAt[i]) })
		if place < 0 {
			place, firsts, lists = len(lists), append(firsts, i), append(lists, nil)
		}
		lists[place] = append(lists[place], l.Name)
	}
	return lists
}
