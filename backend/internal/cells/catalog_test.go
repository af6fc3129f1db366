package cells

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/lang"
	"pith/backend/notebook"
	"pith/internal/assist"
	"pith/notebooks"
)

func TestTheCatalogHasEveryDeclaration(t *testing.T) {
	catalog := Catalog()
	scope := assist.NewScope(&catalog)
	for _, f := range functions() {
		help := scope.Describe(f.name, "")
		if help == nil || help.Title+"("+strings.Join(help.Parameters, ", ")+")" != f.signature() || strings.Contains(help.Text, "](") {
			t.Errorf("%s is described as %+v", f.signature(), help)
		}
	}
	for before, want := range map[string]string{
		`load_data("`: "cifar10", `build_model("res`: "resnet20", `quantize(m, d, method="`: "entropy", "math.sq": "sqrt", "json.": "encode", "so": "sorted",
		"nn.": "conv", "evaluate(m, d).confusion.": "tolist", "optim.adam(we": "weight_decay=",
	} {
		if !slices.ContainsFunc(scope.Complete(before, "", false).Options, func(o assist.Option) bool { return o.Label == want }) {
			t.Errorf("%s does not offer %s", before, want)
		}
	}
}

func TestResultsHaveTheTypesThatTheCatalogSays(t *testing.T) {
	catalog := Catalog()
	b, scope := newBook(t), assist.NewScope(&catalog)
	b.run("m = train(fresh, data)")
	scope.Add("data = load_data()\nm = train()", nil)
	for _, expression := range []string{
		"synthetic_data((1, 8, 8), 2, 4)", "data.sample(val=10)", "data.classes", "data.problems", "m.best", "m.with_weights({})", "m.checkpoints[0]",
		"m.layers", "m.sparsity", "m.history", "m.curve.rows", "m.lineage", "m.best_metrics", "m.weights['fc1.bias']", "program(m).columns",
		"evaluate(m, data)", "evaluate(m, data).confusion.gt(0).tolist()", "predict(m, data)", "predict(m, data).logits.abs().reshape(-1)",
		"freeze(fake_quantize(cluster(sparsify(m), 4), data))", "table([{'a': 1}])", "sorted([1])", "'a'.split()", "json.encode(1)", "dict()",
		"plot(m)", "hist([1, 2])", "plot(m).table", "set()",
	} {
		b.run("x = " + expression)
		scope.Add("x = "+expression, nil)
		if got, want := scope.Names[len(scope.Names)-1].Type, b.scope["x"].Type(); got != want {
			t.Errorf("%s is taken for a %q, but is a %s", expression, got, want)
		}
	}
}

// The page reads cells without Starlark's parser, and must find the same names. Nor may Check find fault with them.
func TestThePageReadsTheExamplesAsStarlarkDoes(t *testing.T) {
	catalog, cells := Catalog(), 0
	files, err := fs.Glob(notebooks.FS, "*.pith.md")
	recipes, _ := fs.Glob(notebooks.FS, "*/*.pith.md")
	for _, file := range append(files, recipes...) {
		text, _ := fs.ReadFile(notebooks.FS, file)
		book, err := notebook.Parse(string(text))
		if err != nil {
			t.Fatal(err)
		}
		for _, cell := range book.Cells() {
			cells++
			scope := assist.NewScope(&catalog)
			scope.Add(cell.Source, nil)
			var got []string
			for _, v := range scope.Names {
				got = append(got, v.Text)
			}
			slices.Sort(got)
			if want, _ := lang.Names(cell.Source); !slices.Equal(got, want) || lang.Check(cell.Source) != nil {
				t.Errorf("%s: found %q and the fault %v, but want %q, in\n%s", file, got, lang.Check(cell.Source), want, cell.Source)
			}
		}
	}
	if cells == 0 {
		t.Fatal("there are no examples: ", err)
	}
}

func TestHabitsFromPyTorchGetAdvice(t *testing.T) {
	b := newBook(t)
	b.run("t = tensor([[1, 2], [3, 4]])")
	b.refuses(map[string]string{
		"nn.Conv2d(1, 8, 3)": "nn.conv(x", "nn.CrossEntropyLoss()": "works out the cross-entropy", "optim.SGD()": "optimizer=optim.sgd",
		"transforms.ToTensor()": "augment=", "fresh.to('cuda')": "--device", "fresh.train()": "whole loop", "fresh.parameters()": "model.weights",
		"fresh(t)": "predict(model", "len(data)": "train_count", "[x for x in data]": "go through the images", "t[0, 1]": "one axis at a time",
		"t > 0": "t.gt(x)", "0 < t": "t.gt(x)", "t[0] = 1": "never changes", "t.size(0)": "t.shape", "t.sum(dim=0)": "axis=",
		"train(fresh, data, lr=0.1)": "give it to the optimizer",
	})
}
