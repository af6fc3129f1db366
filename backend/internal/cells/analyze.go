package cells

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pith/backend/internal/analysis"
	"pith/backend/internal/store"
	"pith/backend/protocol"
)

// analyzeRevision rises whenever the same call of analyze starts to give other figures.
const analyzeRevision = 1

const analysisFile = "analysis.arrow"

func analyzeFunction() *function {
	share := number("", func(x float64) bool { return x > 0 && x < 1 })
	return &function{
		name: "analyze",
		help: "Returns a table of how much each conv and dense layer suffers from quantizing and from pruning, which is shown with charts. " +
			"The result is stored. [compression.md](compression.md#finding-the-sensitive-layers) explains the columns.",
		params: []parameter{
			{"model", modelKind, "A trained float model."},
			{"data", dataKind, "Ranges are measured on training images, and everything else on validation images."},
		},
		options: []parameter{
			{"weight_bits=8", whole(2, 8), "The width that the weights are quantized to."},
			{"ratios=[0.25, 0.5, 0.75]", listOf("a list of shares between 0 and 1", share, 0), "The shares of each layer's filters to try pruning."},
			{"samples=512", countKind, "The number of images of each kind. Each layer costs a pass over them for every ratio, and two more."},
		},
		run: runAnalyze,
	}
}

func runAnalyze(c *cell, a arguments) (any, error) {
	m, d, samples := get[*modelValue](a, "model"), get[*dataValue](a, "data"), get[int](a, "samples")
	if m.Quantized() || m.FakeQuantized() {
		return nil, errors.New("model is quantized already; pass the float model that it came from")
	} else if d.Train == nil {
		c.note("analyze: the data has no training images, so the ranges are measured on validation images")
	}
	o := analysis.Options{WeightBits: get[int](a, "weight_bits"), Ratios: slices.Compact(slices.Sorted(slices.Values(getList[float64](a, "ratios"))))}
	var err error
	if o.Calibration, err = d.fit(c, "analyze", cmp.Or(d.Train, d.Val).Sample(samples, d.Seed), m.Model); err != nil {
		return nil, err
	}
	if o.Scored, err = d.fit(c, "analyze", d.Val.Sample(samples, d.Seed), m.Model); err != nil {
		return nil, err
	}
	request := store.Request{Function: "analyze", Revision: analyzeRevision, Arguments: map[string]any{
		"model": m.hash(), "calibration": o.Calibration.Hash(), "images": o.Scored.Hash(), "weight_bits": o.WeightBits, "ratios": o.Ratios,
	}}
	result, found, err := c.stored(request, func(work making) error {
		progress := &bar{cell: c, label: "analyze: " + m.label() + " on " + work.Device}
		defer progress.close()
		r, err := analysis.Run(c.ctx, work.runner, m.Model, o, progress.report)
		if err != nil {
			return c.failed(err)
		}
		file, err := analysisTable(r, o.Ratios).Arrow()
		work.Files, work.Notes = map[string][]byte{analysisFile: file}, []string{fmt.Sprintf(
			"On %s validation images, top-1 is %.2f in float, and %.2f with every layer quantized and %d-bit weights",
			protocol.Count(float64(o.Scored.Count())), r.Float, r.Quantized, o.WeightBits)}
		return err
	})
	if err != nil {
		return nil, err
	}
	if found {
		c.noteStored("analyze", result)
	}
	table, err := protocol.ReadArrow(result.Files[analysisFile])
	if err != nil {
		return nil, err
	}
	return &tableValue{table: table, caption: result.Notes[0], charts: analysisCharts(table, prunedColumns(o.Ratios))}, nil
}

func analysisCharts(table *protocol.Table, pruned []string) []protocol.Chart {
	// worst marks the layer with the lowest figure in a column, unless all are alike.
	worst := func(column string) *protocol.Mark {
		figures := table.Column(column).Numbers
		if low := bestOf(figures, false); low < bestOf(figures, true) {
			return &protocol.Mark{Text: "most sensitive", Row: slices.Index(figures, low), Y: column}
		}
		return nil
	}
	charts := []protocol.Chart{
		{Title: "Signal to noise (dB)", X: "layer", Y: []string{"output_snr", "logit_snr"}, Mark: worst("logit_snr")},
		{Title: "Accuracy (%), quantized", X: "layer", Y: []string{"alone", "spared"}, Mark: worst("alone")},
		{Title: "Output range", X: "layer", Y: []string{"high", "low"}},
	}
	if len(pruned) > 0 {
		charts = append(charts, protocol.Chart{Title: "Accuracy (%), pruned", X: "layer", Y: pruned, Mark: worst(pruned[len(pruned)-1])})
	}
	return charts
}

func prunedColumns(ratios []float64) (names []string) {
	for _, ratio := range ratios {
		names = append(names, fmt.Sprint("pruned_", ratio))
	}
	return names
}

func analysisTable(r *analysis.Result, ratios []float64) *protocol.Table {
	table := newTableBuilder(countColumn("index"), textColumn("layer"))
	for _, name := range []string{"output_snr", "weight_snr", "logit_snr", "alone", "spared"} {
		table.Columns = append(table.Columns, percentColumn(name))
	}
	table.Columns = append(table.Columns, numberColumn("low"), numberColumn("high"), numberColumn("weight_max"))
	for _, name := range prunedColumns(ratios) {
		table.Columns = append(table.Columns, percentColumn(name))
	}
	for i, l := range r.Layers {
		row := []any{i + 1, l.Name, l.OutputSNR, l.WeightSNR, l.LogitSNR, l.Alone, l.Spared, l.Low, l.High, l.Largest}
		for _, top1 := range l.Pruned {
			row = append(row, top1)
		}
		table.add(row...)
	}
	return table.Table
}
