package cells

import (
	"bytes"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"pith/backend/protocol"
)

// sureness is the softmax, as a cell would write it.
const sureness = `
def sure(p, image):
    row = p.logits.tolist()[image]
    return 100 / sum([math.exp(x - max(row)) for x in row])
`

func TestConfusionHoldsEveryImage(t *testing.T) {
	b := newBook(t)
	files := b.writePets(12, 0)
	b.run(`pets = load_data(val="pets")` + "\n" + fmt.Sprintf("m = build_model("+tinyNet+", pets)", 3) + sureness + "e = evaluate(m, pets)\ne")
	b.outputsOfKind(protocol.KindTable, 1)
	table := b.outputsOfKind(protocol.KindConfusion, 1)[0].Table
	var counts [3][3]int
	classes, pictures := table.Column("class").Texts[:3], 0
	for row, images := range table.Column("images").Numbers {
		actual, guess, file := int(table.Column("actual").Numbers[row]), int(table.Column("guess").Numbers[row]), table.Column("file").Texts[row]
		if counts[actual][guess] += int(images); file == "" {
			continue
		}
		if pictures++; !strings.Contains(file, classes[actual]) || !bytes.Equal(b.pixelsOfPNG(table.Column("picture").Texts[row]), files[file]) {
			t.Errorf("row %d is not %s", row, file)
		}
		b.gives(map[string]string{
			fmt.Sprintf("[(p.names[0], abs(sure(p, 0) - %g) < 0.01) for p in [predict(m, %q)]]", table.Column("confidence").Numbers[row], file): fmt.Sprintf("[(%q, True)]", classes[guess]),
		})
	}
	if b.gives(map[string]string{"e.confusion.tolist()": strings.ReplaceAll(fmt.Sprint(counts), " ", ", ")}); pictures != len(files) {
		t.Errorf("there are %d pictures", pictures)
	}

	// A replay reads no pixel for a picture: here there are none to read.
	b.scope["e"].(object).subject.(*evaluation).answers.images.Pixels = nil
	_, err := b.session.Run(t.Context(), Cell{Source: "show(pets)\npreview(pets)\ne", Scope: b.scope, Replay: true, Report: func(e protocol.Event) {
		t.Errorf("a replay shows %+v", e)
	}})
	b.must(err)
}

func TestChangesAgreeWithPredict(t *testing.T) {
	b := newBook(t)
	b.run(sureness + `
data = load_data("fashion-mini").sample(train=100, val=100)
net = lambda x: nn.dense(nn.flatten(x), 10)
before, other = [train(build_model(net, data, seed=s), data, batch=20, seed=s) for s in (0, 1)]

def backwards(m, name):
    export(m.with_weights({k: tensor(w.tolist()[::-1]) for k, w in m.weights.items()}), name)
    return load_model(name, classes=data.classes[::-1])

after = backwards(other, "other.safetensors")
p, q = predict(before, data), predict(after, data)
t = changes(before, after, data)
t`)
	if notes := b.shown(protocol.KindNote); len(b.run("changes(before, after, data)").Keys) != 2 {
		t.Errorf("the logits are not those of the store: %s", notes)
	}
	table, grid := b.outputsOfKind(protocol.KindTable, 1)[0].Table, b.outputsOfKind(protocol.KindPictures, 1)[0].Table
	if kinds := slices.Compact(slices.Clone(table.Column("change").Texts)); fmt.Sprint(kinds) != "[broken fixed still wrong]" || grid.Rows() != table.Rows() {
		t.Errorf("the kinds of change are %q, with %d pictures of %d", kinds, grid.Rows(), table.Rows())
	}
	d := b.scope["data"].(object).subject.(*dataValue)
	for row, image := range table.Column("image").Numbers {
		class, grey := d.Classes[d.Val.Labels[int(image)]], b.pixelsOfPNG(grid.Column("picture").Texts[row])
		for i, pixel := range d.Val.Pixels[int(image)*28*28:][:28*28] {
			if grey[3*i] != pixel || table.Column("class").Texts[row] != class || grid.Column("label").Texts[row] != class {
				t.Fatalf("row %d is not image %g, a %s", row, image, class)
			}
		}
	}
	b.gives(map[string]string{
		`sorted(t["image"]) == [i for i in range(100) if p.names[i] != q.names[i]]`:                                                            "True",
		`[r for r in t if (r["before"], r["after"]) != (p.names[r["image"]], q.names[r["image"]])]`:                                            "[]",
		`[r for r in t if abs(r["before_confidence"] - sure(p, r["image"])) + abs(r["after_confidence"] - sure(q, r["image"])) > 1e-6]`:        "[]",
		`[r for r in t if r["change"] != ("broken" if r["before"] == r["class"] else "fixed" if r["after"] == r["class"] else "still wrong")]`: "[]",
		`sum([{"fixed": 1, "broken": -1}.get(k, 0) for k in t["change"]]) == round(evaluate(after, data).top1 - evaluate(before, data).top1)`:  "True",
		`len(changes(other, after, data)), type(t), t == t`:                                                                                    "0 table True",
	})
	b.run(`export(t, "changes.csv")`)
	if lines := strings.Split(strings.TrimSpace(string(b.read("changes.csv"))), "\n"); len(lines) != 1+table.Rows() {
		t.Errorf("the file has %d lines", len(lines))
	}
	b.refuses(map[string]string{"changes(before, build_model('lenet', synthetic_data((1, 28, 28), 3, 3)), data)": "changes: after: data has 10 classes"})
}

