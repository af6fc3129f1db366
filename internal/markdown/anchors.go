package markdown

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/yuin/goldmark/ast"
)

// anchors names headings as code hosts do, in any script; goldmark's own names keep only ASCII. It counts each name's uses.
type anchors map[string]int

func (a anchors) Generate(heading []byte, _ ast.NodeKind) []byte {
	name := cmp.Or(strings.Map(func(r rune) rune {
		switch {
		case unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) || r == '_':
			return unicode.ToLower(r)
		case r == ' ' || r == '-':
			return '-'
		}
		return -1
	}, strings.TrimSpace(string(heading))), "heading")
	if a[name]++; a[name] > 1 {
		return fmt.Append(nil, name, "-", a[name]-1)
	}
	return []byte(name)
}

func (a anchors) Put(name []byte) { a[string(name)]++ }
