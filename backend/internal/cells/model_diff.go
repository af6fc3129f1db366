package cells

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"pith/backend/internal/inspect"
	"pith/backend/internal/runner"
	"pith/backend/protocol"
	"pith/internal/gallery"
	"pith/internal/graph"
)

func diffFunction() *function {
	return &function{
		name: "diff",
		help: "Returns a table of how two models differ, layer by layer, which is shown as one graph of both. Its columns are `layer`, " +
			"`change` (`same`, `changed`, `added`, `removed` or `folded`), `moved` (how far the weights moved, in percent of their length), and " +
			"`output`, `format`, `zeros`, `macs` and `bytes`, each ending in `_before` and in `_after`. " +
			"[inspecting-models.md](inspecting-models.md#the-difference-between-two-models) says how layers are matched.",
		params: []parameter{
			{"before", modelKind, "The first model, such as a float one."},
			{"after", modelKind, "The second, such as what pruning or quantizing made of it."},
		},
		options: []parameter{
			{"time=False", boolean, "Also measures each layer's inference now, as `profile` does, for `ms_before` and `ms_after`."},
			{"batch=1", batchKind, "The images run at once while timing."},
		},
		run: runDiff,
	}
}

func runDiff(c *cell, a arguments) (any, error) {
	models := [2]*modelValue{get[*modelValue](a, "before"), get[*modelValue](a, "after")}
	d, timed := inspect.Diff(models[0].Model, models[1].Model), get[bool](a, "time")
	if d.Renamed > 0 {
		c.note("diff: %d layers have no namesake in the other model, so they are matched by their order, ops and shapes", d.Renamed)
	}
	t := &tableValue{table: diffTable(d.Layers, timed), caption: diffCaption(models, d.Layers)}
	if timed {
		t.measure = func() error {
			var profiles [2]runner.Profiled
			for i, m := range models {
				var err error
				if profiles[i], err = c.running.profile("diff: "+m.label(), runner.Time{Model: m.Model, Batch: get[int](a, "batch")}); err != nil {
					return err
				}
			}
			d.SetTimes(profiles[0].Ops, profiles[1].Ops)
			*t.table = *diffTable(d.Layers, timed)
			t.caption += fmt.Sprintf("; %.4g → %.4g ms as a whole, for batches of %d on %s",
				profiles[0].Percentile(50), profiles[1].Percentile(50), get[int](a, "batch"), Describe(c.runner.Info()))
			return nil
		}
	}
	result := c.withGraph(t, func() []graph.Layer { return d.Layers })
	if c.Replay {
		return result, nil
	}
	return result, measured(&t.measure)
}

// diffCaption names the models, counts the changes and gives the totals.
func diffCaption(models [2]*modelValue, layers []graph.Layer) string {
	counts := map[graph.Change]int{}
	var macs, bytes [2]float64
	for _, l := range layers {
		counts[l.Change]++
		for i, f := range []graph.Figures{l.Before, l.Figures} {
			if !math.IsNaN(f.Bytes) {
				macs[i], bytes[i] = macs[i]+f.MACs, bytes[i]+f.Bytes
			}
		}
	}
	var changes []string
	for _, change := range []graph.Change{graph.Changed, graph.Added, graph.Removed, graph.Folded} {
		if n := counts[change]; n > 0 && changes == nil {
			changes = append(changes, fmt.Sprint(gallery.Counted(n, "layer"), " ", change))
		} else if n > 0 {
			changes = append(changes, fmt.Sprint(n, " ", change))
		}
	}
	if changes == nil {
		changes = []string{"no layer differs"}
	}
	both := func(totals [2]float64) string {
		return strings.Join(slices.Compact([]string{protocol.Count(totals[0]), protocol.Count(totals[1])}), " → ")
	}
	return fmt.Sprintf("%s → %s: %s; %s MACs; %s bytes of weights",
		models[0].label(), models[1].label(), strings.Join(changes, ", "), both(macs), both(bytes))
}

func diffTable(layers []graph.Layer, timed bool) *protocol.Table {
	figures := []protocol.Column{textColumn("output"), textColumn("format"), percentColumn("zeros"), countColumn("macs"), countColumn("bytes")}
	if timed {
		figures = append(figures, numberColumn("ms"))
	}
	table := newTableBuilder(textColumn("layer"), textColumn("change"), percentColumn("moved"))
	for _, f := range figures {
		table.Columns = append(table.Columns, protocol.Column{Name: f.Name + "_before", Format: f.Format}, protocol.Column{Name: f.Name + "_after", Format: f.Format})
	}
	for _, l := range layers {
		was := l.Before
		row := []any{
			l.Name, string(l.Change), l.Moved, was.Output, l.Output, was.Format, l.Format, was.Zeros, l.Zeros,
			was.MACs, l.MACs, was.Bytes, l.Bytes, was.Milliseconds, l.Milliseconds,
		}
		table.add(row[:len(table.Columns)]...)
	}
	return table.Table
}
