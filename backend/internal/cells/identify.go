package cells

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/data"
	"pith/backend/internal/data/picture"
	"pith/backend/internal/runner"
	"pith/backend/protocol"
)

// A picture goes to at most mostAsked models. They are looked for among the first itemsSearched items of each list or
// dict, and among mostSearched in all, since lists may be long and may hold themselves.
const mostAsked, itemsSearched, mostSearched = 12, 1000, 1_000_000

// Identify shows a picture's file to each model in scope, and reports their answers as a cell's outputs. It stores nothing.
// A model that fails has an error among the outputs, and the others still answer.
func (s *Session) Identify(ctx context.Context, scope starlark.StringDict, name string, file []byte, report func(protocol.Event)) error {
	decoded, err := picture.Decode(file)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	models := modelsIn(scope, mostAsked+1)
	if models == nil {
		return errors.New("there is no model to show the picture to; first run a cell that gives a model a name, such as m = train(...)")
	}
	c := &cell{Cell: Cell{Scope: scope, Report: report}, Session: s, ctx: ctx}
	if _, err := c.device(); err != nil {
		return err
	}
	for _, m := range models[:min(len(models), mostAsked)] {
		if err := c.ask(m, name, decoded); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			c.output(protocol.Output{Kind: protocol.KindError, Text: fmt.Sprintf("%s cannot answer: %v", m.name, err)})
		}
	}
	if len(models) > mostAsked {
		c.note("the notebook has more models; only the first %d were asked", mostAsked)
	}
	return nil
}

// ask shows what one model makes of a picture.
func (c *cell) ask(m scopedModel, name string, p picture.Picture) error {
	fed, err := data.FitPicture(p, m.Input)
	if err != nil {
		return err
	}
	logits, err := do(c, runner.Predict{Model: m.Model, Images: fed, Batch: 1}, nil)
	if err != nil {
		return err
	}
	caption := m.name + " · " + m.label()
	if !m.Trained {
		caption += ", untrained"
	}
	return c.showGuesses(caption, name, fed, m.Input.Color == "bgr", m.classNames(), confidences(logits.F32))
}

// scopedModel is a model, with the expression that gives it.
type scopedModel struct {
	name string
	*modelValue
}

// modelsIn returns up to some number of different models among the values. It goes level by level, so a model that has a
// name of its own is called by that, and not by its place in a list or a dict.
func modelsIn(scope starlark.StringDict, most int) (models []scopedModel) {
	const deepest = 4
	type place struct {
		value starlark.Value
		// key is the name in the scope, or else the index or key in the parent.
		key    starlark.Value
		parent *place
		depth  int
	}
	var spell func(p *place) string
	spell = func(p *place) string {
		if p.parent == nil {
			return string(p.key.(starlark.String))
		}
		return spell(p.parent) + "[" + brief(p.key) + "]"
	}
	var queue []*place
	for _, name := range slices.Sorted(maps.Keys(scope)) {
		queue = append(queue, &place{value: scope[name], key: starlark.String(name)})
	}
	seen, searched := map[string]bool{}, 0
	for i := 0; i < len(queue) && len(models) < most; i++ {
		p := queue[i]
		if found, ok := modelKind.convert(p.value); ok && !seen[found.(*modelValue).hash()] {
			m := found.(*modelValue)
			models, seen[m.hash()] = append(models, scopedModel{spell(p), m}), true
		}
		limit := min(searched+itemsSearched, mostSearched)
		for key, item := range itemsOf(p.value) {
			if p.depth == deepest || searched == limit {
				break
			}
			switch searched++; item.(type) {
			case object, *starlark.List, starlark.Tuple, *starlark.Dict:
				queue = append(queue, &place{item, key, p, p.depth + 1})
			}
		}
	}
	return models
}

// itemsOf yields what a list, a tuple or a dict holds, with its index or key.
func itemsOf(v starlark.Value) iter.Seq2[starlark.Value, starlark.Value] {
	if dict, ok := v.(*starlark.Dict); ok {
		return dict.Entries()
	}
	return func(yield func(key, item starlark.Value) bool) {
		if t := v.Type(); t != "list" && t != "tuple" {
			return
		}
		for i := range starlark.Len(v) {
			if !yield(starlark.MakeInt(i), v.(starlark.Indexable).Index(i)) {
				return
			}
		}
	}
}
