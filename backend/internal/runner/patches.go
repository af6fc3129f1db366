package runner

import (
	"context"
	"math/rand/v2"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/kernels"
)

// Patches measures what the filters of some conv and dense layers of a float model see in a list of images.
type Patches struct {
	Model  *model.Model
	Images *data.Images
	Layers []string
}

// Moments describes a sample of the patches under a layer's filters. A patch is ordered as a filter's weights are.
//
// A whole Gram matrix would grow with the square of a filter's size, so each group's patch is cut into Parts pieces
// of Side numbers, the last filled up with zeros, and products between two pieces are left out.
type Moments struct {
	Count, Parts, Side int
	// Mean (groups,Parts,Side) is that of the pieces p, and Gram (groups,Parts,Side,Side) that of p·pᵀ.
	Mean []float64
	Gram []float32
}

const (
	longestPiece = 640
	// A layer's sample has patchesPerNumber patches for each number of a piece, and at least fewestPatches.
	patchesPerNumber, fewestPatches = 32, 4096
	// patchRows is how many patches go to the device at once.
	patchRows = 512
)

func (Patches) result() map[string]*Moments { return nil }

func (j Patches) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	values, err := j.Model.Values()
	if err != nil {
		return nil, err
	}
	var inputs []string
	for _, name := range j.Layers {
		inputs = append(inputs, j.Model.Layer(name).Inputs[0])
	}
	s, err := newMeasurer(ctx, device, j.Model, j.Images, inputs)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	products := &grams{device: device, programs: map[[2]int]*gram{}}
	defer products.free()

	samplers := map[string][]*sampler{}
	for i, name := range j.Layers {
		samplers[inputs[i]] = append(samplers[inputs[i]], newSampler(j.Model.Layer(name), s.Shape(inputs[i]), values[name].Shape, s.count))
	}
	err = s.sweep(ctx, report, func(name string, batch []float32) {
		for _, p := range samplers[name] {
			p.take(batch, products)
		}
	})
	if err != nil {
		return nil, err
	}
	all := map[string]*Moments{}
	for _, readers := range samplers {
		for _, p := range readers {
			all[p.layer] = p.Moments
		}
	}
	return all, products.err
}

// sampler draws the patches of one layer, one from each of Count equal stretches of all the positions of all the images.
type sampler struct {
	*Moments
	layer     string
	window    model.Window
	groups    int
	in, out   model.Shape
	random    *rand.Rand
	positions int
	// taken patches are drawn, and the next is at that position. Earlier batches had passed positions.
	taken, next, passed int
	// pending holds up to patchRows patches that have not been multiplied yet.
	pending []float32
}

func newSampler(l *model.Layer, in, out model.Shape, images int) *sampler {
	p := &sampler{
		layer: l.Name, window: l.Window, groups: max(l.Groups, 1), in: in, out: out,
		random: rand.New(rand.NewPCG(1, 2)), positions: images * out.H * out.W,
	}
	if l.Kind == model.Dense {
		p.window = model.Window{Size: [2]int{in.H, in.W}}
	}
	size := in.C / p.groups * p.window.Size[0] * p.window.Size[1]
	parts := (size-1)/longestPiece + 1
	side := (size-1)/parts + 1
	p.Moments = &Moments{
		Count: min(max(patchesPerNumber*side, fewestPatches), p.positions), Parts: parts, Side: side,
		Mean: make([]float64, p.groups*parts*side), Gram: make([]float32, p.groups*parts*side*side),
	}
	p.pending = make([]float32, patchRows*len(p.Mean))
	p.draw()
	return p
}

func (p *sampler) draw() {
	from, to := p.taken*p.positions/p.Count, (p.taken+1)*p.positions/p.Count
	p.next = from + p.random.IntN(to-from)
}

// take adds the patches that lie in the next batch (N,H,W,C).
func (p *sampler) take(batch []float32, products *grams) {
	perImage := p.out.H * p.out.W
	end := p.passed + len(batch)/p.in.Len()*perImage
	for ; p.next < end; p.draw() {
		at, patch := p.next-p.passed, p.pending[p.taken%patchRows*len(p.Mean):][:len(p.Mean)]
		p.cut(patch, batch[at/perImage*p.in.Len():], at%perImage/p.out.W, at%p.out.W)
		share := 1 / float64(p.Count)
		for i, x := range patch {
			p.Mean[i] += share * float64(x)
		}
		if p.taken++; p.taken%patchRows == 0 || p.taken == p.Count {
			products.add(p.Gram, float32(share), p.pending, p.Side)
			clear(p.pending)
		}
	}
	p.passed = end
}

// cut copies what the window covers at a row and column of the output into a patch of zeros.
func (p *sampler) cut(patch, image []float32, row, column int) {
	w, channels := p.window, p.in.C/p.groups
	places := w.Size[0] * w.Size[1]
	for place := range places {
		y := row*w.Stride[0] - w.Pad[0] + place/w.Size[1]*(w.Gap[0]+1)
		x := column*w.Stride[1] - w.Pad[1] + place%w.Size[1]*(w.Gap[1]+1)
		if y < 0 || y >= p.in.H || x < 0 || x >= p.in.W {
			continue
		}
		for g := range p.groups {
			into := patch[g*p.Parts*p.Side+place:]
			for c, v := range image[(y*p.in.W+x)*p.in.C+g*channels:][:channels] {
				into[c*places] = v
			}
		}
	}
}
