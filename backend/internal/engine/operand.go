package engine

import (
	"math"

	"pith/backend/internal/model"
	"pith/kernels"
)

// role is what one of a layer's operands is for.
type role int

const (
	filters     role = iota // (K,R,S,C/Groups)
	bias                    // (K)
	affine                  // (2,C): a batch norm's scale and shift
	running                 // (2,C): its running mean and variance
	stats                   // (2,C): what it standardises by at inference
	multiplier              // (K): what carries an integer layer's sums to its output
	learned                 // (1,H,W,C): an arithmetic layer's constant, if training changes it
	fixed                   // the same, if it does not
	master                  // the float32 weights of filters that have 16 bits
	rangeState              // (RangeLen): what a quantizer has learned
	rangeWindow             // (RangeWindowLen): the peaks that it remembers

	// The rest follow from a layer's settings, and from none of its tensors.
	noSums     // (2,C): zeros
	correction // (1,H,W,1): what an average pool's results are multiplied by
	starts     // the lists of a route
	sources
	backStarts // those of its gradient
	backSources
)

func constantRole(l *model.Layer) role {
	if l.Constant.Learned {
		return learned
	}
	return fixed
}

type operandKey struct {
	layer string
	role  role
}

// operand says how some of a model's tensors make up one tensor on the device.
type operand struct {
	operandKey
	shape []int
	// sources names the model's tensors, which lie one after the other, each with an equal share of the room.
	sources []string
	// Each source holds outputs × inputs × places values, in that order. On the device the inputs come last.
	outputs, inputs, places int
	paddedInputs            int
}

// operands lists what a layer's own tensors become.
func (y layout) operands(l *model.Layer) []operand {
	in, out := y[l.Inputs[0]], y[l.Name]
	vector := func(r role, shape []int, suffixes ...string) operand {
		o := operand{operandKey: operandKey{l.Name, r}, shape: shape, outputs: out.C, inputs: 1, places: 1, paddedInputs: 1}
		for _, suffix := range suffixes {
			o.sources = append(o.sources, l.Name+suffix)
		}
		return o
	}
	if l.Kind == model.BatchNorm {
		pair := []int{2, out.padded}
		return []operand{vector(affine, pair, model.Weight, model.Bias), vector(running, pair, model.RunningMean, model.RunningVar)}
	}
	if c := l.Constant; c != nil && l.Kind == model.Arithmetic {
		o := vector(constantRole(l), []int{1, c.Shape.H, c.Shape.W, c.Shape.C}, model.Weight)
		o.outputs, o.inputs, o.places, o.paddedInputs = 1, c.Shape.C, c.Shape.H*c.Shape.W, c.Shape.C
		return []operand{o}
	}
	if l.Kind == model.Quantizer {
		var all []operand
		for i, p := range l.Params(in.Shape) {
			o := vector(rangeState+role(i), p.Shape)
			o.sources, o.outputs = []string{p.Name}, p.Shape[0]
			all = append(all, o)
		}
		return all
	}
	if !l.HasFilters() {
		return nil
	}
	g := y.geometry(l)
	all := []operand{vector(filters, []int{out.padded, g.Size.H, g.Size.W, in.padded / g.Groups}, model.Weight)}
	all[0].inputs, all[0].places, all[0].paddedInputs = in.C/max(l.Groups, 1), g.Size.H*g.Size.W, in.padded/g.Groups
	if l.Bias || l.Integer {
		all = append(all, vector(bias, []int{out.padded}, model.Bias))
	}
	if l.Integer {
		all = append(all, vector(multiplier, []int{out.padded}, model.WeightScale))
	}
	return all
}

func (o operand) len() int { return kernels.NewTensor(kernels.F32, o.shape...).Len() }

// each visits the elements of one source: element i of it is element j on the device.
func (o operand) each(source int, visit func(i, j int)) {
	i, start := 0, source*o.len()/len(o.sources)
	for k := range o.outputs {
		for c := range o.inputs {
			for place := range o.places {
				visit(i, start+(k*o.places+place)*o.paddedInputs+c)
				i++
			}
		}
	}
}

// pack returns the operand's values on the device, from those of tensors with the names of the model's own.
func pack[T kernels.Element](o operand, tensors map[string]*model.Tensor) []T {
	packed := make([]T, o.len())
	for source, name := range o.sources {
		values := kernels.Cast[T](tensors[name].Bytes())
		o.each(source, func(i, j int) { packed[j] = values[i] })
	}
	return packed
}

// unpack undoes pack. The new tensors take their shapes from the model's.
func (o operand) unpack(packed []float32, m *model.Model, into map[string]*model.Tensor) {
	for source, name := range o.sources {
		t := model.Floats(m.Weights[name].Shape...)
		o.each(source, func(i, j int) { t.F32[i] = packed[j] })
		into[name] = t
	}
}

// addConstant makes a constant of one of a layer's operands, in the form that inference needs.
func (c *machine) addConstant(l *model.Layer, o operand) {
	weights := c.model.Weights
	if o.role == filters && l.Rule != "" {
		weights = map[string]*model.Tensor{o.sources[0]: c.model.RealWeights(l)}
	}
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
			t.Type = c.precision.DType()
		case running:
			o.role = stats
			for i := len(values) / 2; i < len(values); i++ {
				values[i] = float32(1 / math.Sqrt(float64(values[i])+float64(l.Epsilon)))
			}
		case multiplier:
			for k := range values {
				if values[k] *= c.layout[l.Inputs[0]].grid.Scale; l.Grid != nil {
					values[k] /= l.Grid.Scale
				}
			}
		}
		contents = kernels.FloatBytes(t.Type, values)
	}
	c.operands[o.operandKey] = c.statics.constant(t, contents)
}
