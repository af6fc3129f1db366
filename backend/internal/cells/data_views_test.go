package cells

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/runner"
	"pith/backend/protocol"
	"pith/kernels"
	"pith/kernels/cpu"
)

// outputsOfKind returns the last cell's outputs of a kind, of which there must be that many.
func (b *book) outputsOfKind(kind protocol.OutputKind, want int) []protocol.Output {
	b.Helper()
	found := slices.DeleteFunc(slices.Clone(b.outputs), func(o protocol.Output) bool { return o.Kind != kind })
	if len(found) != want {
		b.Fatalf("there are %d outputs of the kind %s, not %d", len(found), kind, want)
	}
	return found
}

// noisePNG returns a PNG file of random colours, and its pixels (H,W,3).
func noisePNG(width, height, seed int) (file, pixels []byte) {
	picture, random := image.NewNRGBA(image.Rect(0, 0, width, height)), rand.New(rand.NewPCG(uint64(seed), 1))
	for i := range width * height {
		c := color.NRGBA{uint8(random.IntN(256)), uint8(random.IntN(128)), uint8(random.IntN(64)), 255}
		picture.SetNRGBA(i%width, i/width, c)
		pixels = append(pixels, c.R, c.G, c.B)
	}
	var out bytes.Buffer
	_ = png.Encode(&out, picture) // A buffer takes anything.
	return out.Bytes(), pixels
}

// pixelsOfPNG returns the pixels (H,W,3) of a thumbnail.
func (b *book) pixelsOfPNG(file string) (pixels []byte) {
	b.Helper()
	picture, err := png.Decode(strings.NewReader(file))
	b.must(err)
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			c := color.NRGBAModel.Convert(picture.At(x, y)).(color.NRGBA)
			pixels = append(pixels, c.R, c.G, c.B)
		}
	}
	return pixels
}

// writePets writes eight pictures of each of three classes, whose sizes differ by some pixels, and returns their pixels by path.
func (b *book) writePets(side, spread int) map[string][]byte {
	all := map[string][]byte{}
	for _, class := range []string{"ant", "bee", "cat"} {
		b.must(os.MkdirAll(filepath.Join(b.folder, "pets", class), 0o777))
		for i := range 8 {
			name := fmt.Sprintf("pets/%s/%d.png", class, i)
			file, pixels := noisePNG(side+i*spread, side, len(all))
			all[name] = pixels
			b.write(name, file)
		}
	}
	return all
}

const tinyNet = "lambda x: nn.dense(nn.flatten(x), %d)"

func TestShownData(t *testing.T) {
	b := newBook(t)
	files := b.writePets(12, 0)
	b.write("pets/bee/empty.png", nil)
	b.run(`load_data("pets", val=0.25).sample(train=15)`)
	b.outputsOfKind(protocol.KindTable, 1) // which is all that a terminal prints
	chart, shown := b.outputsOfKind(protocol.KindChart, 1)[0], b.outputsOfKind(protocol.KindPictures, 2)
	if got := fmt.Sprintf("%d %v", len(chart.Charts), chart.Table.Columns); got != "2 [{class text [] [ant bee cat]} {train count [5 5 5] []} {val count [2 2 2] []}]" {
		t.Errorf("the chart is %s", got)
	}
	grid := shown[0].Table
	for row, file := range grid.Column("file").Texts {
		if !strings.Contains(file, grid.Column("group").Texts[row]) || !bytes.Equal(b.pixelsOfPNG(grid.Column("picture").Texts[row]), files[file]) {
			t.Errorf("picture %d is not %s", row, file)
		}
	}
	skipped := shown[1].Table
	if got := fmt.Sprint(grid.Rows(), skipped.Column("label").Texts, skipped.Column("detail").Texts); got != "15 [pets/bee/empty.png] [the file is empty]" {
		t.Errorf("got %s", got)
	}
}

func TestViewsOfAThousandClassesAreBounded(t *testing.T) {
	b := newBook(t)
	b.run("many = synthetic_data((4, 4, 4), 1000, 1500)\nmany")
	chart, grid := b.outputsOfKind(protocol.KindChart, 1)[0], b.outputsOfKind(protocol.KindPictures, 1)[0]
	if want := slices.Concat(slices.Repeat([]float64{2}, 15), slices.Repeat([]float64{1}, 15)); !slices.Equal(chart.Table.Column("train").Numbers, want) ||
		chart.Text != "The 15 largest and the 15 smallest of 1,000 classes" {
		t.Errorf("the chart is %+v", chart)
	}
	if grid.Table.Rows() != 96 || !strings.Contains(grid.Text, "first 48 of 1,000 classes") || !strings.Contains(grid.Text, "first of the 4 channels") {
		t.Errorf("the grid has %d pictures under %q", grid.Table.Rows(), grid.Text)
	}

	b.run("large = synthetic_data((3, 200, 300), 2, 80)\npreview(large, count=80)")
	size := 0
	for _, file := range b.outputsOfKind(protocol.KindPictures, 1)[0].Table.Column("picture").Texts {
		size += len(file)
	}
	if size > thumbnailBytes {
		t.Errorf("the thumbnails take %d bytes", size)
	}
}

// fedDevice notes every image that a training step is fed, by its index, without the channels that pad it.
type fedDevice struct {
	kernels.Device
	fed map[int][][]float32
}

type fedProgram struct {
	kernels.Program
	device          *fedDevice
	batch           kernels.Program
	x, picks, clock *kernels.Tensor
}