func (b *book) identify(scope starlark.StringDict, file []byte) error {
	b.outputs = nil
	return b.session.Identify(b.Context(), scope, "dropped.png", file, func(e protocol.Event) { b.outputs = e.AddTo(b.outputs) })
}

func TestIdentify(t *testing.T) {
	b := newBook(t)
	file, pixels := noisePNG(12, 12, 99)
	b.write("dropped.png", file)
	b.run(sureness + fmt.Sprintf(`
export(build_model(`+tinyNet+`, synthetic_data((3, 12, 12), 3, 9)), "colour.onnx")
zoo = {"colour": [0, load_model("colour.onnx", color="bgr", classes=["a", "b", "c"])], "again": fresh}
four = build_model(`+tinyNet+`, synthetic_data((4, 2, 2), 2, 9))
a_loop = [fresh]
a_loop.append(a_loop)`, 3, 2))
	stored := func() (files int) {
		b.must(filepath.WalkDir(b.folder, func(_ string, _ fs.DirEntry, err error) error { files++; return err }))
		return files
	}
	before := stored()
	b.must(b.identify(b.scope, file))
	if failure := b.shown(protocol.KindError); !strings.HasPrefix(failure, "four cannot answer: ") || stored() != before {
		t.Errorf("the failure is %q, and %d files were made", failure, stored()-before)
	}
	cards := b.outputsOfKind(protocol.KindPictures, 2)
	if seen := b.pixelsOfPNG(cards[1].Table.Column("picture").Texts[0]); !bytes.Equal(seen, pixels) || cards[0].Table.Column("detail").Texts[0] != "28 × 28" {
		t.Error("the pictures are not as the models see them")
	}
	for i, name := range []string{"fresh", `zoo["colour"][1]`} {
		card := cards[i].Table
		b.run(fmt.Sprintf("p = predict(%s, 'dropped.png')\nbest, confidence = p.names[0], sure(p, 0)\np", name))
		if !strings.HasPrefix(cards[i].Text, name+" · ") || starlark.String(card.Column("guess_1").Texts[0]) != b.scope["best"] ||
			math.Abs(card.Column("confidence_1").Numbers[0]-float64(b.scope["confidence"].(starlark.Float))) > 1e-6 {
			t.Errorf("%s answers %q: %v, but predict gives %v", name, cards[i].Text, card.Columns[5:], b.scope["best"])
		}
		if shown := b.outputsOfKind(protocol.KindPictures, 1)[0].Table; fmt.Sprint(shown) != fmt.Sprint(card) || !strings.HasPrefix(b.shown(protocol.KindText), "<prediction ") {
			t.Errorf("the prediction of %s is not shown as its answer is", name)
		}
	}

	if err := b.identify(b.scope, file[:50]); fmt.Sprint(err) != "dropped.png: the file ends before the image does" {
		t.Errorf("half a picture gives %v", err)
	}
	if err := b.identify(starlark.StringDict{"data": b.scope["data"]}, file); !strings.Contains(fmt.Sprint(err), "there is no model") {
		t.Errorf("no model gives %v", err)
	}
	b.run(fmt.Sprintf("many = [build_model("+tinyNet+", data, seed=i) for i in range(15)]", 10))
	b.must(b.identify(starlark.StringDict{"many": b.scope["many"]}, file))
	if b.outputsOfKind(protocol.KindPictures, mostAsked); !strings.Contains(b.shown(protocol.KindNote), "only the first 12") {
		t.Errorf("the notes are %q", b.shown(protocol.KindNote))
	}

	b.run("p = predict(fresh, data)\np")
	labels := b.outputsOfKind(protocol.KindPictures, 1)[0].Table.Column("label").Texts
	b.gives(map[string]string{`"|".join(p.names)`: strings.Join(labels, "|")})
}
