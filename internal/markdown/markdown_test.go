package markdown

import (
	"slices"
	"strings"
	"testing"
)

func TestHTML(t *testing.T) {
	r := New("/base/files", "labs")
	for source, want := range map[string]string{
		"# A *b* `<c>`":                         `<h1 id="prose-a-b-c">A <em>b</em> <code>&lt;c&gt;</code></h1>`,
		"|a|\n|-:|\n|1|":                        `<td align="right">1</td>`,
		"<p id=keys>a id=\"b\"</p>":             `<p id="prose-keys">a id=&#34;b&#34;</p>`,
		"# Größe, in_bytes":                     `id="prose-größe-in_bytes"`,
		"# 数据\n# 数据":                            `id="prose-数据-1"`,
		"3. third":                              `<ol start="3">`,
		"x<sub>1</sub>":                         "x<sub>1</sub>",
		"[a](next.pith.md)":                     `href="next.pith.md"`,
		"[a](<out/é 1.csv>)":                    `href="/base/files/labs/out/%C3%A9%201.csv"`,
		"[a](#train)":                           `href="#prose-train"`,
		"[a](https://example.org)":              `target="_blank"`,
		"![a](<my cat.png>)":                    `src="/base/files/labs/my%20cat.png"`,
		"![a](../../../x.png)":                  `src="/base/files/x.png"`,
		"![a](https://example.org/x.png)":       `<img src="data:," alt="a">`,
		`<img src="//example.org/x.png" alt=a>`: `<img src="data:," alt="a">`,
	} {
		if got := r.HTML(source); !strings.Contains(got, want) {
			t.Errorf("HTML(%q) = %q, which lacks %q", source, got, want)
		}
	}
}

func TestNothingActiveSurvives(t *testing.T) {
	r := New("/files", ".")
	for source, forbidden := range map[string]string{
		"<script>go()</script>":                     "go()",
		"<img src=x onerror=go()>":                  "onerror",
		"[a](javascript:go())":                      "javascript",
		"<svg onload=go()></svg>":                   "svg",
		"<iframe src=/></iframe>":                   "iframe",
		"<form action=/><button>Run all</button>":   "<button",
		`<p style="position:fixed">a</p>`:           "style",
		`<p class="banner">a</p>`:                   "class",
		`<meta http-equiv=refresh content="0;url">`: "meta",
		`<img srcset="//example.org/x.png">`:        "example",
	} {
		if got := r.HTML(source); strings.Contains(got, forbidden) {
			t.Errorf("HTML(%q) = %q", source, got)
		}
	}
}

func TestFiles(t *testing.T) {
	got := Files("[a](<out/é 1.csv>) [b](next.pith.md) [c](https://example.org/c) [d](#top) ![e](e.png) <img src=f.jpg> `![g](g.png)`")
	if want := []string{"out/é 1.csv", "e.png", "f.jpg"}; !slices.Equal(got, want) {
		t.Errorf("the files are %q, not %q", got, want)
	}
}

func TestOfflinePicturesAreInlined(t *testing.T) {
	r := Offline(func(name string) string { return map[string]string{"a.png": "data:image/png;base64,AAAA"}[name] })
	if got, want := r.HTML("![a](a.png)![b](b.png)"), `<img src="data:image/png;base64,AAAA" alt="a"><img src="data:," alt="b">`; !strings.Contains(got, want) {
		t.Errorf("%s lacks %s", got, want)
	}
}
