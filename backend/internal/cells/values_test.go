package cells

import (
	"slices"
	"testing"

	"pith/backend/protocol"
)

func TestTensors(t *testing.T) {
	b := newBook(t)
	b.run("t = tensor([[1, -2.5, 3], [0.5, 5, -6]])")
	b.gives(map[string]string{
		"t.shape, len(t), t.size, t[1][2], t[-1], t[::-1][0]": "(2, 3) 2 6 -6.0 tensor([0.5, 5, -6]) tensor([0.5, 5, -6])",
		"(2 * t + 1).tolist()":                                "[[3.0, -4.0, 7.0], [2.0, 11.0, -11.0]]",
		"1 - t[0], 6 / t[1], -t[0], t[0] // 2, t[0] % 2":      "tensor([0, 3.5, -2]) tensor([12, 1.2, -1]) tensor([-1, 2.5, -3]) tensor([0, -2, 1]) tensor([1, 1.5, 1])",
		"t / t.abs().max(axis=1, keepdims=True) * 6":          "tensor([[2, -5, 6], [0.5, 5, -6]])",
		"t.round(), t.clip(-1, 2), t.clip(max=0)":             "tensor([[1, -2, 3], [0, 5, -6]]) tensor([[1, -1, 2], [0.5, 2, -1]]) tensor([[0, -2.5, 0], [0, 0, -6]])",
		"t.gt(0).sum(), t.lt(t[0]), t.eq(5).mean(axis=0)":     "4.0 tensor([[0, 0, 0], [1, 0, 1]]) tensor([0, 0.5, 0])",
		"t.sum(axis=0), t.min(axis=-1), t.sum(axis=[0, 1])":   "tensor([1.5, 2.5, -3]) tensor([-2.5, -6]) 1.0",
		"t.argmax(axis=1).tolist(), tensor([1, 5]).std()":     "[2, 1] 2.0",
		"t.reshape(3, -1)[1], t.reshape([6]).shape":           "tensor([3, 0.5]) (6,)",
		"t == t * 1, t != t + 1, [x for x in t[0]]":           "True True [1.0, -2.5, 3.0]",
		"json.encode(t), tensor([t[0], t[0]]).shape":          "[[1.0,-2.5,3.0],[0.5,5.0,-6.0]] (2, 3)",
		"tensor(range(1000)), tensor([4]).sqrt()":             "tensor([0, 1, 2, ..., 997, 998, 999]) tensor([2])",
	})
	b.refuses(map[string]string{
		"t + tensor([1, 2])":           "the shapes [2 3] and [2] do not match",
		"t + 'a'":                      "unknown binary op",
		"t < t":                        "use a.gt(b)",
		"t.sum(axis=2)":                "axis must name each of 0 to 1",
		"t.reshape(4, -1)":             "do not fill",
		"t.reshape(-1, -1)":            "do not fill",
		"tensor([[1], [2, 3]])":        "where a list of 1 belongs",
		"tensor([1, 'a'])":             `"a" where a number belongs`,
		"tensor([])":                   "must hold 1 to",
		"tensor('abc')":                "where a number belongs",
		"l = [0]\nl[0] = l\ntensor(l)": "at most 16 axes",
		"tensor(range(20000)).reshape(-1, 1) + tensor(range(20000))": "would make more than",
	})
	b.run("t")
	if o := b.outputs[0]; o.Kind != protocol.KindTensor || !slices.Equal(o.Shape, []int{2, 3}) || o.Table.Rows() != 6 {
		t.Errorf("a tensor shows as %+v", o)
	}
}

func TestTables(t *testing.T) {
	b := newBook(t)
	b.run(`t = table([{"a": 1, "b": "x"}, {"c": 0.5, "a": 2}, {"b": 3}])`)
	b.gives(map[string]string{
		"t.columns, len(t)":                    `["a", "b", "c"] 3`,
		`t["a"], t["b"], t[-2]`:                `[1, 2, None] ["x", "", "3"] {"a": 2, "b": "", "c": 0.5}`,
		`[row["c"] for row in t], len(t.rows)`: "[None, 0.5, None] 3",
		`table([{"n": 1 << 60}])["n"]`:         `["1152921504606846976"]`,
		`"a" in t, "z" in t, len(table([]))`:   "True False 0",
	})
	b.refuses(map[string]string{`t["aa"]`: "did you mean a?", "t[3]": "no row 3", "table([1])": "a list of dicts"})
}

