package cells

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pith/backend/internal/hub/hubtest"
	"pith/backend/protocol"
)

func TestImportedModelsTrainAndQuantize(t *testing.T) {
	b := newBook(t)
	b.run(`export(fresh, "ours.onnx")`)
	ours, err := os.ReadFile(filepath.Join(b.folder, "ours.onnx"))
	b.must(err)
	h := hubtest.Start(t)
	commit := h.Push("some/lenet", hubtest.Files{"lenet.onnx": bytes.Replace(ours, []byte("pith.format"), []byte("some.format"), 1)})

	const load = `theirs = load_model("hf:some/lenet", head_for=data)`
	b.run(load)
	for _, want := range []string{commit, "only divided by 255"} {
		if notes := b.shown(protocol.KindNote); !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}
	b.run(`more = load_data("fashion-mini").sample(train=600, val=100)
tuned = train(load_model("hf:some/lenet", classes=data.classes, mean=fresh.mean, std=fresh.std), more, epochs=8, batch=20, optimizer=optim.sgd(lr=0.03))
int8 = quantize(tuned, more, method="minmax")
export(int8, "int8.onnx")`)
	b.gives(map[string]string{
		`evaluate(int8, more).top1 > 50`: "True",
		`predict(load_model("int8.onnx"), more).logits.tolist() == predict(int8, more).logits.tolist()`:  "True",
		`predict(load_model("ours.onnx"), data).logits.tolist() == predict(fresh, data).logits.tolist()`: "True",
		`load_model("ours.onnx").classes == data.classes, load_model("ours.onnx").mean == fresh.mean`:    "True True",
	})
	b.refuses(map[string]string{
		`load_model("ours.onnx", size=64)`: "leave out size=",
		`load_model("m.onnx")`:             "there is no file m.onnx",
		`load_model("m.pth")`:              `torch.load("m.pth"`,
	})

	// A replay waits for no download.
	h.Push("some/other", hubtest.Files{"lenet.onnx": ours})
	h.Requests()
	for source, works := range map[string]bool{load: true, `load_model("hf:some/other")`: false} {
		_, err := b.session.Run(t.Context(), Cell{Source: source, Scope: b.scope, Replay: true})
		if asked := h.Requests(); (err == nil) != works || asked != nil {
			t.Errorf("replaying %s gives %v, after the requests %v", source, err, asked)
		}
	}
}
