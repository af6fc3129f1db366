package cells

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/protocol"
)

// newRunBook returns a book that also has net, a small model with a batch norm and dropout which takes any size; go,
// which trains it; and same, which compares weights.
func newRunBook(t *testing.T) *book {
	b := newBook(t)
	b.run(`
def arch(x):
    x = nn.relu(nn.batch_norm(nn.conv(x, 8, 3, stride=4)))
    return nn.dense(nn.dropout(nn.flatten(nn.global_pool(x)), 0.25), 10)
net = build_model(arch, data)
def go(model=net, **options):
    return train(model, data, **(dict(batch=16, epochs=6, augment=[transforms.resized_crop(), transforms.flip()]) | options))
def same(a, b):
    return all([t.tolist() == b.weights[name].tolist() for name, t in a.weights.items()])
`)
	return b
}

func TestStoppingAndResumingIsAnUnbrokenRun(t *testing.T) {
	b := newRunBook(t)
	for _, options := range []string{"", "optimizer=optim.adam(), accumulate=2, balanced=True", `precision="fp16"`} {
		b.run(strings.ReplaceAll("whole = go(epochs=20, keep=3, checkpoint_every=8, $)\nfirst = go(epochs=20, stop_after=7, $)\n"+
			"rest = go(first, epochs=20, resume=True, $)\nagain = go(whole.checkpoints[0], epochs=20, resume=True, $)", "$", options))
		if notes := b.shown(protocol.KindNote); strings.Contains(notes, "checkpoint's") {
			t.Errorf("the notes are %q", notes)
		}
		b.gives(map[string]string{
			"same(whole, rest), same(whole, again), same(whole, first)":                "True True False",
			"[len(m.history) for m in whole.checkpoints + [first]]":                    "[8, 16, 20, 7]",
			`first.curve["lr"] + rest.curve["lr"] == whole.curve["lr"]`:                "True",
			`first.curve["loss"] + rest.curve["loss"] == whole.curve["loss"]`:          "True",
			`rest.history["topk"] == whole.history["topk"], rest.curve["epoch"][2]`:    "True 8.0",
			"same(whole.best, rest.best), same(whole, whole.checkpoints[-1])":          "True True",
			`evaluate(whole.best, data).top1 == max(whole.history["val_top1"])`:        "True",
			`whole.best_metrics["loss"] == min(whole.history["loss"]), net.best`:       "True None",
			`whole.history[-1]["val_topk"] == evaluate(whole, data).topk`:              "True",
			`whole.best_metrics["images_per_s"] == max(whole.history["images_per_s"])`: "True",
		})
	}
	b.run(`go(first, epochs=30, resume=True, precision="fp16", stop_after=8)`)
	if notes := b.shown(protocol.KindNote); !strings.Contains(notes, "had 20 epochs, and this one has 30") || !strings.Contains(notes, "the learning rate goes from") {
		t.Errorf("the notes are %q", notes)
	}
	b.refuses(map[string]string{
		"go(net, resume=True)":              "no optimizer state",
		"go(whole, epochs=20, resume=True)": "has done 20 epochs",
		"go(stop_after=7)":                  "stop_after must be at most epochs",
		"go(first, epochs=8, resume=True, optimizer=optim.rmsprop())": "does not fit this model and optimizer",
		"train(fresh, data, train_size=20)":                           "train_size cannot be 20 by 20",
	})
}

func TestAnInterruptLosesNothingThatWasKept(t *testing.T) {
	b := newRunBook(t)
	const source = "m = go(epochs=400, keep=400, checkpoint_every=3, val_every=2, batch=40, stop_after=60)"
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err := b.session.Run(ctx, Cell{Source: source, Scope: b.scope, Report: func(e protocol.Event) {
		if e.Progress != nil && strings.Contains(e.Progress.Label, "epoch 50/") {
			stop()
		}
	}})
	if !errors.Is(ctx.Err(), context.Canceled) || err == nil {
		t.Fatalf("got %v", err)
	}
	if b.run(source); !strings.Contains(b.shown(protocol.KindNote), "resuming from a checkpoint, after step 50 of 60") {
		t.Errorf("the notes are %q", b.shown(protocol.KindNote))
	}
	b.gives(map[string]string{
		`same(m.checkpoints[1], go(epochs=400, batch=40, stop_after=6)), len(m.checkpoints)`: "True 20",
		`same(m.best, go(epochs=400, val_every=2, batch=40, stop_after=60).best)`:            "True",
	})
}

