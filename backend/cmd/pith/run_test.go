package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pith/backend/internal/safetensors"
	"pith/backend/internal/store"
	"pith/backend/protocol"
)

// The cells of a training that takes a moment.
const (
	smallData  = `data = load_data("fashion-mini").sample(train=200, val=50)`
	smallTrain = `m = train(build_model("lenet", data), data, epochs=2, batch=32)`
	trains     = "train: epoch "
	// The test binary has no pith-cuda beside it, so it says this when it opens a device.
	opensDevice = "Running on the CPU"
)

func (d desk) manifest(name string) *store.Manifest {
	d.Helper()
	results, err := store.Open(d.folder)
	d.must(err)
	manifest, err := results.Manifest(d.path(name))
	d.must(err)
	return manifest
}

func TestAFailedRunKeepsTheOutputsThatItDidNotReach(t *testing.T) {
	d := newDesk(t)
	d.notebook("x = 1", "print(x)")
	d.pith(0, "run", "n")
	d.notebook("x = = 1", "print(x)")
	d.pith(statusFailed, "run", "n")
	if cells := d.manifest("n.pith.md").Cells; len(cells) != 2 || !cells[0].Failed || !cells[1].Outdated || cells[1].Outputs[0].Text != "1\n" {
		t.Errorf("the records are %+v", cells)
	}
}

func TestTheStatusIsTheCellsEvenIfOutputsCannotBeRecorded(t *testing.T) {
	d := newDesk(t)
	d.notebook("print(1)")
	d.write(".pith/manifests", "a file in place of the folder")
	d.pith(0, "run", "n").prints("1").says("could not be recorded")
}

func TestEveryWayToANotebookLeadsToItsOutputs(t *testing.T) {
	d, elsewhere := newDesk(t), newDesk(t)
	d.write("labs/é 1/n.pith.md", "```starlark\nprint(param('on', False))\n```\n")
	d.must(os.Mkdir(d.path(".pith"), 0o777))
	d.must(os.Symlink("labs/é 1/n.pith.md", d.path("today.pith.md")))
	d.must(os.Symlink(d.path("labs"), elsewhere.path("link")))
	d.pith(0, "run", "today", "--set", "on=1")
	if on := d.manifest("labs/é 1/n.pith.md").Params["on"]; on != "true" {
		t.Errorf("after a run through a link to the file, on is %q", on)
	}
	elsewhere.pith(0, "run", "link/é 1/n", "--set", "on=F")
	if on := d.manifest("labs/é 1/n.pith.md").Params["on"]; on != "false" {
		t.Errorf("after a run through a link to a folder, on is %q", on)
	}
}

func TestTourRunsAndThenTrainsNothing(t *testing.T) {
	d := newDesk(t)
	first := d.pith(0, "run", "tour").says("the built-in one runs", "wrote lenet-int8.onnx").prints("latency_ms", "PASS: ")
	if lines := strings.Count(first.stderr, trains); lines != 15 {
		t.Errorf("15 epochs gave %d lines", lines)
	}
	exported := d.read("lenet-int8.onnx")
	d.must(os.Remove(d.path("lenet-int8.onnx")))
	d.pith(0, "run", "tour.pith.md").neverSays(trains).says("train: a stored result", "the learning rate is 0.05", "chose method")
	if d.read("lenet-int8.onnx") != exported {
		t.Error("the stored model exports to another file")
	}

	manifest := d.manifest("tour.pith.md")
	training := manifest.Cells[1]
	curve := training.Outputs[len(training.Outputs)-1]
	if curve.Kind != protocol.KindChart || curve.Table.Rows() != 15*24 || len(training.Results) != 1 {
		t.Fatalf("the training cell's record is %+v", training)
	}
	if top1 := curve.Table.Column("val_top1").Numbers[15*24-1]; top1 < 80 {
		t.Errorf("the tour promises 80%%, and reaches %g", top1)
	}
}

func TestStoredResults(t *testing.T) {
	d := newDesk(t)
	d.notebook(smallData, smallTrain, "q = quantize(m, data)\nprint(evaluate(q, data).loss, predict(m, data).logits)")
	want := d.pith(0, "run", "n").says(trains).neverSays("stored").stdout
	d.pith(0, "run", "n").neverSays(opensDevice).prints(want)
	d.pith(0, "run", "n", "--fresh", "--threads", "1").says(trains, opensDevice).neverSays("stored").prints(want)

	models, _ := filepath.Glob(d.path(".pith/results/*/*-model.safetensors"))
	for _, file := range models {
		d.must(os.Truncate(file, 1000))
	}
	d.pith(0, "run", "n").says("train: the stored result is damaged", "quantize: the stored result is damaged", trains).prints(want)
	d.pith(0, "run", "n").neverSays(trains, "damaged")
}

