package cells

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"pith/backend/internal/array"
	"pith/backend/internal/inspect"
	"pith/backend/internal/model"
	"pith/backend/protocol"
	"pith/kernels"
)

// modelValue is a valid model, with what is worth working out only once.
type modelValue struct {
	*model.Model
	hash func() string
	// bytes and gzipBytes are the sizes of its ONNX file, plain and packed.
	bytes, gzipBytes func() (int, error)
	tensors          func() namedArrays
	// run is the call of train that the model came straight from, or nil.
	run *run
	// searched is the call of compress that it came straight from, or nil.
	searched *searched
}

// namedArrays reaches cells as a dict.
type namedArrays []namedArray

type namedArray struct {
	name  string
	array *array.Array
}

var modelKind = instance[*modelValue]("a model")

// newModel returns a model whose lineage is that of the one it came from, which may be nil, and then the call.
func newModel(m *model.Model, from *model.Model, call string) *modelValue {
	m = m.Clone()
	m.Lineage = []string{call}
	if from != nil {
		m.Arch, m.Lineage = from.Arch, slices.Concat(from.Lineage, m.Lineage)
	}
	return &modelValue{
		Model:     m,
		hash:      sync.OnceValue(m.Hash),
		bytes:     sync.OnceValues(func() (int, error) { return fileSize(m, ".onnx") }),
		gzipBytes: sync.OnceValues(func() (int, error) { return fileSize(m, ".onnx.gz") }),
		tensors:   sync.OnceValue(func() namedArrays { return weightArrays(m) }),
	}
}

// weightArrays returns the weights in the order of the layers.
func weightArrays(m *model.Model) (arrays namedArrays) {
	for i := range m.Layers {
		for _, p := range m.Layers[i].Params(model.Shape{}) {
			arrays = append(arrays, namedArray{p.Name, toArray(m.Weights[p.Name])})
		}
	}
	return arrays
}

func toArray(t *model.Tensor) *array.Array {
	switch t.Type() {
	case kernels.I8:
		return array.From(t.Shape, t.I8)
	case kernels.I32:
		return array.From(t.Shape, t.I32)
	}
	return array.From(t.Shape, t.F32)
}

// label names a model in a few words, such as "lenet sparse int8".
func (m *modelValue) label() string {
	var widths []int
	masked, shared := false, false
	for i := range m.Layers {
		l := &m.Layers[i]
		if masked, shared = masked || l.Masked, shared || l.Shared != 0; l.Integer || l.HasFilters() && l.Rule != "" {
			widths = append(widths, l.Width())
		}
	}
	slices.Sort(widths)
	widths = slices.Compact(widths)
	narrow, label := len(widths) > 0 && widths[0] < 8, m.Arch
	for _, trait := range []struct {
		has  bool
		word string
	}{
		{masked, "sparse"},
		{shared, "clustered"},
		{narrow, strings.ReplaceAll(strings.Trim(fmt.Sprint(widths), "[]"), " ", "/") + "-bit"},
		{m.Quantized() && !narrow, "int8"},
		{m.Quantized() && widths == nil, "with float weights"},
		{m.FakeQuantized(), "fake-quantized"},
	} {
		if trait.has {
			label += " " + trait.word
		}
	}
	return label
}

func (m *modelValue) cost() model.Cost {
	_, total := m.Costs()
	return total
}

func (m *modelValue) String() string {
	cost := m.cost()
	return fmt.Sprintf("<model %s: %v to %d classes, %s parameters, %s MACs>",
		m.label(), m.Input.Shape, cost.Output.C, protocol.Count(float64(cost.Params)), protocol.Count(float64(cost.MACs)))
}

func (m *modelValue) show(c *cell) error {
	c.showGraph(caption(m), inspect.Layers(m.Model))
	c.showTable(caption(m), m.layers())
	return nil
}

func (m *modelValue) layers() *protocol.Table {
	table := newTableBuilder(textColumn("name"), textColumn("kind"), textColumn("output"), countColumn("params"), countColumn("macs"),
		countColumn("bits"), percentColumn("zeros"))
	costs, _ := m.Costs()
	for i, l := range m.Layers {
		zeros := math.NaN()
		if w := m.Weights[l.Name+model.Weight]; l.HasFilters() {
			zeros = 100 * float64(w.Zeros()) / float64(w.Len())
		}
		table.add(l.Name, string(l.Kind), costs[i].Output.String(), costs[i].Params, costs[i].MACs, bitsOf(&l), zeros)
	}
	return table.Table
}

