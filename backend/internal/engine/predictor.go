package engine

import (
	"fmt"
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// Predictor runs a model's inference over images on a device. Run takes the batch at the cursor, and leaves the
// cursor where it is.
type Predictor struct {
	*machine
	// kept holds the values that can be read after a run, by batch size and name.
	kept map[int]map[string]*kernels.Tensor
}

// PredictOptions describe a Predictor.
type PredictOptions struct {
	// Batches lists the sizes that Run will be given.
	Batches []int
	// Precision applies to a float model. The float layers of a quantized one are always float32.
	Precision kernels.Precision
	// Keep names the values that Values will be asked for.
	Keep []string
}

// NewPredictor compiles a valid model. It runs the layers as they are, so fold batch norm first for speed.
func NewPredictor(device kernels.Device, m *model.Model, images *Images, o PredictOptions) (*Predictor, error) {
	if m.Quantized() {
		o.Precision = kernels.FP32
	}
	c, err := newMachine(device, m, images, o.Precision, images.Count())
	if err != nil {
		return nil, err
	}
	p := &Predictor{machine: c, kept: map[int]map[string]*kernels.Tensor{}}
	for i := range m.Layers {
		for _, o := range c.layout.operands(&m.Layers[i]) {
			c.addConstant(&m.Layers[i], o)
		}
	}
	err = c.compile(o.Batches, func(batch int) ([]kernels.Op, []*kernels.Tensor, error) {
		gather := c.gather(batch)
		f := c.forward(gather.X, share{})
		var roots []node
		var results []*kernels.Tensor
		p.kept[batch] = map[string]*kernels.Tensor{}
		for _, name := range o.Keep {
			n := f.float(name)
			roots, results, p.kept[batch][name] = append(roots, n), append(results, f.tensor(n)), f.tensor(n)
		}
		return slices.Concat([]kernels.Op{gather}, f.lower(roots...)), results, nil
	})
	if err == nil {
		inOrder := make([]int32, c.picks.Len())
		for i := range images.Count() {
			inOrder[i*kernels.PickLen+kernels.PickImage] = int32(i)
		}
		err = kernels.Upload(c.picks, inOrder)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Run starts the program for one of the batch sizes. It may return before the device has finished.
func (p *Predictor) Run(batch int) error {
	program := p.programs[batch]
	if program == nil {
		return fmt.Errorf("no program was built for a batch of %d", batch)
	}
	return program.Run()
}

// Values waits for the last run, which had that batch size, and returns one of its kept values as (N,H,W,C).
func (p *Predictor) Values(batch int, name string) ([]float32, error) {
	all, err := kernels.DownloadFloats(p.kept[batch][name])
	if err != nil {
		return nil, err
	}
	at, values := p.layout[name], all[:0]
	for pixel := range slices.Chunk(all, at.padded) {
		values = append(values, pixel[:at.C]...)
	}
	return values, nil
}
