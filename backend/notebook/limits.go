package notebook

import (
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"pith/internal/limit"
)

// checkSize refuses a notebook that is more than slack times as large as one may be.
func checkSize(bytes, lines, blocks, slack int) error {
	const what, advice = "the notebook", "split it, and keep data in files beside it"
	switch {
	case bytes > slack*limit.NotebookBytes:
		return limit.Passed(what, limit.Bytes(limit.NotebookBytes), advice)
	case lines > slack*limit.NotebookLines:
		return limit.Passed(what, limit.Count(limit.NotebookLines, "lines"), advice)
	case blocks > slack*limit.NotebookBlocks:
		return limit.Passed(what, limit.Count(limit.NotebookBlocks, "blocks"), advice)
	}
	return nil
}

func countLines(text string) int {
	return strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
}

// Admit returns an error if a change would grow the notebook past slack times a limit. A page allows itself 1. The server
// allows more, so that it never refuses what two pages each had room for. Deleting is always admitted.
func (n *Notebook) Admit(c Change, slack int) error {
	if !c.Writes() {
		return nil
	}
	bytes, lines, blocks, deleted := 0, 0, len(n.Blocks), 0
	for _, b := range n.Blocks {
		bytes += len(b.Source)
	}
	for _, b := range n.Deleted {
		deleted += len(b.Source)
	}
	if deleted > slack*limit.DeletedBytes || len(n.Deleted) > slack*limit.DeletedBlocks {
		return limit.Passed("what was deleted from the notebook", limit.Bytes(limit.DeletedBytes)+" or "+limit.Count(limit.DeletedBlocks, "blocks"),
			"rename the notebook to forget it")
	}
	old, _ := n.Find(c.ID)
	if n.Index(c.ID) < 0 {
		bytes, lines, blocks = bytes+len(old.Source), countLines(old.Source), blocks+1
	}
	for _, s := range c.Splices {
		if s.From < 0 || s.To < s.From || s.To > len(old.Source) {
			return errMisfit
		}
		bytes, lines = bytes+len(s.Text)-(s.To-s.From), lines+countLines(s.Text)
		if lines -= strings.Count(old.Source[s.From:s.To], "\n"); bytes < 0 { // The parts overlap.
			return errMisfit
		}
	}
	for i, adds := 0, lines > 0; adds && i < len(n.Blocks); i++ { // Most keys add no line.
		lines += strings.Count(n.Blocks[i].Source, "\n")
	}
	return checkSize(bytes, lines, blocks, slack)
}

// BlockParsers returns goldmark's parsers of CommonMark's blocks, but with bounds on quotations and lists, whose nesting
// costs stack and quadratic time. Past those, their marks are plain text.
func BlockParsers() []util.PrioritizedValue {
	all := parser.DefaultBlockParsers()
	for i, p := range all {
		if p.Value == parser.NewBlockquoteParser() || p.Value == parser.NewListParser() {
			all[i].Value = shallow{p.Value.(parser.BlockParser)}
		}
	}
	return all
}

type shallow struct{ parser.BlockParser }

var containersKey = parser.NewContextKey()

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	opened, depth := pc.ComputeIfAbsent(containersKey, func() any { return new(int) }).(*int), 0
	for above := parent.Parent(); above != nil; above = above.Parent() {
		depth++
	}
	// Between two items, the parser of lists is asked only so that it can step aside.
	if parent.Kind() != ast.KindList && (depth >= limit.ProseDepth || *opened >= limit.ProseContainers) {
		return nil, parser.NoChildren
	}
	node, state := s.BlockParser.Open(parent, reader, pc)
	if node != nil {
		*opened++
	}
	return node, state
}