// bitsOf returns the bits of each of a layer's weights, or of the values that a quantizer gives. It is NaN for other layers.
func bitsOf(l *model.Layer) float64 {
	if l.Integer || l.Rule != "" && !l.Watch {
		return float64(l.Width())
	}
	return known(l.HasFilters(), float64(cmp.Or(l.Shared, 32)))
}

func (m *modelValue) class() class {
	return class{
		name: "model",
		help: "A graph of layers with its weights, its preprocessing and its class names. Nothing changes a model: " +
			"`train`, `quantize` and `with_weights` return new ones.",
		attributes: []attribute{
			{"params", "The number of learned values.", func() any { return m.cost().Params }},
			{"macs", "The multiply-adds of its convolutions and dense layers, for one image.", func() any { return m.cost().MACs }},
			{"bytes", "The size of its ONNX file.", func() any { return valueOrError(m.bytes()) }},
			{"gzip_bytes", "The size of its `.onnx.gz` file, in which a sparse model's zeros take little room.", func() any { return valueOrError(m.gzipBytes()) }},
			{"classes", "The name of each output. It is empty if they have none.", func() any { return m.Classes }},
			{"shape", "The (channels, height, width) of its input.", func() any { return toTuple(m.Input.Shape.C, m.Input.Shape.H, m.Input.Shape.W) }},
			{"mean", "What is subtracted from each channel, with pixels on the scale of 0 to 1.", func() any { return m.Input.Mean }},
			{"std", "What each channel is then divided by.", func() any { return m.Input.Std }},
			{"layers", "A table of each layer's `name`, `kind`, `output` shape, `params`, `macs`, `bits` (of its weights, of their indices if they are shared, " +
				"or of a quantizer's values) and `zeros` (the percentage of its weights that are zero).", func() any { return m.layers() }},
			{"weights", "A new dict of its tensors, with PyTorch's names and layouts. Changing the dict does not change the model: pass it to `with_weights`.", func() any { return m.tensors() }},
			{"sparsity", "A table of each conv and dense layer's `name`, `inputs`, `weights`, `zeros` in percent, `pattern`, shared `centres`, and whether it suits sparse `tensor_cores`.",
				func() any { return m.sparsity() }},
			{"lineage", "The calls that made it, oldest first.", func() any { return m.Lineage }},
			{"history", "A table of each epoch's `epoch`, `loss`, `top1`, `val_loss`, `val_top1`, `lr`, `seconds`, `topk`, `val_topk` and `images_per_s`.",
				func() any { return m.history() }},
			{"best_metrics", "A dict of the best value that the history has for each loss and accuracy, and for `images_per_s`.", m.bestMetrics},
			{"curve", "A table of every step of the call of `train` that it came from, with the history's first six columns.", m.curve},
			{"best", "The model after the epoch with the highest `val_top1`, the later of equals. It is `None` unless this one came from `train`.", m.bestOrNone},
			{"recipe", "Cell text that makes it again from the model that `compress` was given. It is `None` unless this one came from `compress`.",
				func() any { return m.searched.recipe() }},
			{"candidates", "The table of all that `compress` tried, or `None`.", func() any { return m.searched.candidates() }},
			{"checkpoints", "The models that `train` kept with their optimizer's state, oldest first. It can `resume` from each.", m.checkpoints},
		},
		methods: []*function{{
			name: "with_weights",
			help: "A model in which the tensors of a dict replace those of the same names. A layer's mask zeroes its new weights too. " +
				"A clustered layer stops sharing its weights if they have more values than it has centres. Integer weights must fit the layer's bits.",
			params: []parameter{{"weights", is[*starlark.Dict]("a dict of tensors by name"), ""}},
			run:    m.withWeights,
		}},
	}
}

func valueOrError[T any](v T, err error) any {
	if err != nil {
		return err
	}
	return v
}
