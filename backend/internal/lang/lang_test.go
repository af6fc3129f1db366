package lang

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.starlark.net/starlark"
)

// runCells runs cells in order, and returns the last one's result.
func runCells(t *testing.T, sources ...string) (result Result, err error) {
	t.Helper()
	scope := starlark.StringDict{}
	for i, source := range sources {
		if result, err = Run(t.Context(), source, scope, func(string) {}); err != nil && i < len(sources)-1 {
			t.Fatal(err)
		}
		maps.Copy(scope, result.Values)
	}
	return result, err
}

func TestCellsShareValuesDownwards(t *testing.T) {
	for want, sources := range map[string][]string{
		"2":          {"x = 1", "x += 1\nx"},
		"3":          {"x = 1", "x = x + 1", "x = x + 1\nx"},
		"[1, 2]":     {"rows = [1]", "rows = rows + [2]\nrows"},
		"10":         {"n = 0", "for i in range(5):\n    n += i\nn"},
		"7":          {"x = 7", "if False:\n    x = 8", "x"},
		"5":          {"max = 5", "max"},
		"(1, 9)":     {"x = 1\ndef f():\n    return x", "x = 9\nf(), x"},
		"120":        {"def f(n):\n    return 1 if n < 2 else n * f(n - 1)", "f(5)"},
		"4":          {"n = 0\nwhile n < 4:\n    n += 1", "n"},
		"None":       {"1 + 1\nx = 2"},
		`"1.50"`:     {"s = '%.2f'", "s %= 1.5\ns"},
		`{"a": [1]}`: {`json.decode(json.encode({"a": [1]}))`},
	} {
		if result, err := runCells(t, sources...); err != nil || result.Last.String() != want {
			t.Errorf("%q gives %v, %v; want %s", sources, result.Last, err, want)
		}
	}
}

func TestRunningAgainStartsFromTheSameValues(t *testing.T) {
	scope := starlark.StringDict{"x": starlark.MakeInt(1)}
	for range 2 {
		result, err := Run(t.Context(), "x += 1", scope, nil)
		if err != nil || result.Values.String() != "{x: 2}" {
			t.Fatalf("got %v, %v", result.Values, err)
		}
	}
}

func TestErrorsHaveACauseAndAPlace(t *testing.T) {
	for _, c := range []struct {
		sources      []string
		want         string
		line, column int
	}{
		{[]string{"x = 1\ny = (2 +* 3)"}, "syntax error: got '*'", 2, 9},
		{[]string{"total = 1", "\n\nprint(totl)"}, "undefined: totl (did you mean total?)", 3, 7},
		{[]string{"n += 1"}, "undefined: n", 1, 1},
		{[]string{"rows = []", "rows.append(1)"}, "rows = rows + [x]", 1, 12},
		{[]string{"rows = []", "rows += [1]"}, "rows = rows + [x]", 1, 6},
		{[]string{"d = {}", "d['a'] = 1"}, "d = d | {key: value}", 1, 2},
		{[]string{"def f():\n    return 1 // 0\nf()"}, "division by zero", 2, 14},
		{[]string{"\n\ndef f():\n    return 1 // 0", "x = 1\nf()"}, "division by zero (in f, on line 4 of the cell that defines it)", 2, 2},
		{[]string{"def apply(g):\n    return g()", "h = lambda: [][0]\napply(h)"}, "out of range", 1, 15},
		{[]string{`x = "%d %d" % (1,)`}, "not enough arguments", 1, 13},
		{[]string{`"%d" % (1, 2)`}, "too many arguments", 1, 6},
		{[]string{`"%d%" % 1`}, "write %% for a percent sign", 1, 7},
		{[]string{`format("a", ".2f")`}, `does not suit the string "a"`, 1, 7},
		{[]string{`format(1, "99999999d")`}, "is not a format", 1, 7},
		{[]string{`"{a}".format(1)`}, "no argument for the field {a}", 1, 13},
		{[]string{`round(math.nan)`}, "NaN", 1, 6},
		{[]string{`load("a", "b")`}, "loads no modules", 1, 1},
	} {
		_, err := runCells(t, c.sources...)
		var e *Error
		if !errors.As(err, &e) || !strings.Contains(e.Message, c.want) || e.Line != c.line || e.Column != c.column {
			t.Errorf("%q gives %#v; want %q at %d:%d", c.sources, err, c.want, c.line, c.column)
		}
	}
}