func TestInterruptedTrainingEndsWhereAnUnbrokenOneDoes(t *testing.T) {
	d := newDesk(t)
	d.notebook(`data = load_data("fashion-mini").sample(train=1000, val=50)`,
		`m = train(build_model("lenet", data), data, epochs=20, augment=[transforms.flip(), transforms.pad_crop(2)])`,
		`export(m, "m.onnx")`+"\n"+`print(m.history["loss"])`)
	slowly := []string{"run", "n", "--threads", "1"}
	d.signalled(statusInterrupted, trains+"2/", syscall.SIGINT, slowly...).says("saved a checkpoint", "interrupted")
	d.signalled(statusInterrupted, trains, syscall.SIGTERM, slowly...).says("resuming from a checkpoint")
	d.signalled(-1, trains, syscall.SIGKILL, slowly...) // The worker outlives its parent only to save a checkpoint.
	resumed := d.pith(0, "run", "n").says("resuming from a checkpoint").neverSays(trains + "1/")
	weights := d.read("m.onnx")
	d.pith(0, "run", "n", "--fresh").neverSays("resuming").prints(resumed.stdout)
	if d.read("m.onnx") != weights {
		t.Error("the weights differ")
	}
}

func TestTwoRunsAtOnceTrainOnce(t *testing.T) {
	d := newDesk(t)
	d.notebook(smallData, smallTrain)
	var outputs [2]strings.Builder
	first, second := d.command("run", "n"), d.command("run", "n")
	first.Stderr, second.Stderr = &outputs[0], &outputs[1]
	d.must(first.Start())
	d.must(second.Run())
	d.must(first.Wait())
	if both := outputs[0].String() + outputs[1].String(); strings.Count(both, trains+"2/2") != 1 {
		t.Error(both)
	}
}

func TestFailuresNameTheirLineAndCause(t *testing.T) {
	d := newDesk(t)
	d.write("cut/train-images-idx3-ubyte", "\x00\x00\x08\x03\x00\x00\x00\x02\x00\x00\x00\x04\x00\x00\x00\x04half")
	d.write("cut/train-labels-idx1-ubyte", "\x00\x00\x08\x01\x00\x00\x00\x02\x00\x01")
	for source, want := range map[string][]string{
		"x = = 2":                     {"syntax error"},
		`build_model("lenett", data)`: {"build_model: arch must be", "did you mean lenet?"},
		`load_data("absent/images")`:  {"load_data: ", "absent/images"},
		`load_data("cut")`:            {"load_data: ", "train-images-idx3-ubyte"},
		`train(build_model("lenet", data), data, batch=8, optimizer=optim.sgd(lr=1e9))`: {"train: ", "NaN"},
	} {
		d.notebook(smallData+"; print('before')", "pass\n"+source, "print('after')")
		if e := d.pith(statusFailed, "run", "n.pith.md").says("\nn.pith.md:6: " + want[0]).says(want[1:]...); e.stdout != "before\n" {
			t.Errorf("%s printed %q", source, e.stdout)
		}
	}
}

func TestFailedCheckFailsTheRunAtItsEnd(t *testing.T) {
	d := newDesk(t)
	d.notebook("check(True, 'holds')\ncheck(1 > 2, 'does not hold')", "table([{'name': 'a', 'n': 1200}, {'name': 'long\\tone', 'x': 0.5}])")
	d.pith(statusFailed, "run", "n").says("n.pith.md:3: check failed: does not hold").prints(`PASS: holds
FAIL: does not hold
name           n    x
a          1,200
long\tone         0.5
`)
}

func TestLongOutputReachesTheTerminalWholeButNotThePage(t *testing.T) {
	d := newDesk(t)
	d.notebook("for i in range(100000):\n    print('x' * 49)")
	if e := d.pith(0, "run", "n"); len(e.stdout) != 5_000_000 {
		t.Errorf("%d bytes were printed", len(e.stdout))
	}
	manifest := d.manifest("n.pith.md")
	if text := manifest.Cells[0].Outputs[0].Text; len(text) > 3_000_000 || !strings.HasSuffix(text, "terminal)\n") {
		t.Errorf("%d bytes were recorded", len(text))
	}
}

