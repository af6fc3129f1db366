package webpage

import (
	"html"
	"html/template"
	"regexp"
	"strings"
)

// tokens has a group for each kind of token, named as the editor's style sheet names it.
var tokens = regexp.MustCompile(`(?P<comment>#.*)` +
	`|(?P<string>(?s:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?''')|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')` +
	`|\b(?P<keyword>and|break|continue|def|elif|else|for|if|in|lambda|not|or|pass|return|while)\b` +
	`|\b(?P<number>True|False|None|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)\b`)

// highlight returns a cell's source as HTML.
func highlight(source string) template.HTML {
	var out strings.Builder
	done := 0
	for _, match := range tokens.FindAllStringSubmatchIndex(source, -1) {
		for group, class := range tokens.SubexpNames() {
			if from, to := match[2*group], match[2*group+1]; class != "" && from >= 0 {
				out.WriteString(html.EscapeString(source[done:from]) + `<span class="tok-` + class + `">` + html.EscapeString(source[from:to]) + "</span>")
				done = to
			}
		}
	}
	return template.HTML(out.String() + html.EscapeString(source[done:]))
}
