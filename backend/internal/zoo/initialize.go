package zoo

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"

	"pith/backend/internal/model"
)

// An initializer draws one weight of a layer in which each output reads fanIn values, and each input feeds fanOut.
type initializer func(r *rand.Rand, fanIn, fanOut float64) float64

// uniformFanIn is PyTorch's default for weights and biases.
func uniformFanIn(r *rand.Rand, fanIn, _ float64) float64 {
	return (2*r.Float64() - 1) / math.Sqrt(fanIn)
}

// normalFanOut is He's rule in the form that keeps the size of gradients through a ReLU.
func normalFanOut(r *rand.Rand, _, fanOut float64) float64 {
	return r.NormFloat64() * math.Sqrt(2/fanOut)
}

// initialize gives some of a model's layers fresh tensors. Each tensor has a random stream of its own, so changing
// one layer leaves the others' weights as they were.
func initialize(m *model.Model, layers []model.Layer, convInit initializer, seed int64) error {
	values, err := m.Values()
	if err != nil {
		return err
	}
	for _, l := range layers {
		params := l.Params(values[l.Inputs[0]].Shape)
		for _, p := range params {
			t := model.Floats(p.Shape...)
			m.Weights[p.Name] = t
			filters, draw := m.Weights[params[0].Name], uniformFanIn
			switch {
			case l.Kind == model.Conv && t == filters:
				draw = convInit
			case l.Kind == model.BatchNorm && (p.Name == l.Name+model.Weight || p.Name == l.Name+model.RunningVar):
				draw = func(*rand.Rand, float64, float64) float64 { return 1 }
			case l.Kind == model.BatchNorm:
				continue
			}
			fanIn, fanOut := filters.Len()/filters.Shape[0], l.Channels*l.Window.Size[0]*l.Window.Size[1]
			r := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed, " ", p.Name))))
			for i := range t.F32 {
				t.F32[i] = float32(draw(r, float64(fanIn), float64(fanOut)))
			}
		}
	}
	return nil
}
