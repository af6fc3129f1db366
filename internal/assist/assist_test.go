package assist

import (
	"fmt"
	"strings"
	"testing"

	"pith/backend/protocol"
)

// above returns the scope below two cells, of which the second has run.
func above() *Scope {
	type entries = []protocol.Entry
	type parameters = []protocol.Parameter
	s := NewScope(&protocol.Catalog{
		Globals: entries{
			{Name: "load_data", Callable: true, Type: "data", Parameters: parameters{{Name: "source", Default: "None", Choices: []string{"fashion-mini", "mnist"}}}},
			{Name: "train", Callable: true, Type: "model", Help: "Trains.", Parameters: parameters{
				{Name: "model", Takes: "a model"}, {Name: "data", Takes: "data"},
				{Name: "epochs", Default: "1", ByName: true, Help: "How long.", Takes: "a number"},
				{Name: "optimizer", Default: "optim.sgd()", ByName: true},
				{Name: "precision", Default: `"auto"`, ByName: true, Choices: []string{"auto", "fp32"}},
			}},
			{Name: "compare", Callable: true, Parameters: parameters{{Name: "models", Variadic: true}, {Name: "data", ByName: true}}},
			{Name: "optim", Type: "optim", Module: true},
			{Name: "len", Callable: true, Parameters: parameters{{Name: "x", ByPosition: true}}},
		},
		Members: map[string][]protocol.Entry{
			"optim":  {{Name: "sgd", Callable: true, Parameters: parameters{{Name: "lr", Default: "None"}}}, {Name: "adam", Callable: true}},
			"data":   {{Name: "classes", Type: "list", Help: "The names."}, {Name: "sample", Callable: true, Type: "data"}},
			"model":  {{Name: "best", Type: "model"}, {Name: "weights", Type: "dict"}},
			"tensor": {{Name: "shape"}},
			"string": {{Name: "format", Callable: true}},
		},
	})
	s.Add("data = load_data(\n    'mnist')  # ghost = 1\ndef helper(first, second=[1, 2]):\n    hidden = 1\n\nbase = train(unknown(), data)", nil)
	s.Add("mystery = helper(1)\nif data: edited = 'a'", []protocol.Value{
		{Name: "mystery", Type: "model", Summary: "lenet"}, {Name: "edited", Type: "model"}, {Name: "gone", Type: "int"},
	})
	return s
}

func labels(marked string, asked bool) string {
	before, after, _ := strings.Cut(marked, "¦")
	var labels []string
	for _, o := range above().Complete(before, after, asked).Options {
		labels = append(labels, o.Label+o.Suffix)
	}
	return strings.Join(labels, " ")
}

func TestSuggestionsWhileTyping(t *testing.T) {
	for marked, want := range map[string]string{
		"tr¦": "train", "opt¦": "optim.", "optim.¦": "sgd adam", "x = optim.A¦": "adam", "dat¦": "data load_data",
		// Names, from above and from this cell.
		"h¦": "helper", "g¦": "", "total = 1\ntot¦": "total", "é = 'é'\né.¦": "format", "a1, (a2, a3) = f()\na¦": "a3 a2 a1 and",
		"def f(xs):\n    xt = 1\n    x¦": "xt xs", "def f(xs):\n    pass\nx¦": "", "[1 for row in t if ro¦]": "row", "q[w1] = 1\nw¦": "while",
		// Attributes, by the text or else by the last run.
		"data.¦": "classes sample", "data.sample(train=1).cl¦": "classes", "base.best.b¦": "best", "mystery.¦": "best weights",
		"edited.¦": "format", "base.weights['a'].¦": "shape", "not (base).b¦": "best", "unknown().¦": "", "1.¦": "", "'{}'.f¦": "format",
		// Arguments that are not given yet, and their choices.
		"train(base, data, e¦)": "epochs=", "train(base, data, epochs=1, e¦)": "", "train(base, data, e¦, epochs=2)": "",
		"train(m¦)": "mystery model=", "train(\n  base,  # why, (\n  data,\n  pre¦\n)": "precision=", "train(base, data, epochs=e¦)": "edited elif else",
		"train(base, data, precision=¦)": `"auto" "fp32"`, "train(base, data, precision='f¦')": "fp32'", `load_data("¦")`: `fashion-mini" mnist"`,
		"load_data(mi¦)": `"fashion-mini"`, "train(base, data, optimizer=optim.sgd(l¦))": "lr= load_data len lambda", "helper(1, sec¦)": "second=",
		"len(x¦)": "", "train([e¦])": "edited elif else",
		// Nothing is in the way of someone who is only typing.
		"¦": "", "train(¦)": "", "data¦": "", `load_data("mnist¦")`: "", "# tr¦": "", "print('tr¦": "", "def tr¦": "", "def f(da¦": "", "for da¦": "",
		"x = 1e¦": "", "t¦ata": "", "x = '''\ntr¦": "",
	} {
		if got := labels(marked, false); got != want {
			t.Errorf("%q offers %q, want %q", marked, got, want)
		}
	}
}

