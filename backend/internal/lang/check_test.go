package lang

import (
	"errors"
	"strings"
	"testing"
)

// Each habit is marked with ¦ where it starts.
func TestHabitsAreExplainedBothWhileTypingAndWhenRun(t *testing.T) {
	for marked, want := range map[string]string{
		"¦import torch":                      "imports nothing",
		"x = 1\n¦from torch import nn":       "imports nothing",
		"print(¦f'{1}')":                     "no f-strings",
		"s = ¦rf\"{1}\"":                     "no f-strings",
		"é = 'a ** b' + 2 ¦** 7":             "math.pow",
		"x = 2\nx ¦**= 2":                    "math.pow",
		"d = {¦**a}":                         "a | b",
		"y = a ¦@ b":                         "no @ operator",
		"¦@cache\ndef f():\n    pass":        "no decorators",
		"t¦[:, 0]":                           "one axis at a time",
		"t¦[0, :]":                           "one axis at a time",
		"t = [1]\nt¦[0, 1:3]":                "one axis at a time",
		"t¦[..., 0]":                         "one axis at a time",
		"¦with torch.no_grad():\n    pass":   "there is no with",
		"¦class Net(nn.Module):\n    pass":   "function of x",
		"¦try:\n    pass":                    "no exceptions",
		"def f():\n    ¦yield 1":             "return a list",
		"def f():\n    ¦...":                 "write pass",
		"def f(¦x: int):\n    pass":          "no type annotations",
		"def f(x) ¦-> int:\n    pass":        "no type annotations",
		"¦n: int = 1":                        "no type annotations",
		"if (n ¦:= 1):\n    pass":            "no := operator",
		"a = b ¦= 1":                         "one name at a time",
		"a, ¦*b = [1, 2]":                    "only in a call",
		"s = ¦{1, 2}":                        "set([1, 2])",
		"¦match x:\n    case 1:\n      pass": "if and elif",
		"¦%matplotlib inline":                "no magics",
		"¦!pip install torch":                "no magics",
		"¦print 'a'":                         "with brackets",
		"x = 1 ¦is not None":                 "== or !=",
		"¦assert 1":                          "check(",
		"¦assert(1)":                         "check(",
		"x = ¦np.zeros(3)":                   "no NumPy",
		"x = '''\nnp.a\n'''\n¦torch.randn()": "no PyTorch",
		"¦plt.plot([1])":                     "no Matplotlib",
		"¦pd.DataFrame([])":                  "no pandas",
		"¦F.relu(1)":                         "nn.relu(x)",
		"¦os.listdir('.')":                   "reaches files",
		"t = ¦time.time()":                   "no clock",
		"¦random.seed(1)":                    "seed=",
		"¦DataLoader([])":                    "makes the batches",
		"¦models.resnet18()":                 "build_model",
		"if ¦__name__ == 'a':\n    pass":     "first line",
		"x = [1]\nx¦.cuda()":                 "--device",
		"x = 1.5\nx¦.backward()":             "whole loop",
		"x = 1.5\nx¦.item()":                 "plain number",
		"x = [1]\nx¦.eval()":                 "evaluate(model, data)",
		"x = [1]\nx¦.state_dict()":           "model.weights",
		"x = [1]\nx¦.view(1)":                "reshape",
		"x = [1]\nx¦.sort()":                 "sorted(xs)",
	} {
		before, after, _ := strings.Cut(marked, "¦")
		lines := strings.Split(before, "\n")
		line, column := len(lines), len([]rune(lines[len(lines)-1]))+1
		var ran *Error
		_, err := runCells(t, before+after)
		errors.As(err, &ran)
		for when, e := range map[string]*Error{"typed": Check(before + after), "run": ran} {
			if e == nil || !strings.Contains(e.Message, want) || e.Line != line || e.Column != column {
				t.Errorf("%q, when %s, gives %#v; want %q", marked, when, e, want)
			}
		}
	}
}

func TestHabitsThatOnlyARunCanTell(t *testing.T) {
	for source, want := range map[string]string{
		"x = true": "True, False or None", "map(str, [])": "comprehension", "isinstance(1, int)": "type(x)", "open('a')": "reaches files",
		"input('a')": "param(", "tqdm([])": "progress", "display(1)": "show(x)", "help(len)": "Shift-Tab", "print(1, end='')": "ends its line",
		"[[1]][0, 0]": "one axis at a time",
	} {
		if _, err := runCells(t, source); Check(source) != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v when typed and %v when run; want nothing and %q", source, Check(source), err, want)
		}
	}
}

func TestCheckPassesWhatCanRun(t *testing.T) {
	for _, source := range []string{
		"", "x += 1", "y = above(z)", "print('np.zeros ** 2')  # torch.cuda(), a @ b", "np = 'a'\nnp.upper()", "def f(pd):\n    return pd.rows",
		"models.append(1)", "m.optim.A", "data.sample(train=1).train_count", "d.items()", "for i in range(3):\n    if i:\n        break",
		"def f(*a, **k):\n    return g(*a, **k)", "nn.conv(x, 8, 3)", "fail('not run')",
	} {
		if e := Check(source); e != nil {
			t.Errorf("%q gives %#v", source, e)
		}
	}
}

func TestCheckFindsWhatARunWouldFindFirst(t *testing.T) {
	for _, source := range []string{"x = (1,\ny = 2\nz = 3", "x = 'a", "  x = 1", "if x:\ny = 1", "return 1", "break", "print(sep='', 1)", "len(a=1, a=2)", "1 = 2"} {
		var ran *Error
		_, err := runCells(t, source)
		if e := Check(source); !errors.As(err, &ran) || e == nil || *e != *ran {
			t.Errorf("%q gives %#v when typed and %#v when run", source, e, ran)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, seed := range []string{"np.a(\xff)", "x = '''\n", "é.cuda()", "t[:, 0]\r\n@", "def f(x: int) -> int:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if e := Check(source); e != nil && (e.Message == "" || e.Line < 1) {
			t.Errorf("got %#v", e)
		}
	})
}

func TestTheManualDescribesOnlyWhatExists(t *testing.T) {
	catalog := Catalog()
	described := 0
	for _, e := range catalog.Globals {
		if described++; e.Help == "" {
			t.Errorf("%s has no help", e.Name)
		}
	}
	for _, members := range catalog.Members {
		for _, e := range members {
			if e.Help != "" {
				described++
			}
		}
	}
	if lines := strings.Count(strings.TrimSpace(manual), "\n") + 1; described != lines {
		t.Errorf("the manual has %d lines, of which %d are used", lines, described)
	}
}
