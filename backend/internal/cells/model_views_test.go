package cells

import (
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pith/backend/protocol"
)

// shows checks the kinds of a cell's outputs, and returns the first of them.
func (b *book) shows(source string, want ...protocol.OutputKind) protocol.Output {
	b.Helper()
	b.run(source)
	var kinds []protocol.OutputKind
	for _, o := range b.outputs {
		kinds = append(kinds, o.Kind)
	}
	if !slices.Equal(kinds, want) {
		b.Fatalf("%s shows %v, with the notes %q", source, kinds, b.shown(protocol.KindNote))
	}
	return b.outputs[0]
}

func TestAModelIsShownAsAGraphAndItsTable(t *testing.T) {
	b := newBook(t)
	o := b.shows("fresh", protocol.KindGraph, protocol.KindTable)
	if names := o.Table.Column("name").Texts; !slices.Equal(names[1:], b.outputs[1].Table.Column("name").Texts) || b.session.runner != nil {
		t.Errorf("the graph has %v, and the device is %v", names, b.session.runner)
	}
	o = b.shows("profile(fresh)", protocol.KindGraph, protocol.KindTable, protocol.KindChart)
	if conv := o.Table.Column("ms").Numbers[1]; conv != b.outputs[1].Table.Column("ms").Numbers[1] {
		t.Errorf("the first convolution takes %g ms in the graph, but not in the table", conv)
	}
}

func TestDiff(t *testing.T) {
	b := newBook(t)
	b.run(`slim = prune(fresh, ratio=0.5, scope="layer", method="conv_all")
twice = fresh.with_weights({"fc1.weight": fresh.weights["fc1.weight"] * 1.5})
def total(t, column):
    return sum([x for x in t[column] if x != None])`)
	o := b.shows("diff(fresh, slim)", protocol.KindGraph, protocol.KindTable)
	if !strings.HasPrefix(o.Text, "lenet → lenet: 8 layers changed; 416,520 → ") {
		t.Errorf("the caption is %s", o.Text)
	}
	b.gives(map[string]string{
		`[(r["layer"], round(r["moved"])) for r in diff(fresh, twice) if r["change"] != "same"]`: `[("fc1", 50)]`,
		`diff(fresh, slim)[1]["output_before"], diff(fresh, slim)[1]["output_after"]`:            "6×28×28 3×28×28",
		`len(plot(diff(fresh, slim), x="layer", y="macs_after").table)`:                          "13",
		`total(diff(fresh, slim), "macs_after") == slim.macs`:                                    "True",
		`total(diff(fresh, slim), "bytes_before") == 4 * fresh.params`:                           "True",
	})
	if b.session.runner != nil {
		t.Error("the device was opened")
	}
	b.gives(map[string]string{`[r["ms_before"] * r["ms_after"] > 0 for r in diff(fresh, slim, time=True) if r["layer"] == "conv1"]`: "[True]"})
}

func TestHistograms(t *testing.T) {
	b := newBook(t)
	b.run(`int8 = quantize(fresh, data, method="minmax")`)
	o := b.shows(`histograms(int8, data, layers=["fc1", "conv1"], bins=10)`, protocol.KindChart, protocol.KindTable)
	figures, counts := b.outputs[1].Table, o.Table.Column("count").Numbers
	for i, want := range []struct {
		title  string
		values float64
	}{{"conv1 weights", 6 * 25}, {"conv1 output, ", 20 * 6 * 28 * 28}, {"fc1 weights", 400 * 120}, {"fc1 output, ", 20 * 120}} {
		chart, total := o.Charts[i], want.values*figures.Column("zeros").Numbers[i]/100
		for _, count := range counts[10*i:][:10] {
			total += count
		}
		if !strings.HasPrefix(chart.Title, want.title) || len(chart.Range) != 2 || o.Table.Column(chart.By).Texts[10*i] != chart.Where || fmt.Sprintf("%.0f", total) != fmt.Sprint(want.values) {
			t.Errorf("the chart %+v counts %g values", chart, total)
		}
	}
	if o = b.shows("histograms(fresh, limit=2)", protocol.KindNote, protocol.KindChart, protocol.KindTable); !strings.Contains(o.Text, "2 of the 5 layers") ||
		b.outputs[1].Charts[1].Title != "fc3 weights" || b.outputs[1].Charts[1].Range != nil || b.outputs[2].Table.Rows() != 5 {
		t.Errorf("the note is %q, and the charts are %+v", o.Text, b.outputs[1].Charts)
	}
	b.gives(map[string]string{`histograms(int8).figures["layer"][-1], len(histograms(int8, bins=3).table)`: "fc3 15"})
	b.run(`export(histograms(int8, layers="fc1"), "h.png")` + "\n" + `export(histograms(int8, layers="fc1"), "h.svg")`)
	picture, err := os.ReadFile(filepath.Join(b.folder, "h.svg"))
	if b.must(err); !strings.Contains(string(picture), "fc1 weights") {
		t.Errorf("the picture is %s", picture)
	}
}