func TestOptionsThatAreAskedForStartWithTheLikeliest(t *testing.T) {
	for marked, want := range map[string]string{
		"train(¦": "mystery base ", "train(base, ¦": "data ", "train(base, data, ¦": "epochs= optimizer= precision=",
		"train(base, data, optimizer=¦": "optim. ", "train(base, data, ep¦=1)": "epochs", "data¦": "data load_data",
	} {
		if got := labels(marked, true); !strings.HasPrefix(got, want) {
			t.Errorf("%q offers %q, want first %q", marked, got, want)
		}
	}
}

func TestAnOptionReplacesTheWholeWordOrString(t *testing.T) {
	for _, c := range [][4]string{{"x = tr", "ian(a)", "tr", "ian"}, {`load_data("fa`, `x-y", 1)`, "fa", `x-y"`}, {`load_data("`, `, val="a")`, "", ""}} {
		if got := above().Complete(c[0], c[1], true); got.Typed != c[2] || got.Rest != c[3] || len(got.Options) == 0 {
			t.Errorf("%q gives %+v", c, got)
		}
	}
}

func TestSignatureMarksTheCurrentArgument(t *testing.T) {
	for marked, want := range map[string]string{
		"train(¦": "train model", "train(base, ¦)": "train data", "train(f(1, 2), [3, ¦": "train data", "train('a, (', ¦": "train data",
		"train(a, b, ¦": "train", "train(a, b, ep¦": "train epochs=1", "train(a, epochs=¦": "train epochs=1", "train(epochs=1, ¦": "train",
		"train(a, optimizer=optim.sgd(¦))": "optim.sgd lr=None", "train(a, optimizer=optim.sgd()¦)": "train optimizer=optim.sgd()",
		"compare(a, b, ¦": "compare *models", "compare(a, data=¦": "compare data", "helper(1, ¦": "helper second=[1, 2]",
		"train(a, b)¦": "", "def train(¦": "", "train(unknown(¦": "", "train = 1\ntrain(¦": "",
	} {
		before, after, _ := strings.Cut(marked, "¦")
		got := ""
		if help := above().Signature(before, after); help != nil && help.Current >= 0 {
			got = help.Title + " " + help.Parameters[help.Current]
		} else if help != nil {
			got = help.Title
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", marked, got, want)
		}
	}
}

func TestDescribe(t *testing.T) {
	for marked, want := range map[string]string{
		"tr¦ain(a)": "train: Trains.", "¦train": "train: Trains.", "data.classes¦": "data.classes: The names.", "mys¦tery": "mystery: model: lenet",
		"train(a, epo¦chs=2)": "epochs=1: How long. Takes a number.", "ba¦se = load_data()": "base: data: ", "unk¦nown": "", "'tr¦ain'": "", "# tr¦ain": "",
	} {
		before, after, _ := strings.Cut(marked, "¦")
		got := ""
		if help := above().Describe(before, after); help != nil {
			got = help.Title + ": " + help.Text
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", marked, got, want)
		}
	}
}

func FuzzAnyTextHasAnAnswer(f *testing.F) {
	for _, seed := range []string{
		")(].a(", "def (", "def f", "'''", "'\\", "x = (]).", "train(a=\xff.", "for in", "if:=;=", "train(" + strings.Repeat("(", 300), strings.Repeat("a.", 300),
	} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		s := above()
		s.Signature(before, after)
		s.Describe(before, after)
		if c := s.Complete(before, after, true); !strings.HasSuffix(before, c.Typed) || !strings.HasPrefix(after, c.Rest) {
			t.Errorf("%q and %q are not beside the caret", c.Typed, c.Rest)
		}
		s.Add(before+after, nil)
	})
}

// BenchmarkKey is the work for one key at the end of 200 cells.
func BenchmarkKey(b *testing.B) {
	s := above()
	for i := range 200 {
		s.Add(fmt.Sprintf("model%d = train(base, data, epochs=%d)\nprint(model%d)", i, i, i), nil)
	}
	for b.Loop() {
		s.Complete("x = train(mod", ")", false)
		s.Signature("x = train(mod", ")")
	}
}
