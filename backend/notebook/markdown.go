package notebook

import (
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
	blockParser = parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...))
	// fenceLine captures a line's first fence, and the rest of the line.
	fenceLine = regexp.MustCompile("(`{3,}|~{3,})(.*)")
	// htmlOpener captures the tag of an HTML block that only its own closing tag ends.
	htmlOpener = regexp.MustCompile(`(?i)<(script|pre|style|textarea)`)
	// htmlClosers ends the other HTML blocks that a blank line does not end.
	htmlClosers = map[ast.HTMLBlockType]string{
		ast.HTMLBlockType2: "-->", ast.HTMLBlockType3: "?>", ast.HTMLBlockType4: ">", ast.HTMLBlockType5: "]]>",
	}
)

// fencedCell is a cell that takes up lines[start:end], with its fences.
type fencedCell struct {
	start, end          int
	fence, info, source string
}

func parseBlocks(lines []string) (ast.Node, []byte) {
	source := []byte(strings.Join(lines, "\n") + "\n")
	return blockParser.Parse(text.NewReader(source)), source
}

// findCells returns the fences that are cells: those marked starlark, unless they are examples or in a quotation.
func findCells(lines []string) []fencedCell {
	document, source := parseBlocks(lines)
	var cells []fencedCell
	line, counted := 0, 0
	var visit func(ast.Node)
	visit = func(node ast.Node) {
		for child := node.FirstChild(); child != nil && node.Kind() != ast.KindBlockquote; child = child.NextSibling() {
			visit(child)
		}
		block, ok := node.(*ast.FencedCodeBlock)
		if !ok || block.Info == nil {
			return
		}
		words := strings.Fields(strings.ToLower(string(block.Info.Segment.Value(source))))
		if len(words) == 0 || words[0] != language || slices.Contains(words, exampleMark) {
			return
		}
		line += strings.Count(string(source[counted:block.Info.Segment.Start]), "\n")
		counted = block.Info.Segment.Start
		opening := fenceLine.FindStringSubmatch(lines[line])
		c := fencedCell{start: line, end: line + 1 + block.Lines().Len(), fence: opening[1], info: opening[2]}
		c.source = strings.TrimSuffix(string(block.Lines().Value(source)), "\n")
		if c.end < len(lines) && closes(lines[c.end], c.fence) {
			c.end++
		}
		cells = append(cells, c)
	}
	visit(document)
	return cells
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
	for _, c := range findCells(lines) {
		lines[c.start] += " " + exampleMark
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