func TestAnUnclosedBracketIsBlamedOnItsOwnLine(t *testing.T) {
	for source, want := range map[string]Error{
		"x = 1\né = f(g(1), ')' # )\n\nprint(2)": {Message: "syntax error: this ( is never closed", Line: 2, Column: 6},
		"x = \"\"\"(\n\"\"\"\ny = [1,\n2,":       {Message: "syntax error: this [ is never closed", Line: 3, Column: 5},
		"x = (1,\n2]":                            {Message: "syntax error: got ']', want ')'", Line: 2, Column: 3},
		"x = = 1\ny = (":                         {Message: "syntax error: got '=', want primary expression", Line: 1, Column: 5},
	} {
		if _, err := runCells(t, source); !cmp.Equal(err, &want) {
			t.Errorf("%q gives %#v", source, err)
		}
	}
}

func TestPythonThatStarlarkLacksGetsAdvice(t *testing.T) {
	for source, want := range map[string]string{
		"x = 2 ** 7":                "math.pow(x, y)",
		"pow(2, 7)":                 "undefined: pow: write math.pow",
		"print(f'{1}')":             "no f-strings",
		`print("f" "b")`:            "join strings with +",
		"import numpy as np":        "imports nothing",
		"from math import pi":       "imports nothing",
		"x = 1 is None":             "== or !=",
		"try:\n    pass":            "no exceptions",
		"assert 1 == 1":             "check(",
		"assert(1 == 1)":            "check(",
		"class Net:\n    pass":      "no classes",
		"def f():\n    global x":    "return the value",
		"del x":                     "pop(key)",
		"sum(x for x in [1])":       "square brackets",
		"1 < 2 < 3":                 "a < b and b < c",
		"x = 50_000":                "without underscores",
		"for c in 'abc':\n    pass": "codepoints()",
	} {
		if _, err := runCells(t, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, not %q", source, err, want)
		}
	}
}

func TestLoopsStopWhenTheContextEnds(t *testing.T) {
	for _, loop := range []string{"while True:\n    pass", "sum(range(1 << 60))"} {
		ctx, cancel := context.WithCancel(t.Context())
		if _, err := Run(ctx, "print()\n"+loop, nil, func(string) { cancel() }); err == nil {
			t.Errorf("%q ended without an error", loop)
		}
	}
}

func TestNames(t *testing.T) {
	for source, want := range map[string][2]string{
		"y = f(x, k=z).attr":       {"y", "f x z"},
		"for i in xs:\n    s = i":  {"i s", "xs"},
		"x = x + 1":                {"x", "x"},
		"x += 1":                   {"x", "x"},
		"for i in xs:\n    n += i": {"i n", "n xs"},
		"x = 1\nx += 1\ny = x":     {"x y", ""},
		"x.append(1)":              {"", "x"},
		"if c:\n    x = 1":         {"x", "c x"},
		"def f(a, b=d):\n    a += 1\n    return g": {"f", "d g"},
		"a, b = [i for i in max]":                  {"a b", "max"},
		"x = (":                                    {"", ""},
		"return x":                                 {"", "x"},
	} {
		defines, uses := Names(source)
		if got := [2]string{strings.Join(defines, " "), strings.Join(uses, " ")}; got != want {
			t.Errorf("%q defines and uses %q, want %q", source, got, want)
		}
	}
}

func TestCallsKnowOnlyLiterals(t *testing.T) {
	calls, complete := Calls(`x = f("a", -1, k=[1, True], j=y, *rest)`, "f")
	if len(calls) != 1 || !complete {
		t.Fatalf("got %v, %v", calls, complete)
	}
	got := []string{calls[0].Args.String(), calls[0].Kwargs[0].String(), calls[0].Kwargs[1].String()}
	if diff := cmp.Diff([]string{`("a", -1, None)`, `("k", [1, True])`, `("j", None)`}, got); diff != "" {
		t.Error(diff)
	}
	if _, complete := Calls("g = f", "f"); complete {
		t.Error("a function that is handed on may be called from anywhere")
	}
}

func TestSuggest(t *testing.T) {
	choices := []string{"epochs", "batch", "lenet", "resnet20"}
	for word, want := range map[string]string{"epoch": "epochs", "bacth": "batch", "LeNet5": "lenet", "resnet21": "resnet20", "batch_size": "batch", "vgg": ""} {
		if got := strings.TrimSuffix(strings.TrimPrefix(Suggest(word, choices), " (did you mean "), "?)"); got != want {
			t.Errorf("%s suggests %q, want %q", word, got, want)
		}
	}
}
