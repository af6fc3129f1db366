package cells

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.starlark.net/starlark"

	"pith/backend/internal/optim"
	"pith/backend/protocol"
)

func TestUpdateArgumentsReachTheOptions(t *testing.T) {
	type o = optim.Options
	b := newBook(t)
	var got o
	probe := b.session.bind(&function{
		name: "probe", params: []parameter{{"model", modelKind, ""}}, options: append(updateParameters(), parameter{"slimming=0", nonNegative, ""}),
		run: func(c *cell, a arguments) (_ any, err error) {
			got, _, err = c.updateOptions(a, get[*modelValue](a, "model").Model)
			return 0, err
		},
	})
	b.scope["probe"] = probe
	b.run(`net, bare = build_model("resnet20", data), optim.sgd(0.1, 0, 0, False)`)
	for arguments, want := range map[string]o{
		"optimizer=optim.sgd()": optim.Usual(),
		"optimizer=optim.sgd(decay_all=False, decay_biases=True, nesterov=True)": {Momentum: 0.9, WeightDecay: 5e-4, DecayBiases: true, Nesterov: true},
		"optimizer=optim.adam()": {Method: optim.Adam, Momentum: 0.9, Memory: 0.999, Epsilon: 1e-8, DecayAll: true},
		"optimizer=optim.adamw(0.1, [0.5, 0.25], 1, bias_correction=False)": {
			Method: optim.AdamW, Momentum: 0.5, Memory: 0.25, Epsilon: 1, WeightDecay: 0.01, DecayAll: true, Uncorrected: true,
		},
		"optimizer=optim.rmsprop(momentum=0.5, eps_inside=True)": {Method: optim.RMSProp, Momentum: 0.5, Memory: 0.99, Epsilon: 1e-8, DecayAll: true, EpsilonInside: true},
		"optimizer=optim.lars(eps=0.5, cap_trust=True)":          {Method: optim.LARS, Momentum: 0.9, WeightDecay: 5e-4, Trust: 0.001, Epsilon: 0.5, CapTrust: true},
		"optimizer=optim.thor(frequency=834)": {
			Method: optim.THOR, Momentum: 0.9, WeightDecay: 5e-4, DecayAll: true, Curvature: optim.Curvature{Damping: 0.03, Decay: 0.5, Frequency: 834, Block: 128},
		},
		"optimizer=bare, clip=2, centralize=True, loss_scale=128": {Clip: 2, Centralize: true, Scale: optim.Scale{Initial: 128}},
		"optimizer=bare, loss_scale=optim.dynamic_scale()":        {Scale: optim.UsualScale()},
		"optimizer=bare, loss_scale=optim.dynamic_scale(128, backoff=0.8, patience=2)": {
			Scale: optim.Scale{Initial: 128, Growth: 2, Backoff: 0.8, Interval: 1000, Patience: 2},
		},
		`optimizer=bare, gradient_freezing=optim.gradient_freezing(order="cycle")`: {Freezing: optim.Freezing{Share: 0.3, Groups: 10, Cycle: true}},
		`optimizer=bare, frozen=["layer1.0", "conv1", "layer1.0.bn2"]`: {
			Frozen: []string{"conv1", "layer1.0.conv1", "layer1.0.bn1", "layer1.0.conv2", "layer1.0.bn2"},
		},
	} {
		want.Accumulate = 1
		if b.run("probe(net, " + arguments + ")"); !cmp.Equal(want, got) {
			t.Errorf("%s: %s", arguments, cmp.Diff(want, got))
		}
	}
}

func TestWrongUpdateArgumentsAreNamed(t *testing.T) {
	newBook(t).refuses(map[string]string{
		"optim.adam(betas=(0.9, 0.99, 0.9))":                                                 "betas must be two numbers",
		"optim.adam(betas=(0.9, 1))":                                                         "betas must be two numbers",
		"optim.rmsprop(eps=0)":                                                               "eps must be a number of at least 1e-30",
		"optim.lars(momentum=0, nesterov=True)":                                              "nesterov needs a momentum above 0",
		"optim.thor(frequency=0)":                                                            "frequency must be a whole number from 1",
		"optim.dynamic_scale(backoff=1)":                                                     "backoff must be a number between 0 and 1",
		"train(fresh, data, loss_scale=0)":                                                   "or optim.dynamic_scale(), not 0",
		"train(fresh, data, clip=0)":                                                         "clip must be a number above 0",
		`train(fresh, data, frozen=["conv"])`:                                                `frozen names "conv", which is no layer with weights (did you mean conv1?)`,
		`train(fresh, data, frozen="batch_norm")`:                                            "the model has no batch norm",
		`train(fresh, data, frozen=["conv1", "conv2", "fc1", "fc2", "fc3"])`:                 "frozen leaves no layer to train",
		`train(fresh, data, frozen="backbone", gradient_freezing=optim.gradient_freezing())`: "needs at least two conv or dense layers that learn",
	})
}

func TestAFrozenBackboneKeepsEveryTensor(t *testing.T) {
	b := newBook(t)
	b.run(`net = build_model("resnet20", data)` + "\n" +
		`tuned = train(net, data.sample(train=10, val=10), frozen="backbone", precision="fp16", optimizer=optim.adamw())`)
	if notes := b.shown(protocol.KindNote); !strings.Contains(notes, "the first that learns is fc") {
		t.Error(notes)
	}
	b.gives(map[string]string{"sorted([k for k in net.weights if net.weights[k].tolist() != tuned.weights[k].tolist()])": `["fc.bias", "fc.weight"]`})
}

// docs/optimizers.md has the wider search, in which these were SGD's best settings.
func TestTHORNeedsFewerStepsThanSGD(t *testing.T) {
	b := newBook(t)
	b.run(`
mini = load_data("fashion-mini").sample(train=3000, val=10)
def loss(epochs, optimizer):
    return train(fresh, mini, epochs=epochs, batch=64, optimizer=optimizer).history[-1]["loss"]
thor = loss(4, optim.thor())
sgd = min([loss(5, optim.sgd(lr, nesterov=True)) for lr in (0.07, 0.1)])`)
	thor, _ := starlark.AsFloat(b.scope["thor"])
	sgd, _ := starlark.AsFloat(b.scope["sgd"])
	t.Logf("the loss is %.3f after 4 epochs of THOR, and %.3f after 5 of SGD", thor, sgd)
	if thor >= sgd {
		t.Fail()
	}
}
