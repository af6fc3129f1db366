package cells

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"go.starlark.net/starlark"

	"pith/backend/internal/inspect"
	"pith/backend/internal/runner"
	"pith/backend/internal/store"
	"pith/backend/protocol"
)

// histogramsRevision rises whenever the same model and images start to give other tallies.
const histogramsRevision = 1

const talliesFile = "tallies.json"

func histogramsFunction() *function {
	return &function{
		name: "histograms",
		help: "Returns a plot of how each layer's weights are spread, and with data its outputs too, each with its quantizer's range and the share " +
			"that is clipped. Where each filter has a range of its own, the widest is marked. Its `figures` are a table of each `layer`'s `min`, `max` and " +
			"`zeros`, and of any range's `low`, `high`, `narrowest` and `clipped`. The outputs' counts are stored. " +
			"[inspecting-models.md](inspecting-models.md#histograms) says what is counted.",
		params: []parameter{
			{"model", modelKind, "A float, fake-quantized or integer model."},
			{"data=None", optional(dataKind), "Outputs are measured on its validation images."},
		},
		options: []parameter{
			{"layers=None", either(layerNameKind, listOf("a list of them", layerNameKind, 1), none),
				"`\"layer1\"` also stands for `\"layer1.0.conv1\"`. With data, any layer may be named, or `\"input\"`. By default every conv and dense layer."},
			{"bins=64", whole(2, 1024), "The bars of each histogram."},
			{"samples=128", countKind, "The number of images."},
			{"limit=8", whole(1, 64), "The most layers to draw, evenly spaced. `figures` has them all."},
		},
		run: runHistograms,
	}
}

// spreadRow is one histogram.
type spreadRow struct {
	// of is "weights" or "output". after names the later layer that an output was taken from, if there is one.
	layer, of, after string
	*runner.Tally
	narrowest float64
}

func runHistograms(c *cell, a arguments) (any, error) {
	m, d, bins := get[*modelValue](a, "model"), get[*dataValue](a, "data"), get[int](a, "bins")
	layers, err := histogramLayers(m, a)
	if err != nil {
		return nil, err
	}
	caption := m.label() + ": weights"
	var outputs []*runner.Tally
	if d != nil {
		var images int
		if outputs, images, err = c.tallyOutputs(m, d, layers, get[int](a, "samples"), bins); err != nil {
			return nil, err
		}
		caption += ", and outputs over " + protocol.Count(float64(images)) + " validation images"
	}
	var rows []spreadRow
	for i, name := range layers {
		if err := c.ctx.Err(); err != nil {
			return nil, err
		}
		if l := m.Layer(name); l != nil && l.HasFilters() {
			w := inspect.Weights(m.Model, l, bins)
			rows = append(rows, spreadRow{name, "weights", "", w.Tally, w.Narrowest})
		}
		if d != nil {
			row := spreadRow{layer: name, of: "output", Tally: outputs[i], narrowest: math.NaN()}
			if value, _ := inspect.Completed(m.Model, name); value != name {
				row.after = value
			}
			rows = append(rows, row)
		}
	}
	drawn := evenly(layers, get[int](a, "limit"))
	if len(drawn) < len(layers) {
		c.note("histograms: only %d of the %d layers are drawn, evenly spaced; name some with layers, or raise limit", len(drawn), len(layers))
	}
	p := &plotValue{caption: caption + ". Exact zeros are left out of the bars"}
	if slices.ContainsFunc(rows, func(r spreadRow) bool { return r.narrowest < r.Range.High }) {
		p.caption += ", and the weights' range is that of the widest filter"
	}
	p.charts, p.table = spreadCharts(rows, drawn)
	return histogramPlot{object{p, c.Session}, spreadTable(rows)}, nil
}

// histogramLayers returns the layers that a call means, in running order.
func histogramLayers(m *modelValue, a arguments) ([]string, error) {
	var names, chosen []string
	switch given := a.values["layers"].(type) {
	case string:
		names = []string{given}
	case nil:
		if names = m.FilterLayers(); len(names) == 0 {
			return nil, errors.New("the model has no conv or dense layer; give data, and name some layers")
		}
		return names, nil
	default:
		names = getList[string](a, "layers")
	}
	choices := m.valueNames()
	if a.isNone("data") {
		choices = m.FilterLayers()
	}
	for _, name := range names {
		covered := m.layersUnder(name)
		switch {
		case slices.Contains(choices, name):
			covered = append(covered, name)
		case len(covered) == 0 && slices.Contains(m.valueNames(), name):
			return nil, fmt.Errorf("layers names %q, which has no filters; give data to see its output", name)
		case len(covered) == 0:
			return nil, m.noSuchLayer("layers", name, choices)
		}
		chosen = append(chosen, covered...)
	}
	return slices.DeleteFunc(m.valueNames(), func(name string) bool { return !slices.Contains(chosen, name) }), nil
}