func (d *fedDevice) Compile(ops []kernels.Op, options kernels.Options) (kernels.Program, error) {
	whole, err := d.Device.Compile(ops, options)
	if _, trains := ops[len(ops)-1].(*kernels.Tick); err != nil || !trains {
		return whole, err
	}
	p := &fedProgram{Program: whole, device: d}
	switch op := ops[0].(type) {
	case *kernels.Gather:
		p.x, p.picks, p.clock = op.X, op.Picks, op.Clock
	case *kernels.Augment:
		p.x, p.picks, p.clock = op.X, op.Picks, op.Clock
	}
	p.batch, err = d.Device.Compile(ops[:1], options)
	return p, err
}

func (p *fedProgram) Run() error {
	failed := p.batch.Run()
	x, _ := kernels.DownloadFloats(p.x) // The CPU's memory can always be read.
	picks, _ := kernels.Download[int32](p.picks)
	clock, _ := kernels.Download[int32](p.clock)
	for n := range p.x.Shape[0] {
		var values []float32
		for pixel := range slices.Chunk(x[n*len(x)/p.x.Shape[0]:][:len(x)/p.x.Shape[0]], p.x.Channels()) {
			values = append(values, pixel[:3]...)
		}
		image := int(picks[(int(clock[kernels.ClockCursor])+n)*kernels.PickLen+kernels.PickImage])
		p.device.fed[image] = append(p.device.fed[image], values)
	}
	if failed != nil {
		return failed
	}
	return p.Program.Run()
}

func (p *fedProgram) Free() {
	p.batch.Free()
	p.Program.Free()
}

func TestPreviewIsWhatTrainingIsFed(t *testing.T) {
	b := newBook(t)
	b.writePets(14, 3)
	device := &fedDevice{Device: cpu.New(cpu.Options{})}
	b.session.config.Open = func() (runner.Runner, string, error) { return runner.Local(device), "", nil }
	b.run(`pets = load_data("pets", size=16)` + "\n" + fmt.Sprintf("m = build_model("+tinyNet+", pets)", 3))
	in := b.scope["m"].(object).subject.(*modelValue).Input
	for _, augment := range []string{
		"[transforms.flip(), transforms.pad_crop(3)]",
		"[transforms.resized_crop(), transforms.flip(), transforms.rotate(40), transforms.color_jitter(hue=0.2), transforms.cutout()]",
	} {
		device.fed = map[int][][]float32{}
		b.run("train(m, pets, epochs=3, batch=8, seed=7, optimizer=optim.sgd(lr=1e-4), augment=" + augment + ")")
		for _, count := range []int{1, 5} { // One picture alone has one size, and must still be cropped as one among many.
			b.run(fmt.Sprintf("preview(pets, count=%d, versions=3, seed=7, augment=%s)", count, augment))
			table := b.outputsOfKind(protocol.KindPictures, 1)[0].Table
			if table.Rows() != 4*count {
				t.Fatalf("there are %d pictures", table.Rows())
			}
			for row, file := range table.Column("picture").Texts {
				var image int
				_, err := fmt.Sscanf(table.Column("group").Texts[row][len("ant"):], ", image %d", &image)
				if b.must(err); row%4 == 0 {
					continue
				}
				for i, pixel := range b.pixelsOfPNG(file) {
					if fed := 255 * (device.fed[image][row%4-1][i]*in.Std[i%3] + in.Mean[i%3]); math.Abs(float64(fed)-float64(pixel)) > 0.51 {
						t.Fatalf("with %s, value %d of picture %d is %d, but training is fed %g", augment, i, row, pixel, fed)
					}
				}
			}
		}
	}
}

func TestPreviewChoosesImages(t *testing.T) {
	b := newBook(t)
	b.run(`preview(data, classes=["Bag", 0, 8], part="val", count=100)`)
	o := b.outputsOfKind(protocol.KindPictures, 1)[0]
	if got := fmt.Sprint(o.Text, o.Table.Column("group").Texts); got != "4 of 20 validation images[Bag Bag T-shirt/top T-shirt/top]" {
		t.Errorf("got %s", got)
	}
	b.run("preview(data, count=7)\npreview(data, count=7)\npreview(data, count=7, seed=1)")
	shown := b.outputsOfKind(protocol.KindPictures, 3)
	pictures := func(i int) []string { return shown[i].Table.Column("picture").Texts }
	if len(slices.Compact(shown[0].Table.Column("group").Texts)) != 7 || !slices.Equal(pictures(0), pictures(1)) || slices.Equal(pictures(0), pictures(2)) {
		t.Error("the seed does not decide the images, or a class has two before another has one")
	}
	b.refuses(map[string]string{
		`preview(data, classes=["Bags"])`:                                         "did you mean Bag?",
		`preview(data, classes=[10])`:                                             "labels end at 9",
		`preview(data, classes="Bag")`:                                            "classes must be a list",
		`preview(data, part="test")`:                                              `no test part; part must be "train" or "val"`,
		`preview(data, count=200, augment=[transforms.flip()])`:                   "lower count or versions",
		`preview(synthetic_data((1, 2, 2), 9, 3), classes=[8])`:                   "has no training images",
		`preview(synthetic_data((2, 4, 4), 2, 4), augment=[transforms.rotate()])`: "need 1 or 3",
	})
	if b.session.runner != nil {
		t.Error("the device was opened")
	}
}
