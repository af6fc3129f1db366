package lang

import "go.starlark.net/syntax"

// Strings returns the string literals of a cell, in order. A cell that does not parse has none.
func Strings(source string) (texts []string) {
	file, err := parse("", source)
	if err != nil {
		return nil
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if literal, ok := node.(*syntax.Literal); ok && literal.Token == syntax.STRING {
			texts = append(texts, literal.Value.(string))
		}
		return true
	})
	return texts
}
