package lab

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// text turns | into line ends and ´ into a fence.
var text = strings.NewReplacer("|", "\n", "´", "```").Replace

// copies holds labs and their student copies. Whatever is secret has the word SECRET.
var copies = map[string][2]string{
	"no marks":    {"# Title||´starlark|x = 1|´", "# Title||´starlark|x = 1|´"},
	"a body":      {"´starlark|def f(w):|    # BEGIN SOLUTION|    return SECRET|    # END SOLUTION|´|", "´starlark|def f(w):|    " + Blank + "|´|"},
	"loose marks": {"´starlark|def f(w):|#begin  Solution||# SECRET|\treturn SECRET|### END SOLUTION ###|´|", "´starlark|def f(w):|\t" + Blank + "|´|"},
	"nothing":     {"´starlark|if x:|  # BEGIN SOLUTION|  # END SOLUTION|´|", "´starlark|if x:|  " + Blank + "|´|"},
	"nbgrader":    {"´starlark|check(a)|### BEGIN HIDDEN TESTS|check(SECRET)|### END HIDDEN TESTS|´|", "´starlark|check(a)|´|"},
	"a cell":      {"A||´starlark||# BEGIN HIDDEN|SECRET|# END HIDDEN|´||B|", "A||B|"},
	"the last":    {"A||´starlark|# BEGIN HIDDEN|SECRET|# END HIDDEN|´", "A|"},
	"empty cells": {"´starlark|´|´starlark||´|<!-- BEGIN HIDDEN -->|´starlark|´|<!-- END HIDDEN -->|", "´starlark|´|´starlark||´|"},
	"prose":       {"Why?||<!-- BEGIN SOLUTION -->|SECRET||SECRET|<!--end solution-->||Next|", "Why?||" + blankProse + "||Next|"},
	"whole cells": {"A||<!-- BEGIN HIDDEN -->|SECRET||´starlark|SECRET|´|<!-- END HIDDEN -->||B|", "A||B|"},
	"in a list":   {"1. Do||   ´starlark|   # BEGIN SOLUTION|   x = SECRET|   # END SOLUTION|   ´|", "1. Do||   ´starlark|   " + Blank + "|   ´|"},
	"the front":   {"---|pith: 1|---|´starlark|# BEGIN SOLUTION|SECRET|# END SOLUTION|´|", "---|pith: 1|---|´starlark|" + Blank + "|´|"},
	"at the top":  {"<!-- BEGIN HIDDEN -->|SECRET|<!-- END HIDDEN -->||A|", "A|"},
}

func TestStudentCopy(t *testing.T) {
	for name, pair := range copies {
		for _, start := range []string{"", byteOrderMark} {
			for _, end := range []string{"\n", "\r\n", "\r"} {
				saved := func(s string) string { return start + strings.ReplaceAll(text(s), "\n", end) }
				got, err := StudentCopy(saved(pair[0]))
				if diff := cmp.Diff(saved(pair[1]), got); err != nil || diff != "" {
					t.Errorf("%s, with %q and %q: %v\n%s", name, start, end, err, diff)
				}
				if HasSecrets(got) || HasSecrets(saved(pair[0])) != (pair[0] != pair[1]) {
					t.Errorf("%s, with %q and %q: HasSecrets is wrong", name, start, end)
				}
			}
		}
	}
}

// faults holds labs that are refused, and the start of the error.
var faults = map[string]string{
	"´starlark|# BEGIN SOLUTION|SECRET|´|":                                             "line 2: # BEGIN SOLUTION is not closed in its cell",
	"´starlark|# BEGIN SOLUTION|SECRET|´|´starlark|# END SOLUTION|´":                   "line 2: # BEGIN SOLUTION is not closed in its cell",
	"<!-- BEGIN HIDDEN -->|SECRET|":                                                    "line 1: <!-- BEGIN HIDDEN --> is never closed",
	"´starlark|SECRET|# END SOLUTION|´|":                                               "line 3: # END SOLUTION closes nothing",
	"´starlark|# BEGIN SOLUTION|# END HIDDEN|SECRET|´|":                                "line 3: # END HIDDEN comes before",
	"´starlark|# BEGIN HIDDEN|# BEGIN HIDDEN|# END HIDDEN|SECRET|# END HIDDEN|´|":      "line 3: # BEGIN HIDDEN comes before",
	"´python|# BEGIN SOLUTION|SECRET|# END SOLUTION|´|":                                "line 2: # BEGIN SOLUTION is outside any cell",
	"´starlark|<!-- BEGIN SOLUTION -->|SECRET|<!-- END SOLUTION -->|´|":                "line 2: <!-- BEGIN SOLUTION --> is for prose",
	"<!-- BEGIN SOLUTION -->|´starlark|SECRET|´|<!-- END SOLUTION -->|":                "line 1: <!-- BEGIN SOLUTION --> is not closed before",
	"´starlark|# BEGIN SOLUTION|SECRET|# END SOLUTION|":                                "line 1: this fence is never closed",
	"´starlark|x = SECRET # BEGIN SOLUTION|´|":                                         "line 2: this looks like a mark",
	"> ´starlark|> # BEGIN SOLUTION|> SECRET|> # END SOLUTION|> ´|":                    "line 2: this looks like a mark",
	"<!-- BEGIN SOLUTION SECRET END SOLUTION -->":                                      "line 1: this looks like a mark",
	"´starlark|for x in xs:|  # BEGIN HIDDEN|  SECRET|  # END HIDDEN|´|":               "line 2: without its marked lines",
	"´text|<!-- BEGIN HIDDEN -->|´|SECRET|<!-- END HIDDEN -->|´starlark|x = 1|´|":      "the marks in the prose cut",
	"---|pith: 2|---|<!-- BEGIN HIDDEN -->|SECRET|<!-- END HIDDEN -->|":                "a newer Pith",
	strings.Join(strings.Split("# BEGIN SOLUTION|SECRET|# END SOLUTION|", ""), "\x00"): "line 1 holds a NUL",
}