func TestDataAndModels(t *testing.T) {
	b := newBook(t)
	b.gives(map[string]string{
		"data.train_count, data.val_count, data.shape, data.classes[1], data.problems, data.test": "40 20 (1, 28, 28) Trouser [] None",
		"load_data('fashion-mini', val=0.2, test='fashion-mini').test.val_count":                  "1000",
		"synthetic_data((3, 8, 9), 4, 12).shape":                                                  "(3, 8, 9)",
		// LeNet-5 has 156 + 2,416 + 48,120 + 10,164 + 850 parameters, and 117,600 + 240,000 + 48,000 + 10,080 + 840 MACs.
		`fresh.params, fresh.macs, sum(fresh.layers["params"])`:              "61706 416520 61706",
		"fresh.weights['conv1.weight'].shape, list(fresh.weights)[:2]":       `(6, 1, 5, 5) ["conv1.weight", "conv1.bias"]`,
		"fresh.classes == data.classes, len(fresh.mean), len(fresh.history)": "True 1 0",
	})
	b.run("zeroed = fresh.with_weights({'fc3.weight': fresh.weights['fc3.weight'] * 0, 'fc3.bias': tensor([0] * 9 + [1])})")
	b.run("e = evaluate(zeroed, data, batch=3, top_k=2)")
	b.gives(map[string]string{
		"fresh.weights['fc3.weight'].abs().max() > 0":                        "True",
		"e.top1, e.topk, e.count, e.recall[9], e.precision[9]":               "10.0 20.0 20 100.0 10.0",
		"e.confusion[0].tolist()":                                            "[0, 0, 0, 0, 0, 0, 0, 0, 0, 2]",
		"round(e.loss - math.log(9 + math.e), 6)":                            "-0.1",
		"predict(zeroed, data).labels[:2], predict(zeroed, data).names[0]":   "[9, 9] Ankle boot",
		"predict(zeroed, synthetic_data((3, 9, 9), 50, 50)).logits.shape[1]": "10",
	})
	b.run("q = quantize(fresh, data, method='minmax')")
	b.gives(map[string]string{"q.weights['fc3.weight'].abs().max(), q.bytes < fresh.bytes / 3": "127 True"})
	b.refuses(map[string]string{
		"fresh.with_weights({'fc3.wieght': tensor([1])})":             `the nearest is "fc3.weight"`,
		"fresh.with_weights({'fc3.bias': tensor([1])})":               "has the shape [1], but its layer needs [10]",
		"fresh.with_weights({'fc3.bias': tensor([1] * 10) / 0})":      "NaN or infinity",
		"fresh.with_weights({'fc3.bias': [1] * 10})":                  "must be a tensor",
		"q.with_weights({'fc3.weight': q.weights['fc3.weight'] * 2})": "round and clip",
		"train(q, data)":             "integer model",
		"benchmark(q, mode='train')": "integer model",
		"quantize(q, data)":          "int8 already",
	})
	for _, value := range []string{"data", "fresh", "e", "fresh.history", "benchmark(fresh, batch=2, mode='train')"} {
		if b.run(value); !slices.ContainsFunc(b.outputs, func(o protocol.Output) bool { return o.Kind == protocol.KindTable }) {
			t.Errorf("%s shows as %+v", value, b.outputs)
		}
	}
}

func TestCompare(t *testing.T) {
	b := newBook(t)
	b.run(`def always(label):
    return fresh.with_weights({"fc3.weight": fresh.weights["fc3.weight"] * 0, "fc3.bias": tensor(range(10)).eq(label)})
t = compare({"bags": always(8)}, always(8), always(0), data=data)
t`)
	if len(b.outputs) < 2 || b.outputs[len(b.outputs)-1].Charts[0].Label != "model" {
		t.Errorf("the comparison shows as %+v", b.outputs)
	}
	b.gives(map[string]string{
		`t["model"], t["top1"], t["drop"], t["recall_drop"]`:                     `["bags", "lenet", "lenet #3"] [10.0, 10.0, 10.0] [0.0, 0.0, 0.0] [0.0, 0.0, 100.0]`,
		`t[0]["bytes"] == fresh.bytes, min(t["latency_ms"]) > 0, t[0]["device"]`: "True True cpu",
	})

	b.run("q = quantize(fresh, data, method='minmax')")
	value := func(name string) *modelValue { return b.scope[name].(object).subject.(*modelValue) }
	entrants := []entrant{{"float", value("fresh")}, {"int8", value("q")}}
	want := []string{"int8 is slower than float on this device: one image takes 1.50 times as long"}
	if slower, faster := slowdowns(entrants, []float64{2, 3}), slowdowns(entrants, []float64{3, 2}); !slices.Equal(slower, want) || faster != nil {
		t.Errorf("got %q and %q", slower, faster)
	}
}