func TestValidationCanBeRarerAndLarger(t *testing.T) {
	b := newRunBook(t)
	b.run("rare = go(epochs=7, val_every=2, val_from=3, top_k=3)\nsmall = go(train_size=(16, 20), augment=[])")
	b.gives(map[string]string{
		`[row["epoch"] for row in rare.history if row["val_top1"] != None], same(rare, go(epochs=7))`: "[4, 6, 7] True",
		`rare.history[-1]["val_topk"] == evaluate(rare, data, top_k=3).topk`:                          "True",
		`small.shape, small.history[-1]["val_loss"] == evaluate(small, data).loss`:                    "(1, 28, 28) True",
		`same(small, go(augment=[])), same(go(train_size=28), go())`:                                  "False True",
	})
}

func TestCropsReachAllOfAPhotograph(t *testing.T) {
	// The two classes differ only at the far left, which the central crop of so wide a picture never shows.
	b := newRunBook(t)
	for i := range 24 {
		picture := image.NewRGBA(image.Rect(0, 0, 64+i, 16))
		for at := range 16 * 16 {
			picture.Set(at%16, at/16, color.RGBA{R: uint8(i % 2 * 255), B: uint8(255 - i%2*255), A: 255})
		}
		var file bytes.Buffer
		folder := filepath.Join(b.folder, "photos", strconv.Itoa(i%2))
		b.must(errors.Join(png.Encode(&file, picture), os.MkdirAll(folder, 0o777), os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".png")), file.Bytes(), 0o666)))
	}
	b.run(`photos = load_data("photos", size=8)
def top1(*augment):
    m = build_model(lambda x: nn.dense(nn.flatten(nn.global_pool(x)), 2), photos)
    return train(m, photos, epochs=20, optimizer=optim.adam(0.2), augment=augment).history[-1]["top1"]`)
	b.gives(map[string]string{"top1() < 80, top1(transforms.resized_crop((0.95, 1), (4, 6)))": "True 100.0"})
}

func TestDropoutFollowsTheSeedAndTheEpochsSoFar(t *testing.T) {
	b := newRunBook(t)
	// At a rate of zero, and with every image in one batch, only dropout can move the loss by more than rounding.
	b.run(`
def still(model, seed):
    return train(model, data, batch=40, seed=seed, schedule=lambda step, total: 0)
first = still(net, 0)
losses = [m.history[-1]["loss"] for m in (first, still(net, 1), still(first, 0))]`)
	b.gives(map[string]string{"len({round(x, 4): 0 for x in losses})": "3"})
}

func TestBothFormsOfSmoothing(t *testing.T) {
	b := newBook(t)
	b.run(`m = train(fresh, data, epochs=15, batch=10, optimizer=optim.sgd(lr=0.02))
m = m.with_weights({"fc3.weight": m.weights["fc3.weight"] * 5})
one = data.sample(train=10, val=10)
def loss(**options):
    return train(m, one, **options).history[-1]["loss"]
print(json.encode([loss(), loss(smoothing=0.5), loss(smoothing=0.2, smoothing_over="others"), loss(smoothing=0.9)]))`)
	var losses []float64
	b.must(json.Unmarshal([]byte(b.shown(protocol.KindText)), &losses))
	// The loss is linear in the target. Smoothing 0.5 over all ten gives the true class 0.55 and each other 0.05, which
	// tells the mean loss of the other classes.
	own := losses[0]
	others := (losses[1] - 0.55*own) / 0.45
	if math.Abs(losses[2]-(0.8*own+0.2*others)) > 1e-4 || math.Abs(losses[3]-(0.19*own+0.81*others)) > 1e-4 || others < own+0.5 {
		t.Errorf("the losses are %v", losses)
	}
}

func TestProgramShowsFusion(t *testing.T) {
	b := newRunBook(t)
	b.run(`infer, step = program(net), program(net, mode="train", batch=4)`)
	b.gives(map[string]string{
		`[(r["op"], r["fused"], r["writes"]) for r in infer][1]`:             `("Conv", "bias, relu", "t2 f32 [1 7 7 8]")`,
		`infer[1]["live_bytes"], infer[1]["layer"] == net.layers[0]["name"]`: fmt.Sprint(4*(28*28+7*7*8), " True"),
		`[r["fused"] for r in step if "Normalize" in r["op"]]`:               `["relu", "relu gradient", ""]`,
		`"IntConv" in program(quantize(net, data, method="minmax"))["op"]`:   "True",
	})
}

