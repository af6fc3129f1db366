package cells

import (
	"fmt"
	"time"

	"pith/backend/internal/runner"
	"pith/backend/protocol"
)

// benchmark is the speed of a model.
type benchmark struct {
	runner.Timing
	batch        int
	mode, device string
	// measure, if set, has still to take the timing. See measured.
	measure func() error
}

func benchmarkFunction() *function {
	return &function{
		name:    "benchmark",
		help:    "Returns the model's speed on the device, measured now for about a second. It is never stored.",
		params:  []parameter{{"model", modelKind, "The model to time, on random images that are on the device already."}},
		options: programOptions(),
		run: func(c *cell, a arguments) (any, error) {
			job, err := programJob(a)
			if err != nil {
				return nil, err
			}
			m, b := get[*modelValue](a, "model"), &benchmark{batch: job.Batch, mode: get[string](a, "mode")}
			job.Duration = time.Second
			b.measure = func() (err error) {
				b.Timing, b.device, err = c.running.time("benchmark: "+m.label(), job)
				return err
			}
			if c.Replay {
				return b, nil
			}
			return b, measured(&b.measure)
		},
	}
}

// time takes a timing, and names the device.
func (c *cell) time(label string, job runner.Time) (runner.Timing, string, error) {
	r, err := c.device()
	if err != nil {
		return runner.Timing{}, "", err
	}
	device := Describe(r.Info())
	progress := &bar{cell: c, label: label + " on " + device}
	defer progress.close()
	timing, err := do(c, job, progress.report)
	return timing, device, err
}

func (b *benchmark) latency() float64         { return b.Percentile(50) }
func (b *benchmark) imagesPerSecond() float64 { return 1000 * float64(b.batch) / b.latency() }

func (b *benchmark) String() string {
	if err := measured(&b.measure); err != nil {
		return fmt.Sprintf("<benchmark: %v>", err)
	}
	return fmt.Sprintf("<benchmark %s images/s, %.4g ms for a batch of %d (%s, %s) on %s>",
		protocol.Count(b.imagesPerSecond()), b.latency(), b.batch, b.mode, b.Precision, b.device)
}

func (b *benchmark) show(c *cell) error {
	if err := measured(&b.measure); err != nil {
		return err
	}
	table := newTableBuilder(numberColumn("images_per_s"), numberColumn("latency_ms"), numberColumn("p90_ms"), numberColumn("p99_ms"))
	table.add(b.imagesPerSecond(), b.latency(), b.Percentile(90), b.Percentile(99))
	c.showTable(fmt.Sprintf("Batches of %d (%s, %s) on %s", b.batch, b.mode, b.Precision, b.device), table.Table)
	return nil
}

func (b *benchmark) class() class {
	attributes := []attribute{
		{"images_per_s", "The batch divided by the latency.", func() any { return b.imagesPerSecond() }},
		{"latency_ms", "The median time for one batch.", func() any { return b.latency() }},
	}
	for _, p := range []float64{50, 90, 95, 99} {
		attributes = append(attributes, attribute{
			fmt.Sprintf("p%g_ms", p), fmt.Sprintf("The time that %g%% of the batches stay within.", p), func() any { return b.Percentile(p) },
		})
	}
	attributes = append(attributes,
		attribute{"device", "What ran it.", func() any { return b.device }},
		attribute{"precision", "The arithmetic that ran.", func() any { return b.Precision }},
		attribute{"memory_bytes", "The device memory that its tensors take.", func() any { return b.Bytes }},
	)
	for i, a := range attributes {
		attributes[i].get = func() any {
			if err := measured(&b.measure); err != nil {
				return err
			}
			return a.get()
		}
	}
	return class{name: "benchmark", help: "What `benchmark` returns.", attributes: attributes}
}
