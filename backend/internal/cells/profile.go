package cells

import (
	"fmt"
	"slices"
	"time"

	"pith/backend/internal/inspect"
	"pith/backend/internal/runner"
	"pith/backend/protocol"
	"pith/internal/graph"
)

func profileFunction() *function {
	return &function{
		name: "profile",
		help: "Returns a table of where a model's time goes, measured now. Its columns are `layer`, `op`, `ms`, `share` (of the time, in percent), " +
			"`macs`, `bytes` (read and written), `floor_ms` (what those would take at the device's best rates) and `bound` (which of the two sets the floor). " +
			"By layer, it is shown as the model's graph, with the times on it. [performance.md](performance.md#profiling-a-model) has the method.",
		params: []parameter{{"model", modelKind, "The model to time, on random images."}},
		options: append(programOptions(), parameter{`by="layer"`, oneOf("layer", "op", "step"),
			"What a row is: a layer with its gradients, a kind of op, or one op of the program."}),
		run: runProfile,
	}
}

func runProfile(c *cell, a arguments) (any, error) {
	job, err := programJob(a)
	if err != nil {
		return nil, err
	}
	m := get[*modelValue](a, "model")
	var ops []runner.TimedOp
	table := newTableBuilder(
		countColumn("index"), textColumn("layer"), textColumn("op"), numberColumn("ms"), percentColumn("share"),
		countColumn("macs"), countColumn("bytes"), numberColumn("floor_ms"), textColumn("bound"),
	)
	t := &tableValue{table: table.Table, charts: []protocol.Chart{{Title: "Time against its floor (ms)", X: "index", Y: []string{"ms", "floor_ms"}}}}
	t.measure = func() error {
		p, err := c.running.profile("profile: "+m.label(), job)
		if err != nil {
			return err
		}
		ops = p.Ops
		var all profileRow
		for _, op := range p.Ops {
			all.add(op)
		}
		for i, r := range profileRows(p.Ops, get[string](a, "by")) {
			bound := "memory"
			if r.arithmetic > r.floor/2 {
				bound = "arithmetic"
			}
			table.add(i+1, fewOf(r.layers), fewOf(r.ops), r.ms, 100*r.ms/all.ms, r.macs, r.bytes, r.floor, bound)
		}
		t.caption = fmt.Sprintf("Batches of %d (%s, %s) on %s: %.4g ms as a whole, %.4g ms op by op, and a floor of %.4g ms",
			job.Batch, get[string](a, "mode"), p.Precision, Describe(c.runner.Info()), p.Percentile(50), all.ms, all.floor)
		return nil
	}
	var result any = t
	if get[string](a, "by") == "layer" {
		t.charts[0].X = "layer"
		result = c.withGraph(t, func() []graph.Layer { return inspect.Timed(inspect.Layers(m.Model), ops) })
	}
	if c.Replay {
		return result, nil
	}
	return result, measured(&t.measure)
}

// profile times each op of a program, under a progress bar with the label.
func (c *cell) profile(label string, job runner.Time) (runner.Profiled, error) {
	progress := &bar{cell: c, label: label}
	defer progress.close()
	job.Duration = time.Second / 2
	return do(c, runner.Profile(job), progress.report)
}

// profileRow sums some ops. arithmetic is the part of their floor that MACs set.
type profileRow struct {
	layers, ops           []string
	macs, bytes           int64
	ms, floor, arithmetic float64
}

func (r *profileRow) add(op runner.TimedOp) {
	if !slices.Contains(r.layers, op.Layer) {
		r.layers = append(r.layers, op.Layer)
	}
	if !slices.Contains(r.ops, op.Op) {
		r.ops = append(r.ops, op.Op)
	}
	r.macs, r.bytes, r.ms, r.floor = r.macs+op.MACs, r.bytes+op.Bytes, r.ms+op.Milliseconds, r.floor+max(op.Arithmetic, op.Memory)
	if op.Arithmetic > op.Memory {
		r.arithmetic += op.Arithmetic
	}
}

// profileRows groups ops, in the order in which the groups first run.
func profileRows(ops []runner.TimedOp, by string) (rows []*profileRow) {
	groups := map[any]*profileRow{}
	for i, op := range ops {
		key := map[string]any{"layer": op.Layer, "op": op.Op, "step": i}[by]
		if groups[key] == nil {
			groups[key] = &profileRow{}
			rows = append(rows, groups[key])
		}
		groups[key].add(op)
	}
	return rows
}

func fewOf(names []string) string {
	if len(names) > 1 {
		return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
	}
	return names[0]
}
