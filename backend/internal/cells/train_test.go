package cells

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pith/backend/protocol"
)

// curve returns the table of the last cell's one chart.
func (b *book) curve() *protocol.Table {
	b.Helper()
	charts := slices.DeleteFunc(slices.Clone(b.outputs), func(o protocol.Output) bool { return o.Kind != protocol.KindChart })
	if len(charts) != 1 {
		b.Fatalf("there are %d charts", len(charts))
	}
	return charts[0].Table
}

func TestSchedules(t *testing.T) {
	b := newBook(t)
	const high, low = (1 + math.Sqrt2/2) / 2, (1 - math.Sqrt2/2) / 2
	for schedule, factors := range map[string][]float64{
		"schedules.cosine()":                 {1, high, 0.5, low},
		"schedules.cosine(warmup=1)":         {0.5, 1, 1, 0.5},
		"schedules.constant()":               {1, 1, 1, 1},
		"schedules.constant(warmup=4)":       {0.125, 0.25, 0.375, 0.5},
		"lambda step, total: 1 - step/total": {1, 0.75, 0.5, 0.25},
	} {
		b.run("train(fresh, data, epochs=2, batch=20, optimizer=optim.sgd(0.125), schedule=" + schedule + ")")
		for step, rate := range b.curve().Column("lr").Numbers {
			if math.Abs(rate/0.125-factors[step]) > 1e-6 {
				t.Errorf("%s has the rate %g at step %d, want a factor of %g", schedule, rate, step, factors[step])
			}
		}
	}
}

func TestEveryOptionReachesTheKeyAndTheWeights(t *testing.T) {
	b := newBook(t)
	keys, weights := map[string]string{}, map[string]string{}
	for _, options := range []string{
		"", "epochs=2", "seed=1", "smoothing=0.1", "augment=[transforms.flip()]", "augment=[transforms.pad_crop(1)]", "schedule=schedules.constant()",
		"optimizer=optim.sgd(lr=0.1)", "optimizer=optim.sgd(momentum=0.5)", "optimizer=optim.sgd(weight_decay=0)",
		"optimizer=optim.sgd(decay_all=False)", "optimizer=optim.sgd(nesterov=True)",
		"augment=[transforms.resized_crop()]", "augment=[transforms.resized_crop((0.5, 1))]", "augment=[transforms.rotate()]",
		"augment=[transforms.color_jitter()]", "augment=[transforms.color_jitter(0)]", "augment=[transforms.cutout()]",
		"augment=[transforms.cutout(chance=0.5)]", "balanced=True", "smoothing=0.1, smoothing_over='others'",
		"epochs=3, stop_after=1", "precision='bf16'", "precision='fp16'",
		"teacher=fresh", "teacher=build_model('lenet', data, seed=1)", "teacher=fresh, temperature=1", "teacher=fresh, teacher_weight=1",
	} {
		key := b.run("print(train(fresh, data, batch=16, " + options + ").weights['fc3.bias'].tolist())").Keys[0]
		if other, ok := keys[key]; ok {
			t.Errorf("%q and %q have one key", options, other)
		}
		if other, ok := weights[b.shown(protocol.KindText)]; ok {
			t.Errorf("%q and %q give the same weights", options, other)
		}
		keys[key], weights[b.shown(protocol.KindText)] = options, options
	}
}

func TestAStoredTrainingShowsAndRecordsThisCall(t *testing.T) {
	b := newBook(t)
	first := b.run("m = train(fresh, data, epochs=2, batch=16, schedule=schedules.constant(), optimizer=optim.sgd(lr=0.05))")
	streamed := b.curve()
	again := b.run("def flat(step, total):\n    return 1\nm = train(fresh, data, epochs=2, batch=16, schedule=flat)")
	if notes := b.shown(protocol.KindNote); !slices.Equal(first.Keys, again.Keys) || !strings.Contains(notes, "a stored result, made on cpu") {
		t.Errorf("a function with the same table has another key; the notes are %q", notes)
	}
	if diff := cmp.Diff(streamed, b.curve(), cmpopts.EquateNaNs()); diff != "" || streamed.Rows() != 6 {
		t.Errorf("the curves of %d points differ: %s", streamed.Rows(), diff)
	}
	b.run("more = quantize(train(m, data), data, method='minmax')")
	if notes := b.shown(protocol.KindNote); !strings.Contains(notes, "the default for a trained model") {
		t.Errorf("the notes are %q", notes)
	}
	const data = `load_data("fashion-mini").sample(train=40, val=20)`
	b.gives(map[string]string{
		"optim.sgd(0.1, nesterov=True), transforms.flip()":   "optim.sgd(lr=0.1, nesterov=True) transforms.flip()",
		`more.history["epoch"], len(fresh.history)`:          "[1, 2, 3] 0",
		`m.history[1]["val_top1"] == evaluate(m, data).top1`: "True",
		`"\n".join(more.lineage)`: `build_model("lenet", ` + data + ")\ntrain(model, " + data + ", epochs=2, batch=16, schedule=flat)\n" +
			"train(model, " + data + ")\nquantize(model, " + data + `, method="minmax")`,
	})
}