func TestReportWritesTheThreeFormats(t *testing.T) {
	b := newRunBook(t)
	b.run("m = go(epochs=3, val_every=2)\nq = quantize(m, data, method='minmax')\nreport('out', m, q, top_k=6)\n" +
		"print(json.encode([evaluate(m, data, top_k=6).topk, evaluate(q, data).top1, m.history[1]['val_top1'], m.history[2]['loss'], m.best_metrics['topk']]))")
	var want []float64
	b.must(json.Unmarshal([]byte(b.shown(protocol.KindText)), &want))
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(b.folder, "out", name))
		b.must(err)
		return string(content)
	}

	var before, after map[string]string
	b.must(errors.Join(json.Unmarshal([]byte(read("before/results_eval.json")), &before), json.Unmarshal([]byte(read("results_eval.json")), &after)))
	if speed, _ := strconv.ParseFloat(after["reasoningTime"], 64); before["top_k_accuracy"] != fmt.Sprintf("%.2f", want[0]/100) || speed <= 0 || len(after) != 5 ||
		after["accuracy"] != fmt.Sprintf("%.2f", want[1]/100) || after["top_k"] != "6" || after["modelSize"] != "0" || read("after/results_eval.json") != read("results_eval.json") {
		t.Errorf("got %v and %v", before, after)
	}

	rows, err := csv.NewReader(strings.NewReader(read("summary.csv"))).ReadAll()
	b.must(err)
	values := map[string]string{}
	for _, row := range rows {
		values[strings.Join(row[:3], " ")] = row[4]
	}
	if strings.Join(rows[0], ",") != "epoch,iter,legend,note,value,rank" || rows[1][2] != "cfg" || len(rows) != 2+3*4+2*3 ||
		values["1 1 validation_top_1"] != fmt.Sprint(want[2]/100) || values["2 2 train_loss"] != fmt.Sprint(want[3]) || values["0 2 train_top_5"] == "" {
		t.Errorf("got %q", rows)
	}

	var steps []string
	var last []map[string]any
	for line := range strings.Lines(read("train.json")) {
		var entry struct {
			Timestamp, Datetime, Elapsedtime, Type string
			Step                                   any
			Data                                   map[string]any
		}
		text, marked := strings.CutPrefix(line, "DLLL ")
		if b.must(json.Unmarshal([]byte(text), &entry)); !marked || entry.Type != "LOG" || slices.Contains([]string{entry.Timestamp, entry.Datetime, entry.Elapsedtime}, "") {
			t.Errorf("a line is %s", line)
		}
		steps, last = append(steps, fmt.Sprint(entry.Step)), append(last, entry.Data)
	}
	if diff := cmp.Diff("PARAMETER [0 3] [0] [1 3] [1] [1 2] [1] [2 3] [2] [2 2] [2] [] []", strings.Join(steps, " ")); diff != "" || last[len(last)-2]["train.top5"] != want[4]/100 {
		t.Errorf("%s; the best are %v", diff, last[len(last)-2:])
	}

	b.must(os.WriteFile(filepath.Join(b.folder, "out", "summary.csv"), []byte("mine"), 0o666))
	b.refuses(map[string]string{"report('out', m)": "overwrite=True", "report('new', q)": "data is needed", "report('../out', m)": "outside the workspace"})
}

func TestEveryStepOfALongRunIsExported(t *testing.T) {
	b := newBook(t)
	b.run(`
tiny = synthetic_data((1, 1, 1), 2, 50000)
m = train(build_model(lambda x: nn.dense(nn.flatten(x), 2), tiny), tiny, epochs=2, batch=1, optimizer=optim.sgd(lr=1e-3),
          schedule=lambda step, total: 100 if step == 77777 else 1)
export(m.curve, "curve.csv")`)
	content, err := os.ReadFile(filepath.Join(b.folder, "curve.csv"))
	b.must(err)
	if lines := strings.Split(string(content), "\n"); len(lines) != 100_002 || !strings.Contains(lines[77778], ",0.1000") || b.curve().Rows() != 100_000 {
		t.Errorf("%d lines were exported", len(lines))
	}
}
