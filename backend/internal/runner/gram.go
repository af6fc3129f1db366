package runner

import "pith/kernels"

// grams multiplies pieces of patches by themselves on a device. After an error it does nothing more.
type grams struct {
	device kernels.Device
	// programs has one for each length of a patch and of its pieces.
	programs map[[2]int]*gram
	err      error
}

// gram computes Σ p·pᵀ for each piece p. That is the gradient of the filters of a 1×1 convolution that has a group for
// each piece, when the gradient of its output is its input again.
type gram struct {
	patches, products *kernels.Tensor
	program           kernels.Program
}

// add adds a share of the products of patchRows patches to the sums (pieces,side,side).
func (g *grams) add(sums []float32, share float32, patches []float32, side int) {
	if g.err != nil {
		return
	}
	var products []float32
	products, g.err = g.multiply(patches, side)
	for i, p := range products {
		sums[i] += share * p
	}
}

func (g *grams) multiply(patches []float32, side int) ([]float32, error) {
	key := [2]int{len(patches) / patchRows, side}
	if g.programs[key] == nil {
		g.programs[key] = &gram{}
		if err := g.programs[key].compile(g.device, key[0], side); err != nil {
			return nil, err
		}
	}
	p := g.programs[key]
	if err := kernels.Upload(p.patches, patches); err != nil {
		return nil, err
	}
	if err := p.program.Run(); err != nil {
		return nil, err
	}
	return kernels.Download[float32](p.products)
}

func (p *gram) compile(device kernels.Device, length, side int) (err error) {
	p.patches, p.products = kernels.NewTensor(kernels.F32, 1, patchRows, 1, length), kernels.NewTensor(kernels.F32, length, 1, 1, side)
	p.products.Offset = p.patches.Bytes() // a multiple of the alignment, as patchRows is
	buffer, err := device.Alloc(p.products.Offset + p.products.Bytes())
	if err != nil {
		return err
	}
	p.patches.Buffer, p.products.Buffer = buffer, buffer
	pixel := kernels.Size{H: 1, W: 1}
	geometry := kernels.Geometry{Window: kernels.Window{Size: pixel, Stride: pixel}, Groups: length / side}
	program, err := device.Compile([]kernels.Op{&kernels.ConvGradFilter{Geometry: geometry, X: p.patches, DY: p.patches, DW: p.products}}, kernels.Options{})
	if err == nil {
		p.program = program
	}
	return err
}

func (g *grams) free() {
	for _, p := range g.programs {
		if p.program != nil {
			p.program.Free()
		}
		if p.patches.Buffer != nil {
			p.patches.Buffer.Free()
		}
	}
}