func TestPicturesOfLayers(t *testing.T) {
	b := newBook(t)
	b.run(`thin = sparsify(fresh)`)
	for source, want := range map[string]string{
		`filters(fresh)`:                               "6 of 5×5: conv1: 6 filters of 1×5×5",
		`filters(fresh, "conv2", limit=3)`:             "3 of 17×11: filters: only the first 3 of the 16 filters",
		`filters(fresh, "fc1")`:                        "1 of 800×240: fc1: 120 filters of 400",
		`feature_maps(fresh, data, index=19)`:          "6 of 28×28: for validation image 19 (",
		`feature_maps(fresh, data, "input")`:           "1 of 28×28: input for validation image 0",
		`feature_maps(fresh, data, layer="fc3")`:       "1 of 239×23: 10 channels of 1×1",
		`masks(thin)`:                                  "3 of 191×95: 50.0% of 58,920 weights are zero; 2:4 in 3 layers",
		`masks(thin, "fc3")`:                           "1 of 800×89: fc3: 50.0% of 840",
		`masks(fresh, limit=2)`:                        "2 of 191×95: no layer has a mask",
		`filters(fake_quantize(thin), "fc3", limit=1)`: "1 of 756×90: fc3: 10 filters of 84",
	} {
		b.run(source)
		pictures := b.outputs[slices.IndexFunc(b.outputs, func(o protocol.Output) bool { return o.Kind == protocol.KindPictures })].Table
		size, err := png.DecodeConfig(strings.NewReader(pictures.Column(protocol.PictureColumn).Texts[0]))
		b.must(err)
		sizes, words, _ := strings.Cut(want, ": ")
		said := b.shown(protocol.KindText) + b.shown(protocol.KindNote)
		if got := fmt.Sprintf("%d of %d×%d", pictures.Rows(), size.Width, size.Height); got != sizes || !strings.Contains(said, words) {
			t.Errorf("%s draws %s, and says %q", source, got, said)
		}
	}
	b.gives(map[string]string{
		`feature_maps(fresh, data, "fc3", index=7)["max"] == predict(fresh, data).logits.tolist()[7]`: "True",
		`max(filters(fresh)["max"]) == fresh.weights["conv1.weight"].max()`:                           "True",
	})
}

func TestViewsOfAModelRefuseWrongLayersBeforeAnyWork(t *testing.T) {
	b := newBook(t)
	b.refuses(map[string]string{
		`filters(fresh, "cnv2")`:                       `layer names "cnv2", which is no layer of lenet; the nearest is "conv2"`,
		`filters(fresh, "relu2")`:                      `which has no filters; the nearest conv or dense layer is "conv2"`,
		`masks(fresh, "fc22")`:                         `the nearest is "fc2"`,
		`feature_maps(fresh, data, "rleu1")`:           `the nearest is "relu1"`,
		`feature_maps(fresh, data, index=20)`:          "the data's 20 validation images are counted from 0",
		`feature_maps(fresh, "a.png", index=1)`:        "leave index out",
		`feature_maps(fresh, "a.png")`:                 "there is no file a.png",
		`histograms(fresh, data, layers=["fc1", "f"])`: `layers names "f", which is no layer`,
		`histograms(fresh, layers="relu1")`:            "give data to see its output",
		`histograms(fresh, layers=[])`:                 "layers must be",
		`diff(fresh, data)`:                            "after must be a model",
	})
	if b.session.runner != nil {
		t.Error("the device was opened")
	}
}

func TestViewsOfAModelAreReplayedWithoutTheDevice(t *testing.T) {
	b := newBook(t)
	const source = `views = [histograms(fresh, data), feature_maps(fresh, data), filters(fresh), masks(fresh)]`
	b.run(source)
	b.session.Close()
	_, err := b.session.Run(t.Context(), Cell{Source: source + "\ndiff(fresh, fresh, time=True)\nprofile(fresh)", Scope: b.scope, Replay: true})
	b.must(err)
	if b.run(source); b.session.runner != nil || strings.Count(b.shown(protocol.KindNote), storedWords) != 2 {
		t.Errorf("the device is %v, and the notes are %q", b.session.runner, b.shown(protocol.KindNote))
	}
}
