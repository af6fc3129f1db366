package cells

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"slices"
	"strings"
	"testing"

	"pith/backend/protocol"
	"pith/internal/plot"
)

// drawn returns the words in a picture of the last cell's last charts.
func (b *book) drawn() []string {
	b.Helper()
	for _, o := range slices.Backward(b.outputs) {
		if o.Kind == protocol.KindChart {
			return b.wordsIn(plot.Sheet(o, plot.EveryPoint).SVG())
		}
	}
	b.Fatal("there is no chart")
	return nil
}

func (b *book) wordsIn(svg []byte) []string {
	b.Helper()
	var picture struct {
		XMLName xml.Name `xml:"http://www.w3.org/2000/svg svg"`
		Texts   []string `xml:"text"`
	}
	b.must(xml.Unmarshal(svg, &picture))
	return picture.Texts
}

func (b *book) draws(source string, words ...string) {
	b.Helper()
	b.run(source)
	drawn := b.drawn()
	for _, word := range words {
		if !slices.Contains(drawn, word) {
			b.Errorf("%s draws %q, and not %q", source, drawn, word)
		}
	}
}

func TestPlotChoosesWhatItIsNotTold(t *testing.T) {
	b := newBook(t)
	b.run(`t = table({"name": ["a", "b", None], "step": range(3), "loss": tensor([3, 2.5, 1]), "top1": (10, None, 30)})`)
	b.gives(map[string]string{
		`t[2]`:                                `{"name": "", "step": 2, "loss": 1.0, "top1": 30}`,
		`plot(t)`:                             "<plot of loss, top1 against step>",
		`plot(t, "loss", "top1").table.rows`:  `[{"loss": 3.0, "top1": 10}, {"loss": 2.5, "top1": None}, {"loss": 1.0, "top1": 30}]`,
		`plot([5, 4]).table.rows`:             `[{"index": 0, "value": 5.0}, {"index": 1, "value": 4.0}]`,
		`plot({"a": [1, 2], "b": [3, 4]})`:    "<plot of a, b against index>",
		`plot({"y": [1, 2], "x": [3, 4]})`:    "<plot of y against x>",
		`plot([t, t], y="loss").table["run"]`: "[0, 0, 0, 1, 1, 1]",
	})
	if b.run(`plot(t)`); len(b.outputs[0].Charts) != 2 {
		t.Errorf("columns of different scales share a chart: %+v", b.outputs[0].Charts)
	}
	if b.run(`plot(t, "name", ["loss", "top1"])`); len(b.outputs[0].Charts) != 1 || b.outputs[0].Charts[0].Form != protocol.FormBars {
		t.Errorf("names give %+v", b.outputs[0].Charts)
	}
	b.draws(`plot(t, "loss", "top1", label="name", title="<T>")`, "<T>", "a")
	b.draws(`plot([{"x": 1, "y": y, "lr": lr} for y in [1, 2] for lr in [0.1, 0.12345]], by="lr", spread="range")`, "0.12345", "Mean and range of 2 values.")
	b.refuses(map[string]string{
		`plot(t, y="los")`:                                  `no column "los" (did you mean loss?)`,
		`plot(t, y="name")`:                                 `"name" is text`,
		`plot(t, x="name", smooth=0.9)`:                     "smooth is for lines",
		`plot(t, x="name", log_x=True)`:                     "log_x needs numbers",
		`plot(t, label="name", kind="bars")`:                "label names points",
		`plot(t, kind="bar")`:                               "did you mean bars?",
		`plot({"a": t}, by="name")`:                         "leave by out",
		`plot({"a": [t, fresh.layers]}, y="loss")`:          `run 1 of "a" has no column "step"`,
		`plot([t, {"step": ["a"], "loss": [1]}], y="loss")`: "is text in only one",
		`plot({"x": range(50), "y": range(50)}, by="x")`:    "makes 50 series",
		`plot({"x": ["a"]})`:                                "no column of numbers",
		`plot([])`:                                          "no rows",
		`plot({})`:                                          "no rows",
		`plot(fresh)`:                                       "has not been trained",
		`plot(data)`:                                        "table must be a table, a trained model",
		`table({"a": [1], "b": [1, 2]})`:                    `"a" has 1 values and "b" has 2`,
		`table({"a": "text"})`:                              "a dict of lists",
	})
}

func TestPlotOverlaysRuns(t *testing.T) {
	b := newBook(t)
	b.draws(`def net(x):
    return nn.dense(nn.flatten(nn.max_pool(x, 4)), 10)
runs = [train(build_model(net, data, seed=s), data, epochs=2, batch=10, keep=2) for s in range(3)]
p = plot({"three": runs, "one": runs[0]}, y="val_top1")
p`, "three", "one", "Mean ± 1 standard deviation of 1 to 3 values.")
	b.gives(map[string]string{
		`[r["val_top1"] for r in p.table if r["group"] == "three" and r["epoch"] == 2] == [evaluate(m, data).top1 for m in runs]`: "True",
		`p.table.columns, len(p.table)`:                     `["group", "run", "epoch", "val_top1"] 32`,
		`len(plot(runs[0].checkpoints[0], y="loss").table)`: "4",
		`plot(runs[0], y="val_topk").table["epoch"]`:        "[1, 2]",
	})
	if b.run(`plot([runs[0].curve, runs[0].history], y="loss")`); !strings.Contains(b.shown(protocol.KindNote), "differ in their values of epoch") {
		t.Errorf("the notes are %q", b.shown(protocol.KindNote))
	}
}

