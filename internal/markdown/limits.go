package markdown

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"pith/backend/notebook"
	"pith/internal/limit"
)

const (
	// freeSearch and searchPerByte bound the marks of each paragraph times its bytes, since the parser may search all of
	// it from every mark.
	freeSearch, searchPerByte = 1 << 25, 32
	// mostAddresses bounds the bytes of all links, of which any number may refer to one long address.
	mostAddresses = 2 * limit.NotebookBytes

	plainAdvice = "put data in a fence, or split the text"
)

var (
	errParagraph = limit.Passed("a paragraph", limit.Count(limit.ParagraphMarks, "marks")+" such as * and [", plainAdvice)
	errMarks     = limit.Passed("the text", limit.Count(limit.ProseMarks, "marks")+" such as * and [, or fewer in very long paragraphs", plainAdvice)
	errCells     = limit.Passed("the text", limit.Count(limit.ProseCells, "cells of tables"), plainAdvice)
	errAddresses = limit.Passed("the text", limit.Bytes(mostAddresses)+" of addresses", "keep pictures in files")
)

// budget is what is left of the work that a text may cost. The first error stays.
type budget struct {
	marks, cells int
	search       int64
	err          error
}

// affordable finds a text's blocks, which is quick, and returns an error unless what is in them is quick to parse too.
func affordable(source []byte) error {
	b := &budget{marks: limit.ProseMarks, cells: limit.ProseCells, search: freeSearch + searchPerByte*int64(len(source))}
	document := parser.NewParser(
		parser.WithBlockParsers(notebook.BlockParsers()...),
		parser.WithParagraphTransformers(append(parser.DefaultParagraphTransformers(),
			util.Prioritized(b, 0), util.Prioritized(extension.NewTableParagraphTransformer(), 200))...),
	).Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if kind := node.Kind(); entering && node.Type() == ast.TypeBlock && (kind == ast.KindHTMLBlock || !node.IsRaw()) {
			b.charge(node, source)
		}
		return ast.WalkContinue, nil
	})
	return b.err
}

func (b *budget) check(within bool, err error) {
	if !within && b.err == nil {
		b.err = err
	}
}

// Transform sees a paragraph before it may become definitions of links, or a table, whose every row is filled up to the
// width of the first. It removes one that would cost too much.
func (b *budget) Transform(node *ast.Paragraph, reader text.Reader, _ parser.Context) {
	lines, definitions, widest := node.Lines(), 0, 0
	for i := range lines.Len() {
		segment := lines.At(i)
		line := segment.Value(reader.Source())
		definitions += bytes.Count(line, []byte("]:"))
		if len(bytes.Trim(line, "|-: \t\r\n")) == 0 {
			widest = max(widest, bytes.Count(line, []byte("|"))+1)
		}
	}
	b.cells -= widest * lines.Len()
	b.search -= int64(definitions) * int64(lines.Len()) * 8
	b.check(b.cells >= 0, errCells)
	if b.check(b.search >= 0, errMarks); b.err != nil {
		node.Parent().RemoveChild(node.Parent(), node)
	}
}

// charge counts the marks of a block. Each can deepen the tree by a level, and start a search to the block's end.
func (b *budget) charge(node ast.Node, source []byte) {
	content, marks := node.Lines().Value(source), 0
	for _, c := range content {
		if bytes.IndexByte([]byte("*_~`[]<"), c) >= 0 {
			marks++
		}
	}
	if b.marks -= marks; node.Kind() != ast.KindHTMLBlock {
		b.search -= int64(marks) * int64(len(content))
		b.check(marks <= limit.ParagraphMarks, errParagraph)
	}
	b.check(b.marks >= 0 && b.search >= 0, errMarks)
}

// addressBytes adds up the addresses and the titles of a document's links and pictures.
func addressBytes(document ast.Node) (sum int64) {
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if link, ok := node.(*ast.Link); ok && entering {
			sum += int64(len(link.Destination) + len(link.Title))
		} else if image, ok := node.(*ast.Image); ok && entering {
			sum += int64(len(image.Destination) + len(image.Title))
		}
		return ast.WalkContinue, nil
	})
	return sum
}
