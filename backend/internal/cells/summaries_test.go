package cells

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestValuesAreSummarized(t *testing.T) {
	b := newBook(t)
	for source, want := range map[string]string{
		`x = 3`:                         "int: 3",
		`x = 1 << 500`:                  "int: 3.27339e+150",
		`x = "é\n"`:                     `string: "é\n"`,
		`x = {"a": [1.5, None], 2: ()}`: `dict: {"a": [1.5, None], 2: ()}`,
		`x = list(range(100000))`:       "list: 100,000 items: [0, 1, 2, ",
		`x = range(1 << 40)`:            "range: range(1099511627776)",
		"x = []\nx.append(x)":           "list: 1 item: [[[[",
		"x = [fresh]":                   "list: [<model>]",
		"def x(a, b=1):\n    pass":      "function: x(a, b)",
		`x = fresh`:                     "model: lenet: (1, 28, 28) to 10 classes",
		`x = data`:                      "data: fashion-mini",
		`x = tensor([[1, 2, 3]])`:       "tensor: shape (1, 3)",
		`x = fresh.layers`:              " rows, ",
		`x = optim.sgd(lr=0.5)`:         "optim.sgd(lr=0.5)",
	} {
		got := Summarize(b.run(source).Values)[0]
		if line := got.Type + ": " + got.Summary; !strings.Contains(line, want) || got.Name != "x" || utf8.RuneCountInString(got.Summary) > summaryLength {
			t.Errorf("%s gives %q, want %q", source, line, want)
		}
	}
}

func TestSummariesMeasureNothing(t *testing.T) {
	b := newBook(t)
	result, err := b.session.Run(t.Context(), Cell{Source: "speed = benchmark(fresh)\nall = [speed]", Scope: b.scope, Replay: true})
	b.must(err)
	if got := Summarize(result.Values); len(got) != 2 || b.session.runner != nil {
		t.Errorf("got %v, with the device %v", got, b.session.runner)
	}
}
