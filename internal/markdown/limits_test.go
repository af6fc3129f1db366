package markdown

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"pith/internal/limit/limittest"
)

var times = strings.Repeat

// costly has texts that take a parser of Markdown quadratic time or memory, or a deep stack, and the limit that each meets.
var costly = []struct{ source, limit string }{
	{times("[a](", 50_000), "2,000 marks"},
	{times("*a ", 50_000) + times("a* ", 50_000), "2,000 marks"},
	{"# " + times("![", 50_000), "2,000 marks"},
	{"|a|\n|-|\n|" + times("<a ", 50_000), "2,000 marks"},
	{times("[a](", 900) + times("b", 200_000), "100,000 marks"},
	{times("[a]: b\n", 30_000), "100,000 marks"},
	{times("<div>", 100_001), "100,000 marks"},
	{times("|a", 10_000) + "\n" + times("|-", 10_000) + "\n" + times("a\n", 10_000), "100,000 cells"},
	{"[a]: " + times("b", 100_000) + "\n\n" + times("[a]\n\n", 1000), "32 MiB"},
}

func TestCostlyProseIsShownPlain(t *testing.T) {
	r := New("/files", ".")
	for _, c := range costly {
		var got string
		took := limittest.Allocated(func() { got = r.HTML(c.source) })
		if !strings.Contains(got, "over the limit of "+c.limit) || !strings.Contains(html.UnescapeString(got), c.source) || took > 100*int64(len(c.source)) {
			t.Errorf("%.20q took %d bytes, and gives %.200q", c.source, took, got)
		}
	}
}

func TestLargeProseIsRendered(t *testing.T) {
	r := New("/files", ".")
	for source, want := range map[string]string{
		"|a|b|c|\n|-|-|-|\n" + times("| `conv_1` | **2** | [a](b) |\n", 5000): "<td><strong>2</strong></td>",
		times("- *a* and `b`\n", 10_000):                                      "<li><em>a</em>",
		"![a](data:image/png;base64," + times("AAAA", 500_000) + ")":          `<img src="data:image/png`,
		"```\n" + times("[*_", 200_000) + "\n```":                             "<pre><code>[*_",
		times(">", 100_000): times("<blockquote>\n", 32) + "<p>&gt;",
	} {
		if got := r.HTML(source); !strings.Contains(got, want) {
			t.Errorf("%.20q gives %.200q", source, got)
		}
	}
}

// BenchmarkMarks repeats each mark as often as the limits allow, in 100 kB.
func BenchmarkMarks(b *testing.B) {
	r := New("/files", ".")
	for _, unit := range []string{"a ", "[a](", "*a ", "a_", "<a ", "<!--", "`a``", "[", "(www.a", "a@", "&a", "\\", "- ", "a\n", "|a", "http://a.b/("} {
		source := times(unit, 100_000/len(unit))
		if affordable([]byte(source)) != nil {
			source = times(times(unit, 600)+"\n\n", 100_000/600/len(unit))
		}
		b.Run(strconv.Quote(unit), func(b *testing.B) {
			for b.Loop() {
				r.HTML(source)
			}
		})
	}
}

// Whatever the prose, nothing in its HTML can run, or load from elsewhere.
func FuzzHTML(f *testing.F) {
	f.Add("# a *b* [c](<d e.csv> 't') ![f](g.png) www.a.invalid ~~h~~\n\n|a|\n|-:|\n|`1`|\n> - [x]\n\n[x]: javascript:go()")
	f.Add("<img src=//a.invalid onerror=go()><svg><script>go()</script></svg>\n\n0\n-:\n-")
	for _, c := range costly {
		f.Add(c.source[:100])
	}
	r := New("/files", ".")
	f.Fuzz(func(t *testing.T, source string) {
		for tokens := html.NewTokenizer(strings.NewReader(r.HTML(source))); tokens.Next() != html.ErrorToken; {
			token := tokens.Token()
			if token.Type == html.StartTagToken && slices.Contains([]string{"script", "style", "iframe", "form", "object"}, token.Data) {
				t.Errorf("it gives %s", token)
			}
			for _, a := range token.Attr {
				local := strings.HasPrefix(a.Val, "/files") || strings.HasPrefix(a.Val, "data:")
				if strings.HasPrefix(a.Key, "on") || a.Key == "src" && !local || a.Key == "href" && strings.HasPrefix(strings.ToLower(a.Val), "javascript:") {
					t.Errorf("it gives %s", token)
				}
			}
		}
	})
}