func TestSetParsesAsTheDefaultsType(t *testing.T) {
	d := newDesk(t)
	d.notebook(`print([param("n", 1), param("x", 0.5), param("on", False), param("s", "a"), param("kept", 7)])`)
	d.pith(0, "run", "n", "--set", "n=-3", "--set", "x=2", "--set", "on=true", "--set", "s=1,b=2").prints(`[-3, 2.0, True, "1,b=2", 7]`)

	d.notebook(`print(param("l" + "r", 0.5))`) // Only running shows this name.
	d.pith(0, "run", "n", "--set", "lr=1e-3").prints("0.001")
	d.pith(statusWrongCall, "run", "n", "--set", "lr=fast").says("n.pith.md:2: param: lr must be a number")
	d.pith(statusWrongCall, "run", "n", "--set", "rate=1").says("no parameter rate")
}

func TestExportReplacesAUsersFileOnlyWhenTold(t *testing.T) {
	d := newDesk(t)
	d.notebook(`export(table([{"n": param("n", 1)}]), "t.csv", overwrite=param("overwrite", False))`)
	d.write("t.csv", "mine")
	d.pith(statusFailed, "run", "n").says("overwrite=True")
	if d.read("t.csv") != "mine" {
		t.Fatal("the file was replaced")
	}
	d.pith(0, "run", "n", "--set", "overwrite=true")
	d.pith(0, "run", "n", "--set", "n=2")
	if got := d.read("t.csv"); got != "n\n2\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestCellsStayInTheWorkspace(t *testing.T) {
	d, outside := newDesk(t), newDesk(t)
	outside.notebook(smallData, `export(build_model("lenet", data), "m.safetensors")`)
	outside.pith(0, "run", "n")
	d.must(os.Symlink(outside.folder, d.path("link")))
	beside := "../" + filepath.Base(outside.folder)
	for _, folder := range []string{outside.folder, beside, "link"} {
		d.notebook(`load_data("` + folder + `")`)
		d.pith(statusFailed, "run", "n").says("outside the workspace")
		d.notebook(`m = load_model("`+folder+`/m.safetensors")`, `export(m, "`+folder+`/m.onnx")`)
		d.pith(statusFailed, "run", "n").says("n.pith.md:2: load_model: ", "--data FOLDER")
		d.pith(statusFailed, "run", "n", "--data", outside.folder).says("n.pith.md:5: export: ", "outside the workspace")
	}
	if _, err := os.Stat(outside.path("m.onnx")); err == nil {
		t.Error("a file was written outside")
	}
	d.pith(0, "run", "n", "--workspace", "..")
}

func TestSavedModelsGiveTheSameLogitsInANewProcess(t *testing.T) {
	const logits = "print([predict(x, data).logits.tolist() for x in (m, q)], q.classes, q.mean)"
	saver, loader := newDesk(t), newDesk(t)
	saver.notebook(smallData, smallTrain, "q = quantize(m, data)\nexport(m, 'm.safetensors')\nexport(q, 'q.safetensors')", logits)
	want := saver.pith(0, "run", "n").stdout
	for _, name := range []string{"m.safetensors", "q.safetensors"} {
		loader.write(name, saver.read(name))
	}
	loader.notebook(smallData, "m, q = load_model('m.safetensors'), load_model('q.safetensors')", logits)
	if got := loader.pith(0, "run", "n").neverSays("stored").stdout; got != want || len(want) < 1000 {
		t.Errorf("got %.200s, want %.200s", got, want)
	}
}

// Every later version must open this store, and find its results for as long as their functions keep their revisions.
func TestFormat1StoreStillServes(t *testing.T) {
	d := newDesk(t)
	d.must(os.CopyFS(d.folder, os.DirFS("testdata/format1")))
	d.must(os.Rename(d.path("store"), d.path(".pith")))
	results, err := store.Open(d.folder)
	d.must(err)
	manifest, err := results.Manifest(d.path("study.pith.md"))
	d.must(err)
	if len(manifest.Cells) != 2 || manifest.Params["epochs"] != "2" {
		t.Fatalf("the manifest is %+v", manifest)
	}
	keys, points, integer := 0, 0, false
	for _, cell := range manifest.Cells {
		for _, key := range cell.Results {
			result, err := results.Result(key)
			d.must(err)
			if keys++; result.Request.Function == "quantize" {
				old, err := safetensors.DecodeModel(result.Files["model.safetensors"])
				d.must(err)
				d.must(old.Validate())
				integer = old.Quantized()
			}
		}
		for _, output := range cell.Outputs {
			points += output.Table.Rows()
		}
	}
	if keys != 3 || points != 4 || !integer {
		t.Errorf("the manifest has %d results and %d points, and an integer model: %v", keys, points, integer)
	}
	// quantize has a newer revision, so its result is made again.
	d.pith(0, "run", "study", "--set", "epochs=2").says("train: a stored result").neverSays(trains, "quantize: a stored result").prints(d.read("printed.txt"))
}
