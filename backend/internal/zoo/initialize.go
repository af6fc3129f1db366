package zoo

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"

	"pith/backend/internal/model"
)

// A distribution draws one value for a layer in which each output reads fanIn values, and each input feeds fanOut.
type distribution func(r *rand.Rand, fanIn, fanOut float64) float64

// Initializer says where the weights and biases of a conv or dense layer start. The zero value is no choice.
type Initializer struct {
	// bias is nil for zeros.
	weight, bias distribution
}

// uniformFanIn is PyTorch's default for weights and biases.
func uniformFanIn(r *rand.Rand, fanIn, _ float64) float64 {
	return (2*r.Float64() - 1) / math.Sqrt(fanIn)
}

// Three shapes of distribution, each with a variance of 1.

func normal(r *rand.Rand) float64  { return r.NormFloat64() }
func uniform(r *rand.Rand) float64 { return (2*r.Float64() - 1) * math.Sqrt(3) }

func truncated(r *rand.Rand) float64 {
	for {
		if x := r.NormFloat64(); math.Abs(x) <= 2 {
			return x / truncatedDeviation
		}
	}
}

// truncatedDeviation is what is left of a normal distribution's deviation when it is cut at twice that.
const truncatedDeviation = 0.8796256610342398

// Three rules for the variance. He's keeps the size of activations through a ReLU, or in its other form that of
// gradients. LeCun's does so with no ReLU, and Xavier's meets both half way.

func he(fanIn, _ float64) float64          { return 2 / fanIn }
func heFanOut(_, fanOut float64) float64   { return 2 / fanOut }
func leCun(fanIn, _ float64) float64       { return 1 / fanIn }
func xavier(fanIn, fanOut float64) float64 { return 2 / (fanIn + fanOut) }

func scaled(shape func(*rand.Rand) float64, variance func(fanIn, fanOut float64) float64) Initializer {
	return Initializer{weight: func(r *rand.Rand, fanIn, fanOut float64) float64 {
		return shape(r) * math.Sqrt(variance(fanIn, fanOut))
	}}
}

// Normal draws weights with a fixed deviation.
func Normal(deviation float64) Initializer {
	return scaled(normal, func(_, _ float64) float64 { return deviation * deviation })
}

// TruncatedNormal is Normal, but draws again whatever lies further out than twice the deviation.
func TruncatedNormal(deviation float64) Initializer {
	left := deviation * truncatedDeviation
	return scaled(truncated, func(_, _ float64) float64 { return left * left })
}

// withTorchBias is for the torchvision models that set their weights and leave their biases at PyTorch's default.
func (i Initializer) withTorchBias() Initializer { return Initializer{i.weight, uniformFanIn} }

var (
	torchUniform   = Initializer{uniformFanIn, uniformFanIn}
	heNormal       = scaled(normal, he)
	heNormalOut    = scaled(normal, heFanOut)
	leCunTruncated = scaled(truncated, leCun)
	xavierUniform  = scaled(uniform, xavier)
)

// Initializers holds those that follow from a layer's shape, by name.
var Initializers = map[string]Initializer{
	"torch_uniform": torchUniform,
	"he_normal":     heNormal, "he_normal_out": heNormalOut, "he_uniform": scaled(uniform, he),
	"lecun_normal": scaled(normal, leCun), "lecun_uniform": scaled(uniform, leCun), "lecun_truncated": leCunTruncated,
	"xavier_normal": scaled(normal, xavier), "xavier_uniform": xavierUniform,
}

// start says where a model's weights start.
type start struct {
	conv, dense Initializer
	// special holds the exceptions, by layer.
	special map[string]Initializer
}

// of returns the initializer of a conv or dense layer. The user's choice comes first.
func (s start) of(l *model.Layer, o Options) Initializer {
	chosen, usual := o.DenseInit, s.dense
	if l.Kind == model.Conv {
		chosen, usual = o.ConvInit, s.conv
	}
	if chosen.weight != nil {
		return chosen
	} else if special, ok := s.special[l.Name]; ok {
		return special
	}
	return usual
}

// initialize gives some of a model's layers fresh tensors. Each tensor has a random stream of its own, so changing
// one layer leaves the others' weights as they were.
func initialize(m *model.Model, layers []model.Layer, s start, o Options) error {
	values, err := m.Values()
	if err != nil {
		return err
	}
	for i := range layers {
		l := &layers[i]
		params := l.Params(values[l.Inputs[0]].Shape)
		for _, p := range params {
			t := model.Floats(p.Shape...)
			m.Weights[p.Name] = t
			draw := s.distribution(l, p.Name[len(l.Name):], o)
			if draw == nil {
				continue
			}
			filters := m.Weights[params[0].Name]
			fanIn, fanOut := filters.Len()/filters.Shape[0], l.Channels*max(1, l.Window.Size[0]*l.Window.Size[1])
			r := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, o.Seed, " ", p.Name))))
			for i := range t.F32 {
				t.F32[i] = float32(draw(r, float64(fanIn), float64(fanOut)))
			}
		}
	}
	return nil
}

// distribution returns where a tensor of a layer starts, or nil for zeros. Batch norms and constants start by
// changing nothing.
func (s start) distribution(l *model.Layer, tensor string, o Options) distribution {
	switch {
	case l.HasFilters() && tensor == model.Weight:
		return s.of(l, o).weight
	case l.HasFilters():
		return s.of(l, o).bias
	case l.Kind == model.BatchNorm && (tensor == model.Weight || tensor == model.RunningVar), l.Operator == "mul", l.Operator == "div":
		return func(*rand.Rand, float64, float64) float64 { return 1 }
	}
	return nil
}
