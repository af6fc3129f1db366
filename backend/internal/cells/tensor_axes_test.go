package cells

import (
	"runtime"
	"testing"
)

func TestTensorsAsLabsUseThem(t *testing.T) {
	b := newBook(t)
	b.run("t = tensor([[3, -1.5, 2], [0, 5, -6]])")
	b.gives(map[string]string{
		"t[0].floor(), t[0].ceil(), t[1].sign(), t[1].pow(2)":                      "tensor([3, -2, 2]) tensor([3, -1, 2]) tensor([0, 1, -1]) tensor([0, 25, 36])",
		"[round(x, 4) for x in [t.exp()[0][2], t.log()[1][1]]]":                    "[7.3891, 1.6094]",
		"t[0].ge(2), t[0].le(2), t[0].ne(2), t.argmin(axis=1).tolist()":            "tensor([1, 0, 1]) tensor([0, 1, 1]) tensor([1, 1, 0]) [1, 2]",
		"t.where(t.gt(0), -1), (30 / t[1]).where(t[1], 7)":                         "tensor([[3, -1, 2], [-1, 5, -1]]) tensor([7, 6, -5])",
		"t.transpose(), t.reshape(1, 2, 3).transpose(1, -1, 0).shape":              "tensor([[3, 0], [-1.5, 5], [2, -6]]) (2, 3, 1)",
		"t.take(-1, axis=1), t.take(range(1, 3), 1), t.flatten().take(4)":          "tensor([2, -6]) tensor([[-1.5, 2], [5, -6]]) 5.0",
		"t.sort(), t.sort(axis=0)[0], t[0].take(t[0].argsort()[1:])":               "tensor([[-1.5, 2, 3], [-6, 0, 5]]) tensor([0, -1.5, -6]) tensor([2, 3])",
		"tensor([1, math.nan, 1, 0]).argsort().tolist(), t.cumsum()[1]":            "[3, 0, 2, 1] tensor([0, 5, -1])",
		"t.matmul(t.transpose()), t.matmul(t[1]), t[1].matmul(t[1])":               "tensor([[15.25, -19.5], [-19.5, 61]]) tensor([-19.5, 61]) 61.0",
		"tensor([[[1, 2]], [[3, 4]]]).pad(1, 9)[1], t.pad(2).shape, t.pad(0) == t": "tensor([[9, 9, 9, 9], [9, 3, 4, 9], [9, 9, 9, 9]]) (6, 7) True",
		"t.argsort().sort()[0].tolist()":                                           "[0, 1, 2]",
	})
	b.refuses(map[string]string{
		"t.transpose(0, 0)":          "each of 0 to 1 once",
		"t.transpose(1)":             "each of 0 to 1 once",
		"t.take([0, 3], axis=1)":     "has the places 0 to 2, and not 3",
		"t.take([])":                 "places must be",
		"t.take(t[0])":               "places must be",
		"t.argsort(axis=2)":          "axis must be from -2 to 1",
		"t.matmul(t)":                "(..., k) needs (k, n)",
		"t.where(tensor([1, 0]), 0)": "do not match",
		"t[0].pad(1)":                "no rows and columns",
		"t.pad(1000).matmul(t.pad(1000).transpose())": "products",
	})
}

func TestActivationsAreWhatTheLayersCompute(t *testing.T) {
	b := newBook(t)
	b.run(`def at(layer):
    return activations(fresh, data, layer, index=3)
corner = at("input").pad(2).take(range(9, 14), 1).take(range(17, 22), 2)
by_hand = (fresh.weights["conv1.weight"][4] * corner).sum() + fresh.weights["conv1.bias"][4]`)
	b.gives(map[string]string{
		`at("input").shape, at("pool1").shape, at("fc1").shape`:                     "(1, 28, 28) (6, 14, 14) (120, 1, 1)",
		`abs(at("conv1")[4][9][17] - by_hand) < 1e-5`:                               "True",
		`(at("fc3").flatten() - predict(fresh, data).logits[3]).abs().max() < 1e-5`: "True",
	})
	b.refuses(map[string]string{`at("conv3")`: "conv1", `activations(fresh, data, "input", index=20)`: "counted from 0"})
}

func TestValidationLabelsGiveTheAccuracy(t *testing.T) {
	b := newBook(t)
	b.run("right = tensor(data.val_labels).eq(tensor(predict(fresh, data).labels))")
	b.gives(map[string]string{
		"abs(100 * right.mean() - evaluate(fresh, data).top1) < 1e-9, sorted(data.val_labels) == sorted(list(range(10)) * 2)": "True True",
	})
}

func TestHugeTensorsAreRefusedBeforeTheyAreMade(t *testing.T) {
	b := newBook(t)
	b.run("row = tensor(range(20000))\ncolumn = row.reshape(-1, 1)")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b.refuses(map[string]string{
		"row * column":    "would make more than",
		"row.pow(column)": "would make more than",
		"row[:9000].where(column[:9000], row[:2].reshape(2, 1, 1))": "would make more than",
		"column.matmul(row.reshape(1, -1))":                         "would make more than",
		"column.pad(6000)":                                          "would make more than",
		"column.pad(1 << 27)":                                       "would make more than",
		"row.reshape(1, -1).take([0] * 7000)":                       "would make more than",
		"row.take(range(1 << 40))":                                  "places must be",
		"row.reshape(range(1 << 27))":                               "at most 16",
		"row.sum(axis=range(1 << 27))":                              "at most 16",
		"tensor([row] * 7000)":                                      "list must hold 1 to",
	})
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 100<<20 {
		t.Errorf("refusing them took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}
