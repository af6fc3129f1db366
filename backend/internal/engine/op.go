package engine

import (
	"errors"
	"fmt"
	"hash"
	"hash/fnv"
	"slices"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"pith/kernels"
	"pith/kernels/host"
	"pith/kernels/reference"
)

type (
	node    = *gorgonia.Node
	tensors = []*kernels.Tensor
)

// op is one kernel as a gorgonia op. Gorgonia keeps the graph and applies the chain rule; the op supplies its own
// step of that rule, and the kernel that computes it.
type op struct {
	name string
	// kernel returns the device op that computes out from in.
	kernel func(in tensors, out *kernels.Tensor) kernels.Op
	// gradients, if set, returns the gradient of each of the first wrt inputs, given that of the output.
	gradients func(in []node, out, dOut node) []node
	wrt       int

	// The graph fills in the rest. Gorgonia merges nodes whose hashes collide without comparing their inputs, so
	// each op has a serial number to set it apart.
	serial int
	layer  string
	in     tensors
	out    *kernels.Tensor
}

var _ gorgonia.SDOp = (*op)(nil)

// elementTypes gives gorgonia's name for each type. It has no 16-bit floats, and needs none to differentiate.
var elementTypes = map[kernels.DType]tensor.Dtype{
	kernels.F32: tensor.Float32, kernels.BF16: tensor.Float32, kernels.F16: tensor.Float32,
	kernels.I8: tensor.Int8, kernels.U8: tensor.Uint8, kernels.I32: tensor.Int32,
}

func (o *op) String() string       { return fmt.Sprintf("%s#%d", o.name, o.serial) }
func (o *op) Arity() int           { return len(o.in) }
func (o *op) ReturnsPtr() bool     { return false }
func (o *op) CallsExtern() bool    { return false }
func (o *op) OverwritesInput() int { return -1 }
func (o *op) WriteHash(h hash.Hash) {
	_, _ = h.Write([]byte(o.String())) // a hash never fails
}

func (o *op) Hashcode() uint32 {
	h := fnv.New32a()
	o.WriteHash(h)
	return h.Sum32()
}

// Type returns a new value each time, because gorgonia recycles it.
func (o *op) Type() hm.Type {
	var types []hm.Type
	for _, t := range append(slices.Clone(o.in), o.out) {
		types = append(types, gorgonia.TensorType{Dims: len(t.Shape), Of: elementTypes[t.Type]})
	}
	return hm.NewFnType(types...)
}

func (o *op) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return slices.Clone(o.out.Shape), nil
}

func (o *op) DiffWRT(inputs int) []bool {
	differentiable := make([]bool, inputs)
	for i := range o.wrt {
		differentiable[i] = true
	}
	return differentiable
}

func (o *op) SymDiff(inputs gorgonia.Nodes, output, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	all := make(gorgonia.Nodes, len(inputs))
	if o.gradients != nil {
		copy(all, o.gradients(inputs, output, grad))
	}
	return all, nil
}

// Do computes the op on the reference device. It lets gorgonia's own tape machine run a float32 graph, which is a
// second opinion on this package's lowering, fusion and memory plan.
func (o *op) Do(inputs ...gorgonia.Value) (gorgonia.Value, error) {
	if len(inputs) != len(o.in) {
		return nil, errors.New("wrong number of inputs")
	}
	var memory statics
	defer memory.free()
	in := make(tensors, len(inputs))
	for i, t := range o.in {
		in[i] = memory.add(kernels.NewTensor(t.Type, t.Shape...), inputs[i].(*tensor.Dense).Raw)
	}
	out := kernels.NewTensor(o.out.Type, o.out.Shape...)
	kernel := o.kernel(in, out)
	_, writes := kernel.Operands()
	for _, t := range writes {
		if t != nil && !slices.Contains(in, t) {
			memory.add(t, nil)
		}
	}
	device := reference.New()
	if err := memory.place(device); err != nil {
		return nil, err
	}
	program, err := device.Compile([]kernels.Op{kernel}, kernels.Options{})
	if err != nil {
		return nil, err
	}
	if err := program.Run(); err != nil {
		return nil, err
	}
	result := tensor.New(tensor.Of(elementTypes[out.Type]), tensor.WithShape(out.Shape...))
	copy(result.Raw, host.View[uint8](out))
	return result, nil
}
