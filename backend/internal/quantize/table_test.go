package quantize

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/onnx"
)

func (f fixture) table(q *model.Model) Table {
	f.Helper()
	file, err := WriteTable(q)
	if err != nil {
		f.Fatal(err)
	}
	table, err := ReadTable(file)
	if err != nil {
		f.Fatal(err)
	}
	return table
}

func TestTablesAreReadAsPeopleSaveThem(t *testing.T) {
	const plain = "TRT-7000-EntropyCalibration2\ndata: 3c010a14\n(Unnamed Layer* 3) [Shuffle]:0: 3F800000\ndead: 0\n"
	wide := "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00"
	for _, file := range []string{plain, "\ufeff" + strings.ReplaceAll(plain, "\n", " \r\n\r\n"), strings.ReplaceAll(plain[:len(plain)-1], "\n", "\r"), wide} {
		table, err := ReadTable([]byte(file))
		if err != nil || len(table) != 3 || math.Abs(table["data"]-1.000244) > 1e-6 || table["(Unnamed Layer* 3) [Shuffle]:0"] != 127 {
			t.Errorf("%q gives %v, %v", file, table, err)
		}
	}
}

func TestBadTablesNameTheirFault(t *testing.T) {
	const header = tableHeader + "\n"
	for file, want := range map[string]string{
		"":                                    "is empty",
		header:                                "is empty",
		"input: 3c010a14":                     "no TensorRT calibration table",
		header + "input: 3c01":                "line 2 must be",
		header + "\ninput 3c010a14":           "line 3 must be",
		header + "input: 0.007874":            "line 2 must be",
		header + "input: 7f800000":            "the scale +Inf",
		header + "input: bc010a14":            "no grid can have",
		header + "a: 3c010a14\na: 3c010a15\n": "a second, different range",
	} {
		if _, err := ReadTable([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
	if _, err := WriteTable(capped()); err == nil || !strings.Contains(err.Error(), "what quantize or freeze returns") {
		t.Errorf("got %v", err)
	}
}

func TestAWrittenTableGivesItsRangesBack(t *testing.T) {
	for _, m := range []*model.Model{modeltest.Tangle(), modeltest.Menagerie(), capped()} {
		f := setUp(t, m)
		first, _ := f.quantize(Options{Method: "entropy"})
		want := f.table(first)
		second, notes := f.quantize(Options{Method: Auto, Table: want})
		if text := strings.Join(notes, ";"); strings.Contains(text, "ranges") || strings.Contains(text, "chose") || f.distance(second) > 0.06 {
			t.Errorf("the notes are %q, and the logits are off by %g", notes, f.distance(second))
		}
		// Zero must be on a grid, which can move an end by half a step.
		if got := f.table(second); !maps.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= b/250 }) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestATableIsMatchedByName(t *testing.T) {
	f := setUp(t, modeltest.New(modeltest.Input(3, 4, 4),
		modeltest.Conv("conv", model.InputName, 4, 1, model.Square(3, 1, 1)), modeltest.Layer(model.BatchNorm, "norm", "conv"),
		modeltest.Layer(model.ReLU, "relu", "norm"), modeltest.Layer(model.Flatten, "flatten", "relu"), modeltest.Dense("head", "flatten", 3)))
	table := Table{"input": 2.55, "conv": 25.5, "norm": 5.1, "relu": 2.55}
	for _, name := range []string{"relu", "norm", "conv"} {
		q, notes := f.quantize(Options{Method: "minmax", Table: table})
		if want := (model.Grid{Scale: float32(table[name] / 255), Zero: -128}); *q.Layer("conv").Grid != want || q.Input.Grid.Scale != 0.02 || notes != nil {
			t.Errorf("by %s, the grids are %v and %v, and the notes %q", name, q.Input.Grid, q.Layer("conv").Grid, notes)
		}
		delete(table, name)
	}
	table["other"] = 1
	want := []string{"calibrated relu on the images, because ranges has no entry for them", "ranges also has other, which the model lacks"}
	if _, notes := f.quantize(Options{Method: "minmax", Table: table}); !slices.Equal(notes, want) {
		t.Errorf("the notes are %q", notes)
	}
	if err := (Options{Method: Auto, Table: table}).Check(modeltest.Tangle()); err == nil || !strings.Contains(err.Error(), "table of another model") {
		t.Errorf("got %v", err)
	}
}

func TestATableNamesTheTensorsOfTheFloatFile(t *testing.T) {
	for _, m := range []*model.Model{modeltest.Tangle(), modeltest.Menagerie()} {
		f := setUp(t, m)
		file, err := onnx.Export(m)
		if err != nil {
			t.Fatal(err)
		}
		q, _ := f.quantize(Options{Method: "minmax"})
		if table := f.table(q); table.has("widen") && q.Layer("widen").ReLU || m.Layer("relu3") != nil && !table.has("relu3") {
			t.Errorf("the range after a ReLU must have the ReLU's name: %v", table)
		}
		for name := range f.table(q) {
			// A node's outputs are field 2 of its message.
			if output := protowire.AppendString([]byte{2<<3 | 2}, name); name != "input" && !bytes.Contains(file, output) {
				t.Errorf("no node gives %s", name)
			}
		}
	}
}
