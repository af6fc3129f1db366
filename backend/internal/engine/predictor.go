package engine

import (
	"math"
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
			p.addOperand(&m.Layers[i], o)
		}
	}
	err = c.compile(o.Batches, func(batch int) ([]kernels.Op, []*kernels.Tensor, error) {
		gather := c.gather(batch)
		f := c.forward(gather.X)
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

// addOperand makes a constant of one of a layer's operands, in the form that inference needs.
func (p *Predictor) addOperand(l *model.Layer, o operand) {
	weights := p.model.Weights
	t, contents := kernels.NewTensor(weights[o.sources[0]].Type(), o.shape...), []byte(nil)
	switch t.Type {
	case kernels.I8:
		contents = kernels.Cast[uint8](pack[int8](o, weights))
	case kernels.I32:
		contents = kernels.Cast[uint8](pack[int32](o, weights))
	default:
		values := pack[float32](o, weights)
		switch o.role {
		case filters:
			t.Type = p.precision.DType()
		case running:
			o.role = stats
			for c := len(values) / 2; c < len(values); c++ {
				values[c] = float32(1 / math.Sqrt(float64(values[c])+float64(l.Epsilon)))
			}
		case multiplier:
			for k := range values {
				if values[k] *= p.layout[l.Inputs[0]].grid.Scale; l.Grid != nil {
					values[k] /= l.Grid.Scale
				}
			}
		}
		contents = kernels.FloatBytes(t.Type, values)
	}
	p.operands[o.operandKey] = p.statics.constant(t, contents)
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
