// Package onnximport turns an ONNX classifier into a model that can be trained and quantized like any other.
//
// It interprets the file's nodes in order, for a batch of one image. Each tensor is a value of one of two sorts. A
// constant is computed at once, which disposes of shape arithmetic. Anything that depends on the image is a view of a
// layer's output: reshapes and transposes change only the view, and a layer that moves data is added only when an
// operator needs another layout (view.go). Each operator is written once, from a few primitives that take both sorts.
// A last pass joins the pieces of activations that exporters spell out, and drops what nothing reads.
//
// No size in a file is trusted: the memory and time that reading takes are bounded by a multiple of the file's size,
// once it is unpacked.
package onnximport

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// Options say how to read a file.
type Options struct {
	// Size is the height and width of the images. Zero means the file's own.
	Size [2]int
	// OpenSize is taken where Size is zero and the file leaves it open. Zero means 224, with a note.
	OpenSize [2]int
	// ReadBeside returns a file of external data, by its slash-separated path from the model's folder. It may be nil.
	ReadBeside func(path string) ([]byte, error)
}

// Result is a model, and what reading it involved.
type Result struct {
	Model *model.Model
	// Standardized says that the file states how to scale pixels. Otherwise the model only divides them by 255.
	Standardized bool
	// Notes says what was assumed or left out.
	Notes []string
}

// The bounds on what a file may ask for.
const (
	oldestOpset = 7
	maxLayers   = 10_000
	maxRank     = 12
	maxValues   = 1 << 30
	maxDepth    = 8 // of graphs within graphs
	// A file may compute freeValues constants, and valuesPerByte more for each byte that it has.
	freeValues, valuesPerByte = 1 << 24, 16
)

// builder holds a model while it is read.
type builder struct {
	Options
	Result
	opset int
	// ours says that Pith wrote the file.
	ours bool
	// batch is the size that the file fixes for the batch, or zero.
	batch int
	// budget is how many more constant values may be computed.
	budget int
	beside map[string][]byte

	values map[string]*value
	// readers counts the nodes that read each tensor's values.
	readers map[string]int
	// layers is in running order, and starts with the image.
	layers []*layer
	// arranged holds the layers that move data, so that none is made twice.
	arranged map[string]*layer
	// node is the one in hand.
	node *node
}

// refusal is why a file cannot be read. As in encoding/json, it travels up as a panic, and Read returns it.
type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func need(ok bool, format string, args ...any) {
	if !ok {
		refuse(format, args...)
	}
}

// Read returns the model in a file, which gzip may have packed. The caller adds the file's name to an error.
func Read(file []byte, o Options) (result *Result, err error) {
	if file, err = unpack(file, maxFileSize); err != nil {
		return nil, err
	}
	b := &builder{
		Options: o, budget: freeValues + valuesPerByte*len(file),
		beside: map[string][]byte{}, values: map[string]*value{}, readers: map[string]int{}, arranged: map[string]*layer{},
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			if err = r.error; b.node != nil {
				err = fmt.Errorf("%v: %w", b.node, err)
			}
		default:
			panic(r)
		}
	}()
	if strings.HasPrefix(string(file[:min(len(file), 32)]), "version https://git-lfs") {
		return nil, errors.New("the file is a Git LFS pointer; fetch the real file with git lfs pull")
	}
	f := parseModel(file)
	b.opset, b.ours = f.opset, f.metadata[formatKey] != ""
	need(b.opset >= oldestOpset, "the file has opset %d, and Pith reads %d and later; export it again, or use onnx.version_converter", b.opset, oldestOpset)
	need(len(f.graph.outputs) > 0, "the file's graph has no output")
	if len(f.graph.outputs) > 1 {
		b.note("the file has %d outputs, and the first, %s, is taken as the logits", len(f.graph.outputs), f.graph.outputs[0])
		f.graph.outputs = f.graph.outputs[:1]
	}
	b.Model = &model.Model{Arch: "onnx", Trained: true}
	if b.ours {
		b.Model.Arch = f.graph.name
	}
	b.prune(f.graph)
	checkOperators(f.graph)
	b.input(f.graph)
	b.metadata(f.metadata)
	b.finish(b.logits(b.run(f.graph)[0]))
	if err := b.Model.Validate(); err != nil {
		return nil, fmt.Errorf("the file's model cannot run: %w", err)
	}
	return &b.Result, nil
}

