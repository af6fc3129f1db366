package cells

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"pith/backend/internal/lang"
	"pith/backend/internal/testenv"
	"pith/backend/protocol"
)

// mine uses every layer and operator. testdata/own_model.py is the same model in PyTorch.
const mine = `
def mine(x):
    x = nn.relu(nn.batch_norm(nn.conv(x, 8, 3, 2, bias=False, name="stem"), epsilon=0.1))
    x = x + nn.conv(x, 8, (2, 3), groups=x.shape[0], dilation=(1, 2))
    x = x * nn.sigmoid(nn.dense(nn.global_pool(x), 8))
    x = nn.concat([nn.max_pool(x, 2), nn.avg_pool(x, 3, 2, padding="same"), nn.conv(x, 2, 4, stride=2, padding=1)])
    x = nn.conv(x, 6, 3, padding="valid") * 16
    x = nn.concat([f(x) for f in [nn.relu6, nn.leaky_relu, nn.elu, nn.tanh, nn.hard_sigmoid, nn.hard_swish, nn.silu, nn.gelu, nn.mish]])
    x = (1 - x) / (nn.softplus(x) + 2) - 3 / (4 + x * x) + -nn.leaky_relu(x, 0.3) / 5 - 0.5
    return nn.dense(nn.dropout(nn.flatten(x), 0.2), len(data.classes))
own = build_model(mine, data)`

func TestOwnArchitectureIsPyTorchs(t *testing.T) {
	python, b := testenv.Python(t, "torch", "safetensors"), newBook(t)
	writeStripes(b, 1)
	b.run(mine)
	b.run(`export(own, "own.safetensors")
print(own.mean[0], own.std[0], *predict(own, "stripes/across/0.png").logits.tolist()[0])`)
	args := []string{"testdata/own_model.py", filepath.Join(b.folder, "own.safetensors"), filepath.Join(b.folder, "stripes", "across", "0.png")}
	testenv.Run(t, python, append(args, strings.Fields(b.shown(protocol.KindText))...)...)
}

func TestOwnArchitectureTrainsAndLoads(t *testing.T) {
	b := newBook(t)
	b.run(`
def small(x):
    x = nn.relu(nn.conv(x, 8, 3, stride=2))
    nn.relu(nn.conv(x, 4, 1, name="conv2"))
    x = nn.max_pool(x + nn.batch_norm(nn.conv(x, 8, 3)), 2)
    print(x.shape, nn.flatten(x).shape)
    return nn.global_pool(nn.conv(x, 10, 7, padding=0))
m = build_model(small, data, zero_gamma=True)`)
	if text, note := b.shown(protocol.KindText), b.shown(protocol.KindNote); text != "(8, 7, 7) (392,)" || !strings.HasSuffix(note, "left out: conv2, relu2, flatten1") {
		t.Errorf("it prints %q and notes %q", text, note)
	}
	b.run(`export(train(m, data, epochs=10, batch=10, optimizer=optim.sgd(lr=0.02)), "small.safetensors")`)
	b.gives(map[string]string{
		"m.params": "4610", // 80 + 584 + 16 + 3930
		"m.weights['batch_norm1.weight'].abs().max()":                                                               "0.0",
		"m.lineage[0].startswith('build_model(small, ')":                                                            "True",
		"evaluate(load_model('small.safetensors'), data).top1 >= 40":                                                "True",
		"load_model('small.safetensors', head_for=synthetic_data((1, 28, 28), 3, 6)).weights['conv4.weight'].shape": "(3, 8, 7, 7)",
	})
}

func TestAMistakeFailsOnItsOwnLine(t *testing.T) {
	b := newBook(t)
	b.run("kept = []\ndef keep(x):\n    kept.append(x)\n    return nn.dense(x, 10)\nbuild_model(keep, data)\ndef block(x):\n    return nn.conv(x, 4, 3, groups=2)")
	for expression, want := range map[string]string{
		"nn.conv(x, 4, 29, padding=0)":       "nn.conv: its 29x29 window is larger than its 28x28 input",
		"nn.conv(x, 0, 3)":                   "channels must be a whole number from 1",
		"nn.conv(x, 4, (3, 3, 3))":           "kernel must be",
		"nn.conv(x, 4, 3, padding='sane')":   "did you mean same?",
		"nn.conv(nn.flatten(x), 4, 3)":       "conv needs a map",
		"nn.relu(nn.relu(x), name='relu1')":  `the name "relu1" is taken`,
		"nn.relu(data)":                      "x must be the x of an architecture's function",
		"nn.concat([x, nn.max_pool(x, 2)])":  "cannot join the shapes (1, 28, 28) and (1, 14, 14)",
		"x + nn.max_pool(x, 2)":              "cannot add the shapes (1, 28, 28) and (1, 14, 14)",
		"x / 0":                              "cannot divide an activation by 0",
		"x * math.inf":                       "must be a number",
		"x % 2":                              "activation % int",
		"x + kept[0]":                        "belongs to a model that is already built",
		"build_model(lambda y: y + x, data)": "belong to different calls of build_model",
		"block(x)":                           "2 groups do not divide 1 inputs and 4 filters (in block, on line 7 of the cell that defines it)",
		"[nn.relu(x) for _ in range(10001)]": "at most 10000 layers",
	} {
		_, err := b.try("def net(x):\n    y = " + expression + "\n    return nn.dense(y, 10)\nbuild_model(net, data)")
		var failure *lang.Error
		if !errors.As(err, &failure) || failure.Line != 2 || !strings.Contains(failure.Message, want) {
			t.Errorf("%s gives %#v; want %q on line 2", expression, err, want)
		}
	}
	b.refuses(map[string]string{
		"build_model(lambda x: None, data)":                               "must return the logits, not None; end it with: return nn.dense(x, 10)",
		"build_model(lambda x: nn.dense(x, 3), data)":                     "returns the shape (3), but the data has 10 classes",
		"build_model(lambda x: kept[0], data)":                            "belongs to another call of build_model",
		"build_model(lambda: 1, data)":                                    "accepts no arguments",
		"build_model(keep, data, multiplier=2)":                           "are for named architectures",
		"build_model(lambda x: -nn.dense(x, 10), data, cosine_head=True)": "whose last layer is dense",
		"nn.relu(kept[0])":                                                "already built",
	})
}
