package runner

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/testenv"
	"pith/kernels"
	"pith/kernels/cpu"
)

// augmentCase is what testdata/torch_augment.py reads.
type augmentCase struct {
	Shape     [4]int
	Size      [2]int
	BGR       bool
	Pixels    []int
	Mean, Std []float32
	Picks     [][]int32
	Changes   [][]float32
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// augmented returns a case of random images with every augmentation, and what a model then sees on the CPU.
func augmented(t *testing.T, from, to model.Shape, color string) (augmentCase, []float32) {
	const count = 24
	images := &data.Images{Shape: from, Labels: make([]int32, count)}
	in := model.Input{Shape: to, Color: color, Mean: []float32{0.5, 0.4, 0.3}[:to.C], Std: []float32{0.2, 0.3, 0.4}[:to.C]}
	c := augmentCase{Shape: [4]int{count, from.H, from.W, from.C}, Size: [2]int{to.H, to.W}, BGR: color == "bgr", Mean: in.Mean, Std: in.Std}
	for r := rand.New(rand.NewPCG(1, 2)); len(c.Pixels) < count*from.Len(); {
		pixel := r.IntN(256)
		c.Pixels, images.Pixels = append(c.Pixels, pixel), append(images.Pixels, uint8(pixel))
	}
	h := newDeck(images, false, 3, 0).deal(0, count, Augment{
		Crop: Crop{Area: [2]float64{0.08, 1}, Aspect: [2]float64{0.5, 2}}, PadCrop: 2, Flip: true,
		Rotate: 180, Jitter: [4]float64{0.5, 0.5, 0.5, 0.5}, Cutout: 5, CutoutChance: 0.5,
	}, to)
	c.Picks, c.Changes = slices.Collect(slices.Chunk(h.picks, kernels.PickLen)), slices.Collect(slices.Chunk(h.changes, kernels.ChangeLen))

	device := cpu.New(cpu.Options{})
	defer device.Close()
	tensor := func(dtype kernels.DType, contents []byte, shape ...int) *kernels.Tensor {
		x := kernels.NewTensor(dtype, shape...)
		var err error
		x.Buffer, err = device.Alloc(x.Bytes())
		must(t, err)
		t.Cleanup(x.Buffer.Free)
		must(t, kernels.Upload(x, contents))
		return x
	}
	op := &kernels.Augment{
		BGR: c.BGR, Images: tensor(kernels.U8, images.Pixels, c.Shape[:]...), Clock: tensor(kernels.I32, make([]byte, 8), kernels.ClockLen),
		Picks:    tensor(kernels.I32, kernels.Cast[uint8](h.picks), count, kernels.PickLen),
		Changes:  tensor(kernels.F32, kernels.Cast[uint8](h.changes), count, kernels.ChangeLen),
		Standard: tensor(kernels.F32, kernels.Cast[uint8](slices.Concat(in.Mean, in.Std)), 2, to.C), X: tensor(kernels.F32, nil, count, to.H, to.W, to.C),
	}
	program, err := device.Compile([]kernels.Op{op}, kernels.Options{})
	must(t, err)
	defer program.Free()
	must(t, program.Run())
	x, err := kernels.DownloadFloats(op.X)
	must(t, err)
	return c, x
}

func TestAugmentationsAreTorchvisions(t *testing.T) {
	python := testenv.Python(t, "torchvision")
	var cases []augmentCase
	var got [][]float32
	for _, c := range []struct {
		from, to model.Shape
		color    string
	}{
		{model.Shape{C: 3, H: 30, W: 41}, model.Shape{C: 3, H: 12, W: 9}, "rgb"},
		{model.Shape{C: 3, H: 14, W: 14}, model.Shape{C: 3, H: 16, W: 20}, "bgr"},
		{model.Shape{C: 1, H: 28, W: 28}, model.Shape{C: 1, H: 15, W: 15}, "rgb"},
	} {
		made, x := augmented(t, c.from, c.to, c.color)
		cases, got = append(cases, made), append(got, x)
	}
	text, err := json.Marshal(cases)
	must(t, err)
	path := filepath.Join(t.TempDir(), "cases.json")
	must(t, os.WriteFile(path, text, 0o666))
	var want struct {
		Batches [][]float64
		Crops   [][4]float64
	}
	must(t, json.Unmarshal(testenv.Run(t, python, "testdata/torch_augment.py", path), &want))
	for i, batch := range got {
		worst := 0.0
		for j, v := range batch {
			worst = max(worst, math.Abs(float64(v)-want.Batches[i][j]))
		}
		if !(worst < 1e-4) {
			t.Errorf("case %d is off by %g", i, worst)
		}
	}

	// Two samples of 4,000 from one distribution have a Kolmogorov-Smirnov distance above 0.045 once in a thousand times.
	n := len(want.Crops)
	images := &data.Images{Shape: model.Shape{C: 1, H: 60, W: 100}, Labels: make([]int32, n)}
	h := newDeck(images, false, 0, 0).deal(0, n, Augment{Crop: Crop{Area: [2]float64{0.08, 1}, Aspect: [2]float64{3. / 4, 4. / 3}}}, images.Shape)
	for column, name := range []string{"top", "left", "height", "width"} {
		var surplus [101]int
		for i, theirs := range want.Crops {
			surplus[int(h.changes[i*kernels.ChangeLen+column])]++
			surplus[int(theirs[column])]--
		}
		for value, ahead := 0, 0; value < len(surplus); value++ {
			if ahead += surplus[value]; math.Abs(float64(ahead)) > 0.045*float64(n) {
				t.Fatalf("%d more crops than torchvision's have a %s up to %d", ahead, name, value)
			}
		}
	}
}