func (b *builder) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(b.Notes, text) {
		b.Notes = append(b.Notes, text)
	}
}

// spend accounts for computing some constant values.
func (b *builder) spend(values int) {
	b.budget -= values
	need(b.budget >= 0, "the file computes far more constants than it holds; export it with constant folding")
}

// prune drops the nodes that the graph's outputs do not need, and counts the readers of each tensor.
func (b *builder) prune(g *graph) {
	for _, name := range g.outputs {
		b.readers[name]++
	}
	var kept []*node
	for _, n := range slices.Backward(g.nodes) {
		if !slices.ContainsFunc(n.outputs, func(name string) bool { _, wanted := b.readers[name]; return wanted && name != "" }) {
			continue
		}
		kept = append(kept, n)
		for _, name := range n.inputs {
			if b.readers[name]++; n.op == "Shape" { // which needs the tensor, but not its values
				b.readers[name]--
			}
		}
		for _, branch := range n.branches {
			b.prune(branch)
		}
	}
	slices.Reverse(kept)
	g.nodes = kept
}

// checkOperators names all the operators that Pith lacks at once, each with its first node.
func checkOperators(g *graph) {
	const listed = 8
	var missing []string
	seen := map[string]bool{}
	for _, n := range g.nodes {
		if operators[n.op] == nil && !seen[n.op] && len(missing) < listed {
			missing, seen[n.op] = append(missing, n.String()), true
		}
	}
	need(missing == nil, "Pith has no operator for %s; it reads convolutional classifiers, in float or in the QDQ form", strings.Join(missing, ", nor for "))
}

// run interprets a graph, and returns its outputs.
func (b *builder) run(g *graph) []*value {
	for _, t := range g.initializers {
		if _, wanted := b.readers[t.name()]; wanted {
			v := b.decode(t)
			v.stored, v.label = true, shortened(t.name())
			b.values[t.name()] = v
		}
	}
	outer := b.node
	for _, n := range g.nodes {
		b.node, n.in = n, b.lookUp(n.inputs)
		for _, x := range n.in {
			need(x == nil || x.coded == nil || n.op == "DequantizeLinear" || n.op == "Clip", "it works on integers, and Pith reads only the QDQ form")
		}
		results := n.interpret(b)
		for i, name := range n.outputs {
			if i < len(results) && name != "" {
				b.values[name] = results[i]
			}
		}
	}
	b.node = outer
	need(!slices.Contains(g.outputs, ""), "an output has no name")
	return b.lookUp(g.outputs)
}

// lookUp returns copies of the values of some tensors, with nil for an optional one that is left out.
func (b *builder) lookUp(names []string) []*value {
	values := make([]*value, len(names))
	for i, name := range names {
		if name != "" {
			need(b.values[name] != nil, "the tensor %q comes from no earlier node, or is an output that Pith does not compute", name)
			v := *b.values[name]
			v.sole = v.sole && b.readers[name] <= 1
			values[i] = &v
		}
	}
	return values
}

// logits returns the last layer, which gives a value as flat floats.
func (b *builder) logits(x *value) *layer {
	b.node = &node{op: "output", name: "logits"}
	defer func() { b.node = nil }()
	if x.scores != nil {
		b.note("the file's last Softmax or LogSoftmax is left out, so that the model gives logits")
		x = x.scores
	}
	need(x.layer != nil, "it does not depend on the image")
	need(slices.Max(append([]int{1}, x.dims...)) == x.count(), "it has the shape %v, but a classifier gives one number for each class", x.dims)
	last := b.arrange(x.reshaped(x.count()), frame{{0}}, true)
	switch {
	case last.Grid == nil:
	case last.keepsGrid():
		last = b.add(identity, last)
		last.Reach = last.inputs[0].Grid
	default:
		last.Grid, last.Reach = nil, last.Grid
	}
	return last
}
