package runner

import (
	"math"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/kernels"
	"pith/kernels/reference"
)

// Preview shows what training makes of images. It deals them from training's own deck and runs training's own op, on
// the reference device, so it needs no runner.
type Preview struct {
	// Images holds some of the training images, fitted as for a Train, and Places where each is among all of them.
	Images *data.Images
	Places []int
	// Shape is what the model takes. Mean is its mean colour on the scale of 0 to 1, which matters only to a cutout.
	Shape   model.Shape
	Mean    []float32
	Augment Augment
	Seed    int64
}

// Pixels returns the bytes (H,W,C) of an image as the model is fed it after some epochs, but not standardised.
func (p Preview) Pixels(image, epochs int) ([]uint8, error) {
	one := &data.Images{Shape: p.Images.Shape, Pixels: make([]uint8, p.Images.Shape.Len())}
	if err := p.Images.Read(one.Pixels, []int32{int32(image)}); err != nil {
		return nil, err
	}
	if p.Images.Aspects != nil {
		one.Aspects = p.Images.Aspects[image:][:1]
	}
	// The card decides what is drawn, and in a deck of one image every card is that image.
	h := (&deck{images: one, key: epochKey(p.Seed, epochs), cards: []int{p.Places[image]}}).deal(0, 1, p.Augment, p.Shape)

	values, err := p.run(one, h)
	pixels := make([]uint8, len(values))
	for i, v := range values {
		pixels[i] = uint8(math.Round(255 * float64(min(max(v+p.mean(i%p.Shape.C), 0), 1))))
	}
	return pixels, err
}

func (p Preview) mean(channel int) float32 {
	if p.Mean == nil {
		return 0
	}
	return p.Mean[channel]
}

// run returns the batch that a hand makes of one image, less the mean.
func (p Preview) run(one *data.Images, h hand) ([]float32, error) {
	device, channels := reference.New(), p.Shape.C
	contents := map[*kernels.Tensor][]byte{}
	tensor := func(dtype kernels.DType, bytes []byte, shape ...int) *kernels.Tensor {
		t := kernels.NewTensor(dtype, shape...)
		contents[t] = bytes
		return t
	}
	images := tensor(kernels.U8, one.Pixels, 1, one.Shape.H, one.Shape.W, channels)
	picks := tensor(kernels.I32, kernels.Cast[uint8](h.picks), 1, kernels.PickLen)
	clock := tensor(kernels.I32, make([]byte, kernels.ClockLen*kernels.I32.Size()), kernels.ClockLen)
	x := tensor(kernels.F32, nil, 1, p.Shape.H, p.Shape.W, channels)
	var op kernels.Op
	if h.changes == nil {
		table := make([]float32, channels*256)
		for i := range table {
			table[i] = float32(i%256)/255 - p.mean(i/256)
		}
		op = &kernels.Gather{Images: images, Picks: picks, Clock: clock, X: x, Table: tensor(kernels.F32, kernels.Cast[uint8](table), channels, 256)}
	} else {
		standard := slices.Repeat([]float32{1}, 2*channels)
		for c := range channels {
			standard[c] = p.mean(c)
		}
		op = &kernels.Augment{
			Images: images, Picks: picks, Clock: clock, X: x, Standard: tensor(kernels.F32, kernels.Cast[uint8](standard), 2, channels),
			Changes: tensor(kernels.F32, kernels.Cast[uint8](h.changes), 1, kernels.ChangeLen),
		}
	}

	var err error
	for t, bytes := range contents {
		if t.Buffer, err = device.Alloc(t.Bytes()); err != nil {
			return nil, err
		}
		defer t.Buffer.Free()
		if err := kernels.Upload(t, bytes); err != nil {
			return nil, err
		}
	}
	program, err := device.Compile([]kernels.Op{op}, kernels.Options{})
	if err != nil {
		return nil, err
	}
	defer program.Free()
	if err := program.Run(); err != nil {
		return nil, err
	}
	return kernels.DownloadFloats(x)
}
