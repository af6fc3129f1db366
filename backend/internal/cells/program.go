package cells

import (
	"errors"
	"fmt"

	"pith/backend/internal/runner"
	"pith/backend/protocol"
	"pith/kernels"
)

// programOptions say which of a model's programs is meant.
func programOptions() []parameter {
	return []parameter{
		{"batch=1", batchKind, "The images run at once."},
		{`mode="infer"`, oneOf("infer", "train"), "`train` is the step that `train` runs, with `optim.sgd()`."},
		{`precision="auto"`, precisionKind, "The arithmetic of a float model. `auto` is what `evaluate` or `train` would use."},
	}
}

// programJob resolves a model and programOptions.
func programJob(a arguments) (runner.Time, error) {
	job := runner.Time{Model: get[*modelValue](a, "model").Model, Batch: get[int](a, "batch"), Train: get[string](a, "mode") == "train"}
	if precision := get[string](a, "precision"); precision != "auto" {
		job.Precision = kernels.Precision(precision)
	}
	if job.Train && job.Model.Quantized() {
		return job, errors.New(`mode cannot be "train" for an integer model, which cannot be trained`)
	}
	return job, nil
}

func programFunction() *function {
	return &function{
		name: "program",
		help: "Returns a table of the ops that the device runs for a model, in order. Its columns are `op`, `layer` (whose weights it uses), " +
			"`fused` (the work that it took over from other ops), the intermediate tensors that it `reads` and `writes`, as (N, H, W, C), " +
			"and `live_bytes` (of all those in use at that point).",
		params:  []parameter{{"model", modelKind, "The model to compile."}},
		options: programOptions(),
		run: func(c *cell, a arguments) (any, error) {
			job, err := programJob(a)
			if err != nil {
				return nil, err
			}
			table := newTableBuilder(textColumn("op"), textColumn("layer"), textColumn("fused"), textColumn("reads"), textColumn("writes"), countColumn("live_bytes"))
			t := &tableValue{table: table.Table}
			t.measure = func() error {
				listing, err := do(c.running, runner.List(job), nil)
				if err != nil {
					return err
				}
				for _, l := range listing.Lines {
					table.add(l.Op, l.Layer, l.Fused, l.Reads, l.Writes, l.Live)
				}
				t.caption = fmt.Sprintf("%s on %s in %s: %d ops for %d layers, in %s bytes", job.Model.Arch, Describe(c.runner.Info()),
					listing.Precision, len(listing.Lines), len(job.Model.Layers), protocol.Count(float64(listing.Bytes)))
				return nil
			}
			if c.Replay {
				return t, nil
			}
			return t, measured(&t.measure)
		},
	}
}
