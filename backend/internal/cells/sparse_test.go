package cells

import (
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/protocol"
)

func (b *book) notesHave(parts ...string) {
	b.Helper()
	for _, part := range parts {
		if notes := b.shown(protocol.KindNote); !strings.Contains(notes, part) {
			b.Errorf("the notes lack %q:\n%s", part, notes)
		}
	}
}

func TestSparsifySaysWhatBecameOfEachLayer(t *testing.T) {
	b := newBook(t)
	b.run(`
def net(x):
    for channels in [24, 64, 512, 16]:
        x = nn.conv(x, channels, 1)
    return nn.dense(nn.flatten(nn.global_pool(nn.conv(x, 16, 3, groups=16))), 10)
sparse = sparsify(build_model(net, synthetic_data((3, 4, 4), 10, 10)))`)
	b.notesHave(
		"4 of the 6 conv and dense layers have a mask", "dense kernels, so the model is no faster",
		"left dense, because 3 inputs do not divide by 4: conv1\n",
		"2:4, but not for sparse tensor cores, because 24 inputs do not divide by 16: conv2\n",
		"2:4, in sizes that suit sparse tensor cores: conv3, conv4\n",
		"left dense, because a group's 1 input does not divide by 4: conv5\n",
		"because 10 outputs do not divide by 8",
	)
	b.gives(map[string]string{
		`sparse.sparsity["zeros"]`:            "[0.0, 50.0, 50.0, 50.0, 0.0, 50.0]",
		`sparse.sparsity["pattern"][:2]`:      `["dense", "2:4"]`,
		`sparse.sparsity["tensor_cores"][:3]`: `["no: 3 inputs do not divide by 4", "no: 24 inputs do not divide by 16", "yes"]`,
	})
}

func TestPatternsAndCentresInCells(t *testing.T) {
	b := newBook(t)
	b.run(`
mask = fresh.weights["fc2.weight"].abs().gt(0.05)
masked = sparsify(fresh, {"conv1": 0.5, "fc1": "2:4", "fc2.weight": mask}, method="mask_2d_best")
shared = cluster(masked, 3, skip=["conv2"])`)
	b.notesHave("4 of the 5 conv and dense layers now share at most 8 values", "left alone, as skip says: conv2")
	b.run(`
recipe = dict(epochs=2, batch=16, optimizer=optim.adam())
tuned = train(train(shared, data, stop_after=1, **recipe), data, resume=True, **recipe)`)
	b.gives(map[string]string{
		`tuned.weights == train(shared, data, **recipe).weights`: "True",
		`masked.lineage[-1]`:                                          `sparsify(model, pattern={"conv1": 0.5, "fc1": "2:4", "fc2.weight": ...}, method="mask_2d_best")`,
		`tuned.weights["fc2.weight"].abs().gt(0) == mask`:             "True",
		`tuned.sparsity["pattern"]`:                                   `["unstructured", "dense", "2:4", "unstructured", "dense"]`,
		`tuned.sparsity["centres"]`:                                   "[8, 0, 8, 8, 8]",
		`tuned.weights["fc1.weight"] == shared.weights["fc1.weight"]`: "False",
		`sparsify(fresh, 0.75).sparsity["zeros"][1:]`:                 "[75.0, 75.0, 75.0, 75.0]",
	})
	b.refuses(map[string]string{
		`sparsify(fresh, "2-4")`:                           "did you mean 2:4?",
		`sparsify(fresh, 1)`:                               "not including, 1",
		`sparsify(fresh, {1: 0.5})`:                        "keys must be names of layers",
		`sparsify(fresh, {"fc1": 50})`:                     `pattern["fc1"] must be`,
		`sparsify(fresh, {"fc9": 0.5})`:                    `pattern names "fc9"`,
		`sparsify(fresh, {"fc1": mask})`:                   "the pattern for fc1 must be a mask of its weights' shape",
		`sparsify(fresh, {"fc2": mask / 2})`:               "a mask of 0 and 1",
		`sparsify(fresh, 0.5, method="mask_2d_best")`:      `only the pattern "2:4" has a method`,
		`cluster(fresh, 0)`:                                "bits must be a whole number from 1 to 8",
		`sparsify(quantize(fresh, data, method="minmax"))`: "and then quantize or freeze the result",
	})
}

// weightsOf returns the weights of a value's conv and dense layers.
func (b *book) weightsOf(name string) (all []*model.Tensor) {
	value, _ := modelKind.convert(b.scope[name])
	m := value.(*modelValue)
	for _, layer := range m.FilterLayers() {
		all = append(all, m.RealWeights(m.Layer(layer)))
	}
	return all
}

// The pattern is read from the weights themselves, since a file from elsewhere has no masks.
func TestPassesComposeAndKeepTwoZerosInEveryFour(t *testing.T) {
	b := newBook(t)
	b.run(`
def net(x):
    x = nn.relu(nn.batch_norm(nn.conv(nn.max_pool(x, 2), 16, 3)))
    x = nn.relu(x + nn.batch_norm(nn.conv(nn.relu(nn.batch_norm(nn.conv(x, 32, 3))), 16, 3)))
    return nn.dense(nn.flatten(nn.max_pool(x, 7)), 10)
base = train(build_model(net, data), data, batch=8, slimming=1e-3)
pruned = prune(base, ratio=0.5, scope="layer", round_to=4)
sparse = sparsify(pruned)
recipe = dict(epochs=3, batch=8, teacher=base, optimizer=optim.sgd(lr=0.02, momentum=0.9, weight_decay=0.05))
stopped = train(sparse, data, stop_after=2, **recipe)
resumed = train(stopped, data, resume=True, **recipe)
fake = train(fake_quantize(resumed, data), data, batch=8)
frozen = freeze(fake)
export(frozen, "m.onnx")
export(frozen, "m.safetensors")
export(frozen, "m.tflite")
from_onnx, from_own = load_model("m.onnx"), load_model("m.safetensors")
late = freeze(train(cluster(sparsify(fake_quantize(pruned, data)), 4), data, batch=8))
calibrated = quantize(resumed, data)`)
	b.gives(map[string]string{
		"resumed.weights == train(sparse, data, **recipe).weights": "True",
		"pruned.macs < base.macs / 2, frozen.sparsity['pattern']":  `True ["dense", "2:4", "2:4", "2:4"]`,
	})
	pruned := b.weightsOf("pruned")
	for _, name := range []string{"sparse", "stopped", "resumed", "fake", "frozen", "from_onnx", "from_own", "late", "calibrated"} {
		weights := b.weightsOf(name)
		if len(weights) != len(pruned) {
			t.Fatalf("%s has %d layers with filters, want %d", name, len(weights), len(pruned))
		}
		for i, w := range weights {
			if !slices.Equal(w.Shape, pruned[i].Shape) {
				t.Fatalf("layer %d of %s has the shape %v, want %v", i, name, w.Shape, pruned[i].Shape)
			}
			places := w.Len() / w.Shape[0] / w.Shape[1]
			kept, all := make([]int, (w.Len()+3)/4+places), 0
			for j, x := range w.F32 {
				if x != 0 {
					kept[j/(4*places)*places+j%places]++
					all++
				}
			}
			if i > 0 && (slices.Max(kept) > 2 || all < w.Len()*2/5) {
				t.Errorf("layer %d of %s keeps up to %d of four, and %d of %d in all", i, name, slices.Max(kept), all, w.Len())
			}
		}
	}
}