func refused(t *testing.T, lab, want string) {
	t.Helper()
	got, err := StudentCopy(lab)
	if got != "" || err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "SECRET") || !HasSecrets(lab) {
		t.Errorf("%q gave %q and %v, not the error %q", lab, got, err, want)
	}
}

func TestMalformedMarksAreRefused(t *testing.T) {
	for lab, want := range faults {
		refused(t, text(lab), want)
	}
	for _, pair := range [][2]string{
		{"# BEGIN SOLUTON", "# END SOLUTON"}, {"# begin hiden", "# end hiden"}, {"# START SOLUTION", "# STOP SOLUTION"},
		{"# SOLUTION BEGIN", "# SOLUTION END"}, {"# BEGIN_SOLUTION", "# END_SOLUTION"}, {"// BEGIN SOLUTION", "// END SOLUTION"},
		{"BEGIN SOLUTION", "END SOLUTION"}, {"# BEGIN SOLUTION 2", "# END SOLUTION 2"}, {"# == Begin solution (a) ==", "# == done =="},
		{"# BE\u200bGIN SOLU\u00adTION", "#"}, {"＃ ＢＥＧＩＮ ＳＯＬＵＴＩＯＮ", "#"}, {"x = 1 # bgin soluton", "#"},
	} {
		refused(t, text("´starlark|"+pair[0]+"|SECRET|"+pair[1]+"|´|"), "line 2: this looks like a mark")
	}
}

func TestOrdinaryLinesAreNoMarks(t *testing.T) {
	for line := range strings.SplitSeq("## Solution|# The solution|## One solution|# Hidden state|# hidden part|hidden_start = 3|hidden[end]|"+
		"The input and hidden layers.|In the end solutions differ.|Some checks are hidden.|<!-- solution -->", "|") {
		if HasSecrets(line) {
			t.Errorf("%q is taken for a mark", line)
		}
	}
}

// Up to two slips in each mark of a lab give an error, or a copy without the secrets.
func TestSlipsNeverLeak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"a body", "nbgrader", "a cell", "prose", "whole cells", "in a list"}).Draw(t, "lab")
		lines := strings.Split(copies[name][0], "|")
		for i, line := range lines {
			if _, isMark := readMark(line); !isMark {
				continue
			}
			for range rapid.IntRange(0, 2).Draw(t, "slips") {
				at, cut := rapid.IntRange(0, len(line)-1).Draw(t, "at"), rapid.IntRange(0, 1).Draw(t, "cut")
				line = line[:at] + rapid.SampledFrom([]string{"", "x", "E", " ", "#", "-", "(", "=", "1"}).Draw(t, "typed") + line[at+cut:]
			}
			lines[i] = line
		}
		lab := text(strings.Join(lines, "|"))
		if got, _ := StudentCopy(lab); strings.Contains(got, "SECRET") || !HasSecrets(lab) {
			t.Fatalf("%q leaks:\n%s", lab, got)
		}
	})
}

func FuzzStudentCopy(f *testing.F) {
	for _, pair := range copies {
		f.Add(text(pair[0]))
	}
	for lab := range faults {
		f.Add(text(lab))
	}
	f.Fuzz(func(t *testing.T, lab string) {
		got, err := StudentCopy(lab)
		if err != nil {
			if got != "" {
				t.Fatalf("%q comes with an error", got)
			}
			return
		}
		if again, err := StudentCopy(got); HasSecrets(got) || again != got {
			t.Fatalf("the copy %q has the copy %q (%v)", got, again, err)
		}
		// Each line of the copy is a blank, or stands outside the marks.
		given, inside := map[string]bool{Blank: true, blankProse: true, "": true}, false
		for _, l := range splitLines(lab) {
			if m, isMark := readMark(l.text); isMark {
				inside = m.opens
			} else if !inside {
				given[strings.Trim(l.text, " \t"+byteOrderMark)] = true
			}
		}
		for _, l := range splitLines(got) {
			if !given[strings.Trim(l.text, " \t"+byteOrderMark)] {
				t.Fatalf("the copy has the line %q", l.text)
			}
		}
	})
}
