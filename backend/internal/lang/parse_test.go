package lang

import (
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"pith/internal/limit"
	"pith/internal/limit/limittest"
)

func TestDeepAndLongCellsAreRefused(t *testing.T) {
	times := strings.Repeat
	for source, words := range map[string]string{
		"x = 1" + times("+1", 200_000):                   "limit of 5,000 levels",
		"x" + times(".a()[0]", 20_000):                   "limit of 5,000 levels",
		"if x: pass\n" + times("elif x: pass\n", 20_000): "limit of 5,000 levels",
		times("9", 1_000_000):                            "limit of 20,000 digits",
		times("(", 100_000):                              "limit of 1,000 levels",
		times("-", 100_000) + "1":                        "limit of 1,000 levels",
		times("lambda: ", 50_000) + "1":                  "limit of 1,000 levels",
		`"` + times(`\"`, 30_000):                        "syntax error",
	} {
		_, err := Run(t.Context(), source, nil, nil)
		if fault := Check(source); fault == nil || err == nil || !strings.Contains(fault.Message, words) || !strings.Contains(err.Error(), words) {
			t.Errorf("%.20q gives %v and %v", source, fault, err)
		}
	}
	long := times("x", limit.CodeBytes+1)
	limittest.Refused(t, "limit of 1 MiB", 1<<16, func() error { return Check(long) })
	if fault := Check("x = 1" + times("+1", 4000) + "\ny = [" + times("1,", 100_000) + "]"); fault != nil {
		t.Error(fault)
	}
}

// A template is filled in or refused, and none makes a huge text.
func FuzzTemplates(f *testing.F) {
	f.Add("%-08.2f %(a)s %% %c", 1.5)
	f.Add("{:>+9,.3e} {0!r:*^7} {{}", -1e300)
	f.Add("é=09999_.999%", 0.0)
	f.Fuzz(func(t *testing.T, text string, x float64) {
		scope := starlark.StringDict{"text": starlark.String(text), "x": starlark.Float(x)}
		for _, source := range []string{"text % x", "text % (7, text)", `text % {"a": x}`, "text.format(x, 7, a=text)", "format(x, text)", "format(-7, text)"} {
			if result, err := Run(t.Context(), source, scope, nil); err == nil && starlark.Len(result.Last) > (40_000+len(text))*(1+len(text)) {
				t.Errorf("%s has %d bytes", source, starlark.Len(result.Last))
			}
		}
	})
}
