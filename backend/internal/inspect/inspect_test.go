package inspect

import (
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/devices"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/onnx"
	"pith/backend/internal/prune"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/backend/internal/sparse"
	"pith/backend/internal/zoo"
	"pith/internal/graph"
	"pith/kernels/reference"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// made takes the results of a pass.
func made(t *testing.T) func(*model.Model, []string, error) *model.Model {
	return func(m *model.Model, _ []string, err error) *model.Model {
		t.Helper()
		must(t, err)
		return m
	}
}

func cpu(t *testing.T) runner.Runner {
	r, _, err := devices.Open("cpu", 1)
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func imagesFor(m *model.Model, count int) *data.Images {
	pixels, labels := modeltest.Images(m, count)
	return &data.Images{Shape: m.Input.Shape, Pixels: pixels, Labels: labels}
}

// family is a float model and what the passes make of it.
type family struct{ float, int8, int4, fake, frozen *model.Model }

func newFamily(t *testing.T, m *model.Model) family {
	r, images, f := cpu(t), imagesFor(m, 8), family{float: m}
	f.int8 = made(t)(quantize.Model(t.Context(), r, m, images, quantize.Options{Method: "minmax"}, nil))
	f.int4 = made(t)(quantize.Model(t.Context(), r, m, images, quantize.Options{Method: "minmax", Bits: 4}, nil))
	f.fake = made(t)(quantize.Fake(t.Context(), r, m, images, quantize.UsualFake(), nil))
	f.frozen = made(t)(quantize.FreezeWithNotes(f.fake))
	return f
}

func build(t *testing.T, arch string) *model.Model {
	return made(t)(zoo.BuildNoting(arch, zoo.Options{Input: modeltest.Input(3, 32, 32), Outputs: 10}))
}

func sum(layers []graph.Layer, of func(graph.Layer) float64) (total float64) {
	for _, l := range layers {
		if !math.IsNaN(of(l)) {
			total += of(l)
		}
	}
	return total
}

func TestBytesAreThoseOfTheTensors(t *testing.T) {
	bytes := func(m *model.Model) int { return int(sum(Layers(m), func(l graph.Layer) float64 { return l.Bytes })) }
	for _, m := range []*model.Model{modeltest.Tangle(), modeltest.Menagerie(), newFamily(t, modeltest.Tangle()).int8} {
		want := 0
		for _, tensor := range m.Weights {
			want += len(tensor.Bytes())
		}
		if bytes(m) != want {
			t.Errorf("the layers have %d bytes, and the tensors %d", bytes(m), want)
		}
	}
	// A file adds its graph, and a few more numbers for each filter.
	f := newFamily(t, build(t, "lenet"))
	masked := made(t)(sparse.Sparsify(t.Context(), f.float, sparse.Options{Method: sparse.Methods[0], Pattern: sparse.Pattern{TwoOfFour: true}}))
	for i, m := range []*model.Model{f.float, f.int8, f.int4, masked, made(t)(sparse.Cluster(t.Context(), f.float, 3, nil))} {
		file, err := onnx.Export(m)
		if must(t, err); len(file) < bytes(m) || len(file) > bytes(m)+8000 {
			t.Errorf("model %d has %d bytes, and its file %d", i, bytes(m), len(file))
		}
	}
}

func TestLayersInWords(t *testing.T) {
	var got []string
	for _, l := range Layers(modeltest.Tangle()) {
		got = append(got, fmt.Sprintf("%s%v %s (%s) %s, %g MACs, %g", l.Name, l.Inputs, l.Op, l.Settings, l.Output, l.MACs, l.Activation))
	}
	for _, want := range []string{
		"input[] image (rgb, mean [0.45 0.45 0.45], std [0.3 0.3 0.3]) 3×8×14, NaN MACs, 1344",
		"stem[0] conv 3×2 /1,2 (padding 0,1,2,0) 6×8×7, 6048 MACs, 1344",
		"depthwise[3] depthwise 3×3 (padding 1, 6 groups) 6×8×7, 3024 MACs, 1344",
		"twice[5 5] add () 6×8×7, 0 MACs, 1344",
		"head[22] dense () 5, 35 MACs, 20",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("there is no %q in\n%s", want, strings.Join(got, "\n"))
		}
	}
}

func TestTimesAddUp(t *testing.T) {
	m := modeltest.Tangle()
	for _, train := range []bool{false, true} {
		p, err := runner.Do(t.Context(), cpu(t), runner.Profile{Model: m, Batch: 2, Train: train}, nil)
		must(t, err)
		for i := range p.Ops {
			p.Ops[i].Milliseconds = 1
		}
		layers := Timed(Layers(m), p.Ops)
		last := layers[len(layers)-1].Name
		if total := sum(layers, func(l graph.Layer) float64 { return l.Milliseconds }); int(total) != len(p.Ops) || layers[0].Milliseconds != 1 || (last == "(update)") != train {
			t.Errorf("%d ops add up to %g, and end in %s", len(p.Ops), total, last)
		}
	}
}

// changes lists the kinds of the layers that have each change.
func changes(d *Difference) map[graph.Change]string {
	kinds, words := map[graph.Change][]string{}, map[graph.Change]string{}
	for _, l := range d.Layers {
		kinds[l.Change] = append(kinds[l.Change], l.Kind)
		words[l.Change] = strings.Join(slices.Compact(slices.Sorted(slices.Values(kinds[l.Change]))), " ")
	}
	return words
}

func edges(layers []graph.Layer) (joins int) {
	for _, l := range layers {
		joins += max(0, len(slices.Compact(slices.Clone(l.Inputs)))-1)
	}
	return joins
}

func TestDescendantsAreAligned(t *testing.T) {
	f := newFamily(t, build(t, "resnet20"))
	pruned := made(t)(prune.Model(t.Context(), f.float, prune.Options{Ratio: 0.5, Method: "conv_all"}))
	for name, c := range map[string]struct {
		before, after *model.Model
		added, folded string
		// The weights of every conv move by some percentage between these.
		least, most float64
	}{
		"itself":       {f.float, f.float, "", "", 0, 0},
		"folded":       {f.float, model.FoldBatchNorm(f.float), "", "batch_norm", 0, 1e-4},
		"int8":         {f.float, f.int8, "", "batch_norm relu", 0.2, 0.6}, // uniform weights in 127 steps move by 1/254
		"int4":         {f.float, f.int4, "", "batch_norm relu", 4, 9},
		"fake":         {f.float, f.fake, "quantizer", "", 0.2, 0.6},
		"frozen":       {f.fake, f.frozen, "", "batch_norm quantizer relu", 0, 1e-4},
		"the reversal": {f.int8, f.float, "batch_norm relu", "", 0.2, 0.6},
		"pruned":       {f.float, pruned, "", "", math.NaN(), math.NaN()},
	} {
		d := Diff(c.before, c.after)
		if got := changes(d); got[graph.Added] != c.added || got[graph.Folded] != c.folded || got[graph.Removed] != "" || d.Renamed > 0 {
			t.Errorf("%s: the changes are %v", name, got)
		}
		if edges(d.Layers) != 9 {
			t.Errorf("%s: %d ways join, but there are 9 shortcuts", name, edges(d.Layers))
		}
		for _, l := range d.Layers {
			if l.Kind == "conv" && (l.Moved < c.least || l.Moved > c.most || math.IsNaN(l.Moved) && name != "pruned" || (l.Change == graph.Same) != (name == "itself") && name != "pruned") {
				t.Errorf("%s: %s is %s, and moved by %g", name, l.Name, l.Change, l.Moved)
			}
		}
	}
}

func TestEveryLayerOfBothModelsIsListedOnce(t *testing.T) {
	tangle, renamed := newFamily(t, modeltest.Tangle()), modeltest.New(modeltest.Input(3, 8, 8),
		modeltest.Conv("a", model.InputName, 6, 1, model.Square(3, 1, 1)), modeltest.Layer(model.Flatten, "b", "a"), modeltest.Dense("c", "b", 5))
	models := []*model.Model{tangle.float, tangle.int8, tangle.fake, tangle.frozen, renamed, modeltest.Menagerie(), build(t, "lenet")}
	for _, before := range models {
		for _, after := range models {
			d, counts := Diff(before, after), [2]int{}
			for row, l := range d.Layers {
				if (len(l.Inputs) == 0) != (row == 0) || slices.ContainsFunc(l.Inputs, func(input int) bool { return input >= row }) {
					t.Fatalf("row %d reads %v", row, l.Inputs)
				}
				for i, f := range []graph.Figures{l.Before, l.Figures} {
					if f.Op != "" {
						counts[i]++
					}
				}
			}
			if counts != [2]int{len(before.Layers) + 1, len(after.Layers) + 1} {
				t.Errorf("the difference has %v layers", counts)
			}
		}
	}
	if d := Diff(renamed, build(t, "lenet")); d.Renamed != 3 || changes(d)[graph.Removed] != "" {
		t.Errorf("%d layers were matched, with the changes %v", d.Renamed, changes(d))
	}
	if d := Diff(tangle.float, tangle.int8); d.Layers[2].Before.Op != "batch norm" || d.Layers[2].Op != "depthwise 1×1" || !(d.Layers[2].Moved < 1) {
		t.Errorf("the batch norm that cannot be folded is %+v", d.Layers[2])
	}
}

// doubler returns a model of 1×4 images whose layer "conv" gives twice each pixel's byte, less 100, and then a ReLU.
func doubler() (*model.Model, *data.Images) {
	m := modeltest.New(model.Input{Shape: model.Shape{C: 1, H: 1, W: 4}, Resize: "crop", Color: "rgb", Mean: []float32{0}, Std: []float32{1.0 / 255}},
		modeltest.Conv("conv", model.InputName, 1, 1, model.Square(1, 1, 0)), modeltest.Layer(model.ReLU, "relu", "conv"),
		modeltest.Layer(model.Flatten, "flatten", "relu"), modeltest.Dense("head", "flatten", 2))
	m.Weights["conv.weight"].F32[0], m.Weights["conv.bias"].F32[0] = 2, -100
	return m, &data.Images{Shape: m.Input.Shape, Pixels: []uint8{0, 40, 60, 100, 140, 160, 210, 255}, Labels: []int32{0, 1}}
}

func TestClippingWorkedOutByHand(t *testing.T) {
	// The outputs are 0, 0, 20, 100, 180, 220, 320 and 410, of which a range that ends at 255 or 200 clips two or three.
	float, images := doubler()
	integer := made(t)(quantize.Model(t.Context(), cpu(t), float, images, quantize.Options{Method: "minmax"}, nil))
	*integer.Layer("conv").Grid = model.Grid{Scale: 1, Zero: -128}
	fake := made(t)(quantize.Fake(t.Context(), cpu(t), float, images, quantize.UsualFake(), nil))
	fake.Weights["relu.quant.range"].F32[model.RangeScale] = 200
	for m, want := range map[*model.Model]string{
		float: "0 to 0: [2 1 1 2] and 2 zeros of 8, 0 clipped", integer: "0 to 255: [2 1 1 2] and 2 zeros of 8, 2 clipped",
		fake: "-200 to 200: [0 2 2 2] and 2 zeros of 8, 3 clipped",
	} {
		job, names := CountOutputs(m, []string{"conv"}, images, 4)
		tallies, err := runner.Do(t.Context(), cpu(t), job, nil)
		must(t, err)
		y := tallies[names[0]]
		got := fmt.Sprintf("%g to %g: %v and %g zeros of %g, %g clipped", y.Range.Low, y.Range.High, y.Counts, y.Zeros, y.Total, y.Clipped)
		if got != want || math.Abs(y.Max-410) > 0.5 {
			t.Errorf("got %s, up to %g; want %s", got, y.Max, want)
		}
	}
}

func TestValuesMatchTheReferenceDevice(t *testing.T) {
	f := newFamily(t, modeltest.Tangle())
	fast, plain, images := cpu(t), runner.Local(reference.New()), imagesFor(f.float, 3)
	for _, m := range []*model.Model{f.float, f.int8, modeltest.Menagerie()} {
		if m.Input.Shape != images.Shape {
			images = imagesFor(m, 3)
		}
		var layers []string
		for _, l := range m.Layers {
			layers = append(layers, l.Name)
		}
		job, names := CountOutputs(m, layers, images, 16)
		tallies, err := runner.Do(t.Context(), fast, job, nil)
		must(t, err)
		for i, layer := range layers {
			value, r := Completed(m, layer)
			got, err := runner.Do(t.Context(), fast, runner.Tap{Model: m, Images: images, Value: value}, nil)
			must(t, err)
			want, err := runner.Do(t.Context(), plain, runner.Tap{Model: m, Images: images, Value: value}, nil)
			must(t, err)
			// A twin's values lie within half a step of the layer's own, unless those are clipped.
			y, top := tallies[names[i]], float64(slices.Max(want.F32))
			if modeltest.Distance(got.F32, want.F32, 0) > 1e-4 || int(y.Total) != len(want.F32) || y.Clipped == 0 && math.Abs(y.Max-top) > r.Step/2+1e-3 {
				t.Errorf("%s is %g from the reference, whose top is %g, and has the tally %+v", value, modeltest.Distance(got.F32, want.F32, 0), top, y)
			}
		}
	}
}

func TestWeightRangesSpanTheFilters(t *testing.T) {
	m := modeltest.New(modeltest.Input(1, 1, 2), modeltest.Conv("conv", model.InputName, 2, 1, model.Window{Size: [2]int{1, 2}, Stride: [2]int{1, 1}}),
		modeltest.Layer(model.Flatten, "flatten", "conv"), modeltest.Dense("head", "flatten", 2))
	copy(m.Weights["conv.weight"].F32, []float32{-4, 0, 0.5, 1})
	f := newFamily(t, m)
	for m, want := range map[*model.Model]string{f.float: "[1 0 2] 0 0 NaN 0", f.fake: "[1 2 0] -4 4 1 0", f.int8: "[1 2 0] -4 4 1 NaN"} {
		w := Weights(m, m.Layer("conv"), 3)
		if got := fmt.Sprintf("%v %.4g %.4g %.4g %g", w.Counts, w.Range.Low, w.Range.High, w.Narrowest, w.Clipped); got != want || w.Zeros != 1 {
			t.Errorf("got %s; want %s", got, want)
		}
	}
}

func decode(t *testing.T, file string) image.Image {
	t.Helper()
	picture, err := png.Decode(strings.NewReader(file))
	must(t, err)
	return picture
}

// sketch writes a letter for every so many pixels of a picture: its hue, or a space where it is clear.
func sketch(picture image.Image, xs []int, yStep int) (text string) {
	for y := 0; y < picture.Bounds().Dy(); y += yStep {
		for _, x := range xs {
			switch c := color.NRGBAModel.Convert(picture.At(x, y)).(color.NRGBA); {
			case c.A == 0:
				text += " "
			case c.A < 255 || min(c.R, c.G, c.B) > 220:
				text += "."
			case c.R > c.B:
				text += "o"
			case c.G > c.B:
				text += "g"
			default:
				text += "b"
			}
		}
		text += "|"
	}
	return text
}

func TestPicturesShowTheRightNumbers(t *testing.T) {
	check := func(what, got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%s is %q; want %q", what, got, want)
		}
	}
	filter := Filters(&model.Tensor{Shape: []int{1, 3, 1, 2}, F32: []float32{2, 0, -2, 0, 0, 2}})[0]
	check("the mosaic", sketch(decode(t, filter.Mosaic(Diverging())), []int{0, 1, 2, 3, 4}, 1), "o. b.|     |.o   |")
	check("the colours", fmt.Sprint(decode(t, filter.InColour(false)).At(0, 0), decode(t, filter.InColour(true)).At(1, 0)), "{255 0 128 255} {255 128 128 255}")

	dense := Filters(&model.Tensor{Shape: []int{2, 3}, F32: []float32{1, 0, -1, 0, -1, 1}})
	check("the matrix", sketch(decode(t, Matrix(dense, Diverging()).PNG), []int{0, 12, 24}, 12), "o.b|.bo|")

	// At the first place of the kernel, channels 0 and 3 are kept. At the second, 0 and 1.
	masked := Filters(&model.Tensor{Shape: []int{1, 4, 1, 2}, F32: []float32{1, -1, 0, 1, 0, 0, 1, 0}})
	check("the mask", sketch(decode(t, Zeros(masked, false).PNG), []int{0, 9, 18, 27, 36, 45, 54, 63, 72}, 9), "g..g gg..|")

	planes := Planes(&model.Tensor{Shape: []int{1, 2, 2, 2}, F32: []float32{1, 0, 0, 0, -1, 0, 1, 0}})
	check("the maps", sketch(decode(t, planes[0].Draw(Diverging())), []int{0, 1}, 1)+sketch(decode(t, planes[1].Draw(Diverging())), []int{0, 1}, 1), "o.|bo|..|..|")
	check("the units", sketch(decode(t, Units([]float32{-3, 0, 3}, Diverging()).PNG), []int{0, 24, 48}, 24), "b.o|")
	check("a large map", fmt.Sprint(decode(t, Plane{600, 3, make([]float32, 1800)}.Draw(Sequential())).Bounds()), "(0,0)-(1,200)")
}

func TestTheSequentialScaleGrowsLighter(t *testing.T) {
	last := uint16(0)
	for shade := 1; shade <= shades; shade += 4 {
		grey := color.Gray16Model.Convert(Sequential().palette[shade]).(color.Gray16).Y
		if grey <= last {
			t.Fatalf("shade %d is no lighter than the one before", shade)
		}
		last = grey
	}
}

func BenchmarkShowResNet50(b *testing.B) {
	m, err := zoo.Build("resnet50", zoo.Options{Input: modeltest.Input(3, 224, 224), Outputs: 1000})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		graph.Table(Layers(m))
	}
}