// tallyOutputs returns a tally of each layer's output, and the number of images that they count.
func (c *cell) tallyOutputs(m *modelValue, d *dataValue, layers []string, samples, bins int) ([]*runner.Tally, int, error) {
	images, err := c.fitUnlabelled("histograms", d.Val.Sample(samples, d.Seed), m)
	if err != nil {
		return nil, 0, err
	}
	if unobserved := m.Unobserved(); len(unobserved) > 0 {
		c.note("histograms: %d ranges were never observed, so they are not marked; train the model first, or give fake_quantize data", len(unobserved))
	}
	request := store.Request{Function: "histograms", Revision: histogramsRevision, Arguments: map[string]any{
		"model": m.hash(), "images": images.Hash(), "layers": layers, "bins": bins,
	}}
	result, found, err := c.stored(request, func(work making) error {
		progress := &bar{cell: c, label: "histograms: " + m.label() + " on " + work.Device}
		defer progress.close()
		job, names := inspect.CountOutputs(m.Model, layers, images, bins)
		byName, err := do(c, job, progress.report)
		if err != nil {
			return err
		}
		if m.Quantized() {
			work.Precision = "int8"
		}
		var tallies []*runner.Tally
		for _, name := range names {
			tallies = append(tallies, byName[name])
		}
		file, err := json.Marshal(tallies)
		work.Files = map[string][]byte{talliesFile: file}
		return err
	})
	if err != nil {
		return nil, 0, err
	} else if found {
		c.noteStored("histograms", result)
	}
	var tallies []*runner.Tally
	if err := json.Unmarshal(result.Files[talliesFile], &tallies); err != nil || len(tallies) != len(layers) || slices.Contains(tallies, nil) {
		return nil, 0, errors.New("the stored result holds no tallies; run with --fresh to make it again")
	}
	return tallies, images.Count(), nil
}

// clipped returns the percentage that the quantizer clips. It is NaN if there is none, or if that cannot be known.
func (r spreadRow) clipped() float64 { return known(r.Range.Step > 0, 100*r.Clipped/r.Total) }

func (r spreadRow) title() string {
	title := r.layer + " " + r.of
	if r.after != "" {
		title += " after " + r.after
	}
	if clipped := r.clipped(); !math.IsNaN(clipped) && r.of == "output" {
		title += fmt.Sprintf(", %.3g%% clipped", clipped)
	}
	return title
}

// spreadTable returns the figures of each histogram. It has columns for ranges only if there are some.
func spreadTable(rows []spreadRow) *protocol.Table {
	table := newTableBuilder(textColumn("layer"), textColumn("of"), numberColumn("min"), numberColumn("max"), percentColumn("zeros"),
		numberColumn("low"), numberColumn("high"), numberColumn("narrowest"), numberColumn("clipped"))
	for _, r := range rows {
		ranged := r.Range.Step > 0
		table.add(r.layer, r.of, r.Min, r.Max, 100*r.Zeros/r.Total, known(ranged, r.Range.Low), known(ranged, r.Range.High), r.narrowest, r.clipped())
	}
	if !slices.ContainsFunc(rows, func(r spreadRow) bool { return r.Range.Step > 0 }) {
		table.Columns = table.Columns[:5]
	}
	return table.Table
}

// spreadCharts returns a chart for each histogram of the drawn layers, and the bins of them all.
func spreadCharts(rows []spreadRow, drawn []string) (charts []protocol.Chart, bins *protocol.Table) {
	table := newTableBuilder(textColumn("of"), numberColumn("value"), countColumn("count"))
	for _, r := range rows {
		if !slices.Contains(drawn, r.layer) {
			continue
		}
		chart := protocol.Chart{Title: r.title(), Form: protocol.FormHistogram, X: "value", Y: []string{"count"}, By: "of", Where: r.layer + " " + r.of}
		if r.Range.Step > 0 {
			chart.Range = []float64{r.Range.Low, r.Range.High}
		}
		for bin, count := range r.Counts {
			table.add(chart.Where, r.Centre(bin), count)
		}
		charts = append(charts, chart)
	}
	return charts, table.Table
}

// histogramPlot is a plot that also has the table of its histograms' figures, and is shown with it.
type histogramPlot struct {
	object
	figures *protocol.Table
}

const figuresAttribute = "figures"

func (p histogramPlot) AttrNames() []string {
	return append([]string{figuresAttribute}, p.object.AttrNames()...)
}

func (p histogramPlot) Attr(name string) (starlark.Value, error) {
	if name == figuresAttribute {
		return p.session.toValue(p.figures), nil
	}
	return p.object.Attr(name)
}

func (p histogramPlot) show(c *cell) error {
	if err := p.object.show(c); err != nil {
		return err
	}
	c.showTable("", p.figures)
	return nil
}