func TestHist(t *testing.T) {
	b := newBook(t)
	b.gives(map[string]string{
		`hist([0, 0.5, 1, 3.5, 4], bins=4).table.rows[::3]`:            `[{"value": 0.5, "count": 2}, {"value": 3.5, "count": 2}]`,
		`hist(tensor([[-1, 1], [1, 1]])).table["count"]`:               "[1, 0, 3]",
		`hist(range(-128, 128)).table["count"] == [4] * 64`:            "True",
		`hist([2.5, 2.5]).table.rows`:                                  `[{"value": 2.5, "count": 2}]`,
		`sum(hist(fresh.weights["fc1.weight"]).table["count"]) // 120`: "400",
	})
	b.draws(`hist([0.5, 30, 90.5], bins=1)`, "10", "90") // Its one bar reaches over all the values.
	b.draws(`hist([1, 2, 9, math.nan, -math.inf], range=[0, 2])`, "Histogram of 3 values", "Range: 0 to 2")
	if notes := b.shown(protocol.KindNote); !strings.Contains(notes, "2 of the 5 values are NaN or infinite") || !strings.Contains(notes, "1 of the 3 values are outside") {
		t.Errorf("the notes are %q", notes)
	}
	b.refuses(map[string]string{`hist([math.nan])`: "nothing to draw", `hist([1], range=[2, 1])`: "in that order", `hist([1], bins=0)`: "bins must be", `hist(["a"])`: "list of numbers"})
}

func TestAPlotExportsWithEveryPointAndItsSpike(t *testing.T) {
	b := newBook(t)
	b.run(`p = plot({"step": range(100000), "=loss": [10 if i == 50001 else 1 for i in range(100000)]})
for extension in ["csv", "arrow", "svg", "png"]:
    export(p, "p." + extension)`)
	if lines := strings.Split(string(b.read("p.csv")), "\n"); len(lines) != 100_002 || lines[0] != "step,'=loss" || lines[50_002] != "50001,10" {
		t.Errorf("the CSV file has %d lines, from %s", len(lines), lines[0])
	}
	if words := b.wordsIn(b.read("p.svg")); !slices.Contains(words, "=loss") || !slices.Contains(words, "10") || !bytes.HasPrefix(b.read("p.arrow"), []byte("ARROW1")) {
		t.Errorf("the SVG file says %q", words)
	}
	picture, err := png.Decode(bytes.NewReader(b.read("p.png")))
	b.must(err)
	tallest, size := 0, picture.Bounds().Size()
	for x := size.X * 48 / 100; x < size.X*55/100; x++ {
		blue := 0
		for y := range size.Y {
			if r, _, b, _ := picture.At(x, y).RGBA(); r < b/2 {
				blue++
			}
		}
		tallest = max(tallest, blue)
	}
	if tallest < size.Y/2 {
		t.Errorf("the spike is %d pixels of %d", tallest, size.Y)
	}
	b.refuses(map[string]string{`export(p.table, "t.png")`: "export plot(table", `export(p, "p.jpg")`: "writes a plot as .arrow, .csv, .png or .svg"})
}

func TestAnalysesAndSearchesMarkWhatMatters(t *testing.T) {
	b := newSmallBook(t)
	b.run(`found = analyze(base, clothes, weight_bits=2, ratios=[0.5])
export(found, "found.svg")
print(sorted(found, key=lambda row: row["logit_snr"])[0]["layer"])`)
	if words := b.wordsIn(b.read("found.svg")); !slices.Contains(words, "most sensitive: "+b.shown(protocol.KindText)) {
		t.Errorf("the picture says %q", words)
	}
	b.draws(`compare({"a": base, "b": prune(base, ratio=0.5)}, data=clothes)`, "a", "b", "The line is the Pareto frontier.")

	const call = `best = compress(base, clothes, max_drop=30, minutes=0.02)`
	b.run(call + "\n" + `print([c["number"] for c in best.candidates if c["budget"] == "best"][0])`)
	chosen, live := "chosen: "+b.shown(protocol.KindText), b.drawn()
	if b.draws(call, chosen); !slices.Equal(b.drawn(), live) {
		t.Errorf("the search drew %q, and its stored result draws %q", live, b.drawn())
	}
	b.draws("best.candidates", chosen)
}

func TestSkippedUpdatesAreNoted(t *testing.T) {
	b := newBook(t)
	const call = `train(fresh, data, batch=4, precision="fp16", loss_scale=optim.dynamic_scale(%s)).params`
	for _, scale := range []string{"1 << 21", "1 << 21", "1"} {
		b.run(strings.Replace(call, "%s", scale, 1))
		if notes := b.shown(protocol.KindNote); strings.Contains(notes, "updates skipped because they overflowed") != (scale != "1") {
			t.Errorf("with a scale of %s, the notes are %q", scale, notes)
		}
	}
}
