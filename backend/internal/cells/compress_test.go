package cells

import (
	"strings"
	"testing"

	"pith/backend/protocol"
)

// newSmallBook has a small trained model, base, and the data that it learned from, clothes.
func newSmallBook(t *testing.T) *book {
	b := newBook(t)
	b.run(`
clothes = load_data("fashion-mini").sample(train=300, val=200)
def net(x):
    return nn.dense(nn.relu(nn.dense(nn.flatten(nn.max_pool(nn.relu(nn.conv(x, 4, 3, stride=2)), 2)), 32)), 10)
base = train(build_model(net, clothes), clothes, epochs=5, batch=32)`)
	return b
}

func TestCompressMeetsItsBudgetWithARecipeThatMakesItAgain(t *testing.T) {
	b := newSmallBook(t)
	const call = `best = compress(base, clothes, max_drop=3, max_recall_drop=20, max_bytes=base.bytes / 2)`
	b.run(call)
	notes, chart := b.shown(protocol.KindNote), b.outputs[0]
	if !strings.Contains(notes, "on 100 other validation images, which had no say") || !strings.Contains(notes, "compress: prune: ") ||
		chart.Kind != protocol.KindChart || chart.Table.Rows() < 5 {
		t.Fatalf("the notes are %s, and the first output is %+v", notes, chart)
	}
	b.run(`print(best.recipe)`)
	b.run(b.shown(protocol.KindText))
	b.gives(map[string]string{
		`predict(small, clothes).logits.tolist() == predict(best, clothes).logits.tolist()`:                           "True",
		`best.bytes == min([c["bytes"] for c in best.candidates if c["drop"] < 3.01 and c["recall_drop"] < 20.01])`:   "True",
		`[c["bytes"] for c in best.candidates if c["budget"] == "best"] == [best.bytes], best.bytes < base.bytes / 2`: "True True",
		`base.recipe, best.lineage[-1][:9]`: "None compress(",
	})
	if b.run(call); !strings.Contains(b.shown(protocol.KindNote), "a stored result") || !strings.HasSuffix(b.shown(protocol.KindNote), notes) {
		t.Errorf("the second time, the notes are %s", b.shown(protocol.KindNote))
	}
}

func TestCompressSaysWhatItCannotDo(t *testing.T) {
	b := newSmallBook(t)
	b.refuses(map[string]string{
		`compress(base, clothes, max_bytes=100, minutes=0.005)`: "nothing meets the budget. The nearest miss (",
		`compress(quantize(base, clothes), clothes)`:            "quantized already",
		`compress(base, clothes.sample(val=10))`:                "two validation images of a class",
		`compress(base, clothes, minimize="size")`:              `minimize must be "bytes", "macs" or "latency"`,
	})
	b.run(`print(compress(build_model("lenet", clothes), clothes.sample(val=20), minutes=1e-9).recipe)`)
	if notes := b.shown(protocol.KindNote); !strings.Contains(notes, "ran out after 0 candidates") || !strings.Contains(notes, "returned as it is") {
		t.Errorf("the notes are %s", notes)
	}
	if got := b.shown(protocol.KindText); !strings.HasPrefix(got, "# First give the name original to") || !strings.HasSuffix(got, "\nsmall = original") {
		t.Errorf("the recipe is %s", got)
	}
}

func TestAnalyzeAgreesWithTheCallsThatItStandsFor(t *testing.T) {
	b := newSmallBook(t)
	b.run("found = analyze(base, clothes, weight_bits=2, ratios=[0.5])\nfound")
	if caption := b.shown(protocol.KindTable); !strings.HasPrefix(caption, "On 200 validation images, top-1 is ") {
		t.Errorf("the caption is %s", caption)
	}
	b.gives(map[string]string{
		`[r["spared"] == evaluate(quantize(base, clothes, method="mse", weight_bits=2, skip=[r["layer"]]), clothes).top1 for r in found]`: "[True, True, True]",
		`[p == None for p in found["pruned_0.5"]]`: "[False, False, True]",
	})
	b.refuses(map[string]string{`analyze(base, clothes, ratios=[1])`: "shares between 0 and 1"})
}
