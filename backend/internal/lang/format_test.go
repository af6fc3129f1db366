package lang

import (
	"fmt"
	"strings"
	"testing"

	"pith/backend/internal/testenv"
)

func TestRoundingAndFormats(t *testing.T) {
	for source, want := range map[string]string{
		"[round(x) for x in (0.5, 1.5, 2.5, -0.5, -1.5)]":  "[0, 2, 2, 0, -2]",
		"[math.round(x) for x in (0.5, 1.5, 2.5)]":         "[0.0, 2.0, 2.0]",
		"round(0.125, 2), round(2.675, 2), round(25, -1)":  "(0.12, 2.67, 20)",
		"sum([1, 2.5]), sum([True, False, True]), sum([])": "(3.5, 2, 0)",
		`"%.2f%% of %5d" % (89.049, 12)`:                   "89.05% of    12",
		`format(1234567.891, ",.1f"), 7 % 4`:               `("1,234,567.9", 3)`,
	} {
		if result, err := runCells(t, source); err != nil || Text(result.Last) != want {
			t.Errorf("%s gives %v, %v; want %s", source, result.Last, err, want)
		}
	}
}

func TestRoundingAndFormatsMatchPython(t *testing.T) {
	python := testenv.Python(t)
	expressions := []string{
		`"%(a)s %(b).1f" % {"a": "x", "b": 2}`, `"%-6s|%6s|%.2s|%c" % ("é", "b", "cdef", 65)`, `"%s" % [1, 2]`, `"%s" % ((1, 2),)`,
		`"{} {:>6.2f} {{}} {n:,} {!s:^5}|".format("a", 1, True, n=10000)`, `"{1}{0}".format(1, 2)`, `format("ab", "*^7")`,
		`format(255, "x")`, `format(5, "08b")`, `format(-1234, "010d")`, `"%X %o" % (255, 8)`, `format(float("inf"), "+.1f")`,
	}
	for _, x := range []string{"0", "7", "-1234567", "0.5", "2.5", "-0.125", "1e-7", "1234.5678", "99999.95", "2.675"} {
		for _, spec := range []string{"f", ".0f", ".2f", "+.1f", " .3e", "10.3g", "g", "08.2f", "E"} {
			expressions = append(expressions, fmt.Sprintf(`"%%%s" %% %s`, spec, x), fmt.Sprintf(`format(%s, %q)`, x, spec))
		}
		for _, pattern := range []string{
			`"%%05d|" %% %s`, `"%%-9d|" %% %s`, `format(%s, ",.2f")`, `format(%s, ".1%%")`, `format(%s, "<9.1f") + "|"`,
			"round(%s)", "round(%s, 2)", "round(%s, -2)",
		} {
			expressions = append(expressions, fmt.Sprintf(pattern, x))
		}
	}
	program := "print(" + strings.Join(expressions, ")\nprint(") + ")"
	want := strings.Split(string(testenv.Run(t, python, "-X", "utf8", "-c", program)), "\n")
	for i, expression := range expressions {
		if result, err := runCells(t, expression); err != nil || Text(result.Last) != want[i] {
			t.Errorf("%s gives %v, %v; Python gives %q", expression, result.Last, err, want[i])
		}
	}
}
