package cells

import (
	"strings"
	"testing"

	"pith/backend/protocol"
)

const pruneHelpers = `
def widths(m):
    return [m.weights[name + ".weight"].shape[0] for name in ["conv1", "conv2", "fc1", "fc2", "fc3"]]
def norms(w, power=2):
    return [f.abs().sum() for f in w]
`

func TestPrune(t *testing.T) {
	b := newBook(t)
	b.run(pruneHelpers)
	b.gives(map[string]string{
		`widths(prune(fresh, ratio=0.5, scope="layer"))`:                                       "[3, 8, 60, 42, 10]",
		`widths(prune(fresh, ratio=0.5, method="random"))`:                                     "[3, 8, 120, 84, 10]",
		`widths(prune(fresh, ratio=0.5, method=norms, skip=["fc1"]))`:                          "[3, 8, 120, 42, 10]",
		`widths(prune(fresh, ratio=0.5, method=lambda w: tensor(norms(w))))`:                   "[3, 8, 60, 42, 10]",
		`widths(prune(fresh, ratio=0))`:                                                        "[6, 16, 120, 84, 10]",
		`widths(prune(fresh, ratio=0.99))[4]`:                                                  "10",
		`prune(fresh, keep_macs=0.5).macs <= fresh.macs / 2`:                                   "True",
		`prune(fresh, ratio=0.5, method=norms).lineage[-1]`:                                    "prune(model, ratio=0.5, method=norms)",
		`widths(freeze(prune(fake_quantize(fresh, data), data, ratio=0.5, scope="layer")))`:    "[3, 8, 60, 42, 10]",
		`widths(prune(cluster(sparsify(fresh), 4), data, ratio=0.5, scope="layer"))`:           "[3, 8, 60, 42, 10]",
		`widths(quantize(train(sparsify(prune(fresh, ratio=0.5, method=norms)), data), data))`: "[3, 8, 60, 42, 10]",
		`prune(fresh, ratio=0.5, method=lambda w, name: range(len(w)) if name == "conv1" else norms(w)).weights["conv1.bias"] == fresh.weights["conv1.bias"][3:]`: "True",
	})
	b.refuses(map[string]string{
		`prune(fresh)`:                                               "give either ratio",
		`prune(fresh, ratio=0.5, keep_macs=0.5)`:                     "give either ratio",
		`prune(fresh, ratio=1)`:                                      "ratio must be a number from 0 up to, but not including, 1",
		`prune(fresh, keep_macs=0)`:                                  "keep_macs must be a number above 0",
		`prune(fresh, data, keep_macs=0.001)`:                        "out of reach; ask for keep_macs=",
		`prune(fresh, ratio=0.5, method="conv_avrg")`:                "conv_avg",
		`prune(fresh, ratio=0.5, method="taylor")`:                   "give it data",
		`prune(quantize(fresh, data), ratio=0.5)`:                    "prune the float model, and then quantize it",
		`prune(fresh, ratio=0.5, method=lambda w: None)`:             "one number for each of the 6 filters of conv1, not None",
		`prune(fresh, ratio=0.5, method=lambda w: w)`:                "not a tensor of the shape (6, 1, 5, 5)",
		`prune(fresh, ratio=0.5, method=lambda w: ["a"] * 6)`:        "one number for each",
		`prune(fresh, ratio=0.5, method=lambda w: [])`:               "each of the 6 filters of conv1, not 0",
		`prune(fresh, ratio=0.5, method=lambda w: [float("nan")]*6)`: "scores must be finite",
		`prune(fresh, ratio=0.5, method=lambda w: fail("no"))`:       "given the weights of conv1 with the shape (6, 1, 5, 5)",
	})
}

func TestPruneWithDataIsStored(t *testing.T) {
	b := newBook(t)
	b.run(pruneHelpers)
	const call = `slim = prune(fresh, data, keep_macs=0.7)`
	first := b.run(call + "\nbefore = slim")
	notes := b.shown(protocol.KindNote)
	again := b.run(call)
	if stored := b.shown(protocol.KindNote); first.Keys[0] != again.Keys[0] || !strings.Contains(stored, "a stored result") ||
		!strings.Contains(notes, "by taylor") || !strings.HasSuffix(stored, notes) {
		t.Errorf("the notes were:\n%s\nand are now:\n%s", notes, stored)
	}
	b.run(`export(slim, "slim.safetensors")`)
	b.gives(map[string]string{`predict(load_model("slim.safetensors"), data).logits == predict(before, data).logits`: "True"})

	// A function's scores are in the key, and its name is not enough.
	rising := b.run(`prune(fresh, data, ratio=0.5, method=lambda w: range(len(w)))`)
	if falling := b.run(`prune(fresh, data, ratio=0.5, method=lambda w: range(len(w), 0, -1))`); rising.Keys[0] == falling.Keys[0] {
		t.Error("two scoring functions share a result")
	}
}
