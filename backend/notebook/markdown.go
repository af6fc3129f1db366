package notebook

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

const (
	// language is the first word after the fence of a cell.
	language = "starlark"
	// exampleMark, as a later word there, keeps the fence prose.
	exampleMark = "example"
)

var (
	// blockParser knows CommonMark's blocks. What is inside a paragraph never decides where a cell is.
	blockParser = parser.NewParser(parser.WithBlockParsers(BlockParsers()...))
	// fenceLine captures a line's first fence, and the rest of the line.
	fenceLine = regexp.MustCompile("(`{3,}|~{3,})(.*)")
	// htmlOpener captures the tag of an HTML block that only its own closing tag ends.
	htmlOpener = regexp.MustCompile(`(?i)<(script|pre|style|textarea)`)
	// htmlClosers ends the other HTML blocks that a blank line does not end.
	htmlClosers = map[ast.HTMLBlockType]string{
		ast.HTMLBlockType2: "-->", ast.HTMLBlockType3: "?>", ast.HTMLBlockType4: ">", ast.HTMLBlockType5: "]]>",
	}
)

// fenced is a block of code that takes up lines[start:end], with its fences.
type fenced struct {
	start, end    int
	fence, source string
	cell, closed  bool
}

func parseBlocks(lines []string) (ast.Node, []byte) {
	source := []byte(strings.Join(lines, "\n") + "\n")
	return blockParser.Parse(text.NewReader(source)), source
}

// findFences returns the fenced blocks outside quotations. Those marked starlark are cells, unless they are examples.
func findFences(lines []string) []fenced {
	document, source := parseBlocks(lines)
	var found []fenced
	line, counted := 0, 0
	var visit func(ast.Node)
	visit = func(node ast.Node) {
		for child := node.FirstChild(); child != nil && node.Kind() != ast.KindBlockquote; child = child.NextSibling() {
			visit(child)
		}
		block, ok := node.(*ast.FencedCodeBlock)
		if !ok {
			return
		}
		line += bytes.Count(source[counted:block.Pos()], []byte("\n"))
		counted = block.Pos()
		opening := fenceLine.FindStringSubmatch(lines[line])
		f := fenced{start: line, end: line + 1 + block.Lines().Len(), fence: opening[1], cell: marksCell(opening[2])}
		f.source = strings.TrimSuffix(string(block.Lines().Value(source)), "\n")
		if f.closed = f.end < len(lines) && closes(lines[f.end], f.fence); f.closed {
			f.end++
		}
		found = append(found, f)
	}
	visit(document)
	return found
}

// marksCell reports whether what follows an opening fence makes it a cell.
func marksCell(info string) bool {
	words := strings.Fields(strings.ToLower(info))
	return len(words) > 0 && words[0] == language && !slices.Contains(words, exampleMark)
}

// warning says what is wrong with a fence that was left open, given the number of the first of the lines. The closing
// fence of a later cell closes it too, so that cell's opening line among its own gives it away.
func (f fenced) warning(lines []string, first int) Warning {
	for i := f.start + 1; i < f.end; i++ {
		if m := fenceLine.FindStringSubmatch(lines[i]); m != nil && m[0] == strings.TrimLeft(lines[i], " ") && closes(m[1], f.fence) && marksCell(m[2]) {
			return Warning{first + f.start, fmt.Sprintf(
				"this fence is not closed before the cell on line %d, and takes that cell in; add a line with %s where it should end", first+i, f.fence)}
		}
	}
	if f.closed {
		return Warning{}
	}
	return Warning{first + f.start, fmt.Sprintf("this fence is never closed; add a line with %s where it should end", f.fence)}
}

// closes reports whether a line, at some indentation, would end a block that the fence opened.
func closes(line, fence string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, fence) && strings.Trim(line, fence[:1]) == ""
}

// swallower returns the block that would take in a fence written straight after the lines, or nil.
func swallower(lines []string) (ast.Node, []byte) {
	const probe = "```probe"
	document, source := parseBlocks(append(slices.Clone(lines), probe))
	last := document.LastChild()
	if block, ok := last.(*ast.FencedCodeBlock); ok && block.Info != nil && block.Info.Segment.Stop == len(source)-1 {
		return nil, nil
	}
	return last, source
}

// keepProse returns lines of prose such that they hold no cell, and hide no cell that follows after a blank line.
// It marks their starlark fences as examples, and closes a fence or an HTML block that they leave open.
func keepProse(lines []string) []string {
	lines = slices.Clone(lines)
	for _, f := range findFences(lines) {
		if f.cell {
			lines[f.start] += " " + exampleMark
		}
	}
	open, source := swallower(append(slices.Clone(lines), ""))
	switch open := open.(type) {
	case *ast.FencedCodeBlock:
		// The fence's own line is the one above its content, which runs to the probe.
		opening := lines[len(lines)+1-open.Lines().Len()]
		return append(lines, fenceLine.FindStringSubmatch(opening)[1])
	case *ast.HTMLBlock:
		if closer, ok := htmlClosers[open.HTMLBlockType]; ok {
			return append(lines, closer)
		}
		if tag := htmlOpener.FindSubmatch(open.Lines().Value(source)); tag != nil {
			return append(lines, "</"+string(tag[1])+">")
		}
	}
	return lines
}
