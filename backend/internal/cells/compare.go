package cells

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"go.starlark.net/starlark"

	"pith/backend/internal/lang"
	"pith/backend/internal/runner"
	"pith/backend/internal/score"
	"pith/backend/protocol"
)

// entrant is a model in a comparison.
type entrant struct {
	name string
	*modelValue
}

// entrantsKind takes the arguments of compare, and gives []entrant. A model without a name is called by its label.
var entrantsKind = kind{wants: "models, or a dict of models by name, ahead of data=", convert: func(v starlark.Value) (any, bool) {
	var entrants []entrant
	add := func(name string, v starlark.Value) bool {
		m, ok := modelKind.convert(v)
		if !ok {
			return false
		}
		e := entrant{cmp.Or(name, m.(*modelValue).label()), m.(*modelValue)}
		if slices.ContainsFunc(entrants, func(other entrant) bool { return other.name == e.name }) {
			e.name = fmt.Sprintf("%s #%d", e.name, len(entrants)+1)
		}
		entrants = append(entrants, e)
		return true
	}
	args, ok := v.(starlark.Tuple)
	for _, arg := range args {
		if dict, named := arg.(*starlark.Dict); named {
			for name, v := range dict.Entries() {
				ok = ok && add(lang.Text(name), v)
			}
		} else {
			ok = ok && add("", arg)
		}
	}
	return entrants, ok && len(entrants) > 0
}}

func compareFunction() *function {
	return &function{
		name: "compare",
		help: "Returns a table with a row for each model, which is shown with charts of accuracy against size and against latency. " +
			"Its columns are `model`, `top1`, `drop` and `recall_drop` (the points of accuracy, and of the worst class's recall, " +
			"lost against the first model), `bytes`, `params`, `macs`, `latency_ms` (for one image, measured now) and `device`.",
		params:  []parameter{{"*models", entrantsKind, "The first is the one that the others are measured against."}},
		options: []parameter{{"data", dataKind, "Its validation part is scored."}},
		run:     runCompare,
	}
}

func runCompare(c *cell, a arguments) (any, error) {
	entrants, d := get[[]entrant](a, "models"), get[*dataValue](a, "data")
	table := newTableBuilder(
		textColumn("model"), percentColumn("top1"), percentColumn("drop"), percentColumn("recall_drop"),
		countColumn("bytes"), countColumn("params"), countColumn("macs"), numberColumn("latency_ms"), textColumn("device"),
	)
	var first standing
	for i, e := range entrants {
		s, err := c.standing(e, d)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
		if i == 0 {
			first = s
		}
		table.add(e.name, s.top1, first.top1-s.top1, s.worstLoss(first), s.bytes, e.cost().Params, e.cost().MACs, math.NaN(), "")
	}
	details := []string{"drop", "recall_drop"}
	t := &tableValue{table: table.Table, charts: []protocol.Chart{
		{Title: "Accuracy (%) against size", X: "bytes", Y: []string{"top1"}, Label: "model", Frontier: true, Details: details},
		{Title: "Accuracy (%) against latency", X: "latency_ms", Y: []string{"top1"}, Label: "model", Frontier: true, Details: details},
	}}
	t.measure = func() error { return c.running.timeEntrants(entrants, t) }
	if c.Replay {
		return t, nil
	}
	return t, measured(&t.measure)
}

// standing is how a model does. Its recall is by the data's labels, because models may order their outputs differently.
type standing struct {
	top1   float64
	recall map[int32]float64
	bytes  int
}

// worstLoss returns the most points of recall that any class has lost.
func (s standing) worstLoss(before standing) (worst float64) {
	for label, recall := range s.recall {
		worst = max(worst, before.recall[label]-recall)
	}
	return worst
}

func (c *cell) standing(e entrant, d *dataValue) (standing, error) {
	images, err := d.fit(c, "compare", d.Val, e.Model)
	if err != nil {
		return standing{}, err
	}
	logits, err := c.logits("compare", e.modelValue, images, defaultBatch)
	if err != nil {
		return standing{}, err
	}
	scores := score.Evaluate(logits, images.Labels, 1)
	s := standing{top1: scores.Top1, recall: map[int32]float64{}}
	for i, label := range d.Val.Labels {
		s.recall[label] = scores.Recall[images.Labels[i]]
	}
	s.bytes, err = e.bytes()
	return s, err
}

// latencies returns each model's milliseconds for one image. They take turns of a given length, so that a busy moment
// does not fall on one.
func (c *cell) latencies(function string, models []*modelValue, each time.Duration) ([]float64, error) {
	const rounds = 3
	progress := &bar{cell: c, label: function + ": measuring latency"}
	defer progress.close()
	timings := make([]runner.Timing, len(models))
	for turn := range rounds * len(models) {
		i := turn % len(models)
		progress.report(runner.Event{Done: turn, Total: rounds * len(models)})
		timing, err := do(c, runner.Time{Model: models[i].Model, Batch: 1, Duration: each}, nil)
		if err != nil {
			return nil, err
		}
		timings[i].Milliseconds = append(timings[i].Milliseconds, timing.Milliseconds...)
	}
	medians := make([]float64, len(models))
	for i, timing := range timings {
		slices.Sort(timing.Milliseconds)
		medians[i] = timing.Percentile(50)
	}
	return medians, nil
}

// timeEntrants fills in a comparison's latencies.
func (c *cell) timeEntrants(entrants []entrant, t *tableValue) error {
	models := make([]*modelValue, len(entrants))
	for i, e := range entrants {
		models[i] = e.modelValue
	}
	latencies, err := c.latencies("compare", models, 100*time.Millisecond)
	if err != nil {
		return err
	}
	info := c.runner.Info()
	for i, latency := range latencies {
		t.table.Column("latency_ms").Numbers[i], t.table.Column("device").Texts[i] = latency, info.Name
	}
	t.caption = "Latency is for one image on " + Describe(info)
	c.notes("compare", slowdowns(entrants, latencies))
	return nil
}

// slowdowns names each integer model that is slower than a float one that does the same work.
func slowdowns(entrants []entrant, latencies []float64) (notes []string) {
	for i, e := range entrants {
		float := slices.IndexFunc(entrants, func(other entrant) bool { return !other.Quantized() && other.cost().MACs == e.cost().MACs })
		if e.Quantized() && float >= 0 && latencies[i] > latencies[float] {
			notes = append(notes, fmt.Sprintf("%s is slower than %s on this device: one image takes %.2f times as long",
				e.name, entrants[float].name, latencies[i]/latencies[float]))
		}
	}
	return notes
}
