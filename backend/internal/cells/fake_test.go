package cells

import (
	"strings"
	"testing"

	"pith/backend/protocol"
)

func TestQuantizationAwareTraining(t *testing.T) {
	b := newBook(t)
	notes := func(source string, wants ...string) {
		t.Helper()
		b.run(source)
		for _, want := range wants {
			if !strings.Contains(b.shown(protocol.KindNote), want) {
				t.Errorf("%s notes %q; want %q", source, b.shown(protocol.KindNote), want)
			}
		}
	}
	notes(`blind = fake_quantize(fresh)`+"\n"+`evaluate(blind, data)`, "6 ranges of lenet fake-quantized were never observed")
	const call = `fake = fake_quantize(fresh, data, activations="range_abs_max", weight_bits=4, activation_bits=6, skip=["fc1"])`
	notes(call, "the model is untrained")
	notes(call, "a stored result", "the model is untrained")
	notes(`tuned = train(fake, data, batch=20, frozen=["conv1"])`, "2 ranges belong to frozen layers")
	notes(`small = freeze(tuned)`, "added 1 clip layers")
	b.run(`export(tuned, "tuned.safetensors")`)
	b.gives(map[string]string{
		`[int(small.weights[n + ".weight"].abs().max()) for n in ["conv1", "fc1"]]`:                                      "[7, 0]",
		`[tuned.weights[n + ".quant.range"].tolist()[3] for n in ["relu1", "relu3"]]`:                                    "[1.0, 3.0]",
		`predict(freeze(load_model("tuned.safetensors")), data).logits.tolist() == predict(small, data).logits.tolist()`: "True",
		`len(small.history), small.lineage[-1][:7]`:                                                                      "1 freeze(",
		`evaluate(freeze(train(blind, data, batch=20)), data).count`:                                                     "20",
	})
	b.refuses(map[string]string{
		`freeze(blind)`:                       "never observed (input.quant, relu1.quant",
		`freeze(fresh)`:                       "no quantizers",
		`fake_quantize(fake)`:                 "fake-quantized already",
		`fake_quantize(small)`:                "an integer one",
		`fake_quantize(fresh, weight_bits=1)`: "from 2 to 8",
		`fake_quantize(fresh, activations="moving_average_absmax")`: `"moving_average_abs_max"`,
		`fake_quantize(fresh, skip=["relu1"])`:                      "no conv or dense layer",
		`train(blind, data, frozen="backbone")`:                     "the range of input.quant was never observed",
	})
}
