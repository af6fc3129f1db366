package cells

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/lang"
	"pith/backend/protocol"
	"pith/internal/assist"
	"pith/internal/steps"
)

// tiny lists the settings that make a step's cell run in an instant.
var tiny = []struct {
	setting *regexp.Regexp
	instead string
}{
	{regexp.MustCompile(`load_data\("fashion-mini"\)`), "few_images"},
	{regexp.MustCompile(`epochs=\w+`), "epochs=1"},
	{regexp.MustCompile(`max_drop=1, minutes=2`), "max_drop=100, minutes=0.0001"},
}

// untimed stands in for the functions that measure for a second. These do all else that those do with a model.
const untimed = `
benchmark, profile = program, program
def compare(models, data):
    return [evaluate(m, data) for m in models.values()]
`

// stepBook is a notebook that is made of steps alone.
type stepBook struct {
	book
	catalog *protocol.Catalog
	sources []string
	titles  []string
}

func newStepBook(t *testing.T, setup string) stepBook {
	b := stepBook{book: *newBook(t), catalog: new(Catalog())}
	clear(b.scope)
	b.run(`few_images = load_data("fashion-mini").sample(train=10, val=20)` + setup)
	return b
}

// then returns a copy of the notebook in which the step has been added and run.
func (b stepBook) then(step steps.Step) stepBook {
	b.Helper()
	above := assist.NewScope(b.catalog)
	for _, source := range b.sources {
		above.Add(source, nil)
	}
	source := step.Write(above, b.sources)
	b.scope, b.sources, b.titles = maps.Clone(b.scope), append(slices.Clip(b.sources), source), append(slices.Clip(b.titles), step.Title)
	defines, _ := lang.Names(source)
	if i := slices.IndexFunc(defines, above.Has); i >= 0 {
		b.Errorf("%q takes the name %s a second time", b.titles, defines[i])
	}
	for _, t := range tiny {
		source = t.setting.ReplaceAllString(source, t.instead)
	}
	if _, err := b.try(source); err != nil {
		b.Fatalf("%q: %v, at the end of\n%s", b.titles, err, strings.Join(b.sources, "\n---\n"))
	}
	return b
}

func TestStepsRunInTheOrderOfTheMenu(t *testing.T) {
	t.Parallel()
	b := newStepBook(t, "")
	for _, step := range steps.Find("") {
		if b = b.then(step); len(b.outputs) == 0 {
			t.Errorf("%s shows nothing", step.Title)
		}
	}
}

func TestEveryStepRunsFirstAndAfterEveryOther(t *testing.T) {
	t.Parallel()
	empty := newStepBook(t, untimed)
	// Many steps leave the same names behind, and so lead to the same cells.
	seen := map[string]bool{}
	for _, first := range steps.Find("") {
		b := empty.then(first)
		if names := strings.Join(b.scope.Keys(), " "); !seen[names] {
			seen[names] = true
			for _, second := range steps.Find("") {
				b.then(second)
			}
		}
	}
}

func TestStepsRunInAnyOrder(t *testing.T) {
	t.Parallel()
	empty := newStepBook(t, untimed)
	for seed := range uint64(2) {
		b, all := empty, steps.Find("")
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(all)) {
			b = b.then(all[i])
		}
	}
}

func TestStepsUseTheNotebooksOwnNames(t *testing.T) {
	const own = "clothes = load_data('fashion-mini')\nnet = train(build_model('lenet', clothes), clothes)\n"
	catalog := Catalog()
	for _, c := range []struct {
		above, below, query, want string
		ran                       []protocol.Value
	}{
		{above: own, query: "quantize", want: "int8 = quantize(net, clothes)\nint8"},
		{above: own + "digits = load_data('mnist')\nint8 = quantize(net, clothes)", query: "quantize", want: "int8_2 = quantize(net, clothes)\nint8_2"},
		{above: own, below: "trained = 1\nif x:\n    trained2 = 2", query: "train", want: "trained3 = train(net, clothes, epochs=10)"},
		{above: own + "epochs = param('epochs', 3)", query: "train", want: "trained = train(net, clothes, epochs=epochs)"},
		{below: "train(m, d, epochs=param('epochs', 3))", query: "parameter", want: `epochs2 = param("epochs2", 10, min=1, max=50)`},
		{above: own, query: "compare", want: "int8 = quantize(net, clothes)\n" + `compare({"net": net, "int8": int8}, data=clothes)`},
		{above: own + "net = quantize(net, clothes)", query: "evaluate", want: "scores = evaluate(net, clothes)\nscores"},
		{above: "m = train(build_model('lenet', load_data('mnist')), load_data('mnist'))", query: "analyze", want: "analyze(m, load_data('mnist'))"},
		{above: "d, m, q = mine()", query: "analyze", want: "analyze(m, d)", ran: []protocol.Value{
			{Name: "d", Type: "data"}, {Name: "m", Type: "model", Summary: "lenet: (1, 28, 28)"}, {Name: "q", Type: "model", Summary: "lenet int8: (1, 28, 28)"},
		}},
		{query: "export", want: `data = load_data("fashion-mini")` + "\n" + `model = build_model("lenet", data)` + "\n" +
			"trained = train(model, data, epochs=10)\n" + `export(trained, "trained.onnx")`},
	} {
		above := assist.NewScope(&catalog)
		above.Add(c.above, c.ran)
		if got := steps.Find(c.query)[0].Write(above, []string{c.above, c.below}); got != c.want {
			t.Errorf("%s, after\n%s\nwrites\n%s\nand not\n%s", c.query, c.above, got, c.want)
		}
	}
}
