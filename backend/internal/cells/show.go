package cells

import (
	"errors"

	"go.starlark.net/starlark"

	"pith/backend/internal/lang"
	"pith/backend/protocol"
	"pith/internal/graph"
)

func showFunction() *function {
	return &function{
		name: "show",
		help: "Shows a value as if it were the cell's last expression: a model as a graph of its layers, data as its classes, " +
			"a table or tensor as itself, and anything else as text.",
		params: []parameter{{"x", anything, "What to show."}},
		run:    func(c *cell, a arguments) (any, error) { return nil, c.show(get[starlark.Value](a, "x")) },
	}
}

func (c *cell) show(v starlark.Value) error {
	if c.Replay {
		return nil
	}
	if s, ok := v.(shower); ok {
		return s.show(c)
	}
	if s, ok := v.(starlark.String); ok { // Quoting what cannot be shown would take several times its memory.
		v = s[:min(len(s), c.config.Limits.PrintedBytes)]
	}
	c.print(v.String())
	return nil
}

func (c *cell) showTable(caption string, t *protocol.Table) {
	c.output(protocol.Output{Kind: protocol.KindTable, Text: caption, Table: t})
}

// showGraph shows a model's layers, or two models'. The next output must be their table, which a terminal prints in
// the graph's place, and which the page offers beside it.
func (c *cell) showGraph(caption string, layers []graph.Layer) {
	c.output(protocol.Output{Kind: protocol.KindGraph, Text: caption, Table: graph.Table(layers)})
}

// drawnTable is a table that has a way of its own to be shown.
type drawnTable struct {
	tableObject
	draw func(c *cell) error
}

func (d *drawnTable) show(c *cell) error { return d.draw(c) }

// drawn returns a value that cells use as the table, and that draw shows.
func (c *cell) drawn(t *tableValue, draw func(c *cell) error) *drawnTable {
	return &drawnTable{c.toValue(t).(tableObject), draw}
}

// withGraph returns a table that is shown with a graph. layers is called once the table is complete.
func (c *cell) withGraph(t *tableValue, layers func() []graph.Layer) *drawnTable {
	return c.drawn(t, func(c *cell) error {
		if _, err := t.ready(); err != nil {
			return err
		}
		c.showGraph(t.caption, layers())
		return t.show(c)
	})
}

func checkFunction() *function {
	return &function{
		name: "check",
		help: "Shows a pass or a fail. Later cells still run, and `pith run` ends with status 1 if any check failed.",
		params: []parameter{
			{"condition", anything, "The check passes if this is true."},
			{"message", text("a string"), "What should hold."},
		},
		options: []parameter{{"points=1", nonNegative, "What the check is worth."}},
		run: func(c *cell, a arguments) (any, error) {
			condition := get[starlark.Value](a, "condition")
			if _, ok := condition.(tensorObject); ok {
				return nil, errors.New("condition is a tensor, which is neither true nor false; compare one number, such as t.max() < 1")
			}
			passed := bool(condition.Truth())
			if !passed {
				c.FailedChecks++
			}
			c.output(protocol.Output{
				Kind: protocol.KindCheck, Text: get[string](a, "message"), Line: lang.Line(c.thread),
				Passed: passed, Points: get[float64](a, "points"),
			})
			return nil, nil
		},
	}
}
