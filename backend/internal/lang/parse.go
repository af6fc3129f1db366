package lang

import (
	"errors"
	"go.starlark.net/syntax"
	"strings"

	"pith/internal/limit"
)

// parse is the way to a cell's syntax tree. Starlark's parser bounds brackets, but builds a chain such as a + b + c, or
// of elifs, in a loop. All that then walks the tree recurses, in the server too.
func parse(name, source string) (*syntax.File, error) {
	refusal := func(at syntax.Position, err error) error { return syntax.Error{Pos: at, Msg: err.Error()} }
	if len(source) > limit.CodeBytes {
		return nil, refusal(syntax.MakePosition(&name, 1, 1), limit.Passed("the cell", limit.Bytes(limit.CodeBytes), "keep data in files beside the notebook"))
	}
	for i, digits := 0, 0; i < len(source); i++ {
		if digits++; source[i] < '0' || source[i] > '9' {
			digits = 0
		} else if digits > limit.CodeDigits {
			line := int32(1 + strings.Count(source[:i], "\n"))
			return nil, refusal(syntax.MakePosition(&name, line, 1), limit.Passed("a number", limit.Count(limit.CodeDigits, "digits"), "keep data in files beside the notebook"))
		}
	}
	file, err := dialect.Parse(name, source, 0)
	if fault, ok := errors.AsType[syntax.Error](err); ok && fault.Msg == "excessive nesting" {
		return nil, refusal(fault.Pos, limit.Passed("the nesting", "1,000 levels of grammar, or about 70 brackets", "give the inner parts names"))
	} else if err != nil {
		return nil, err
	}
	depth := 0
	for _, statement := range file.Stmts {
		syntax.Walk(statement, func(node syntax.Node) bool {
			switch {
			case node == nil: // The walk is leaving one.
				depth--
			case err != nil:
			case depth == limit.CodeDepth: // Asking for its place would recurse too.
				err = refusal(syntax.MakePosition(&name, 1, 1), limit.Passed("a statement", limit.Count(limit.CodeDepth, "levels"), "split its longest chain of operators"))
			default:
				depth++
			}
			return err == nil
		})
	}
	return file, err
}
