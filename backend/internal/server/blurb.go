package server

import (
	"html"
	"io"
	"io/fs"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// blurb is how a notebook introduces itself: its first heading, and the first sentence after that, as plain text.
type blurb struct{ Title, Summary string }

var (
	plainLines    = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n")
	frontMatter   = regexp.MustCompile(`(?s)\A---[ \t]*\n.*?\n---[ \t]*\n`)
	firstSentence = regexp.MustCompile(`^.*?[.!?]( |$)`)
	blurbParser   = goldmark.DefaultParser()
)

// readBlurb looks only at the start of a file, so that a long list stays quick. A file that cannot be read has none.
func readBlurb(files fs.FS, name string) (b blurb) {
	file, err := files.Open(name)
	if err != nil {
		return b
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4<<10))
	source := []byte(frontMatter.ReplaceAllString(plainLines.Replace(string(start)), ""))
	for node := blurbParser.Parse(text.NewReader(source)).FirstChild(); node != nil && b.Summary == ""; node = node.NextSibling() {
		if node.Kind() == ast.KindHeading && b.Title == "" {
			b.Title = plainText(node, source)
		} else if node.Kind() == ast.KindParagraph && b.Title != "" {
			b.Summary = plainText(node, source)
		}
	}
	if sentence := firstSentence.FindString(b.Summary); sentence != "" {
		b.Summary = strings.TrimSpace(sentence)
	}
	return b
}

func plainText(block ast.Node, source []byte) string {
	var all strings.Builder
	_ = ast.Walk(block, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if piece, ok := node.(*ast.Text); ok && entering {
			if all.Write(piece.Value(source)); piece.SoftLineBreak() || piece.HardLineBreak() {
				all.WriteByte(' ')
			}
		}
		return ast.WalkContinue, nil
	})
	unescaped := html.UnescapeString(string(util.UnescapePunctuations([]byte(all.String()))))
	return strings.Join(strings.Fields(strings.ToValidUTF8(unescaped, "")), " ")
}
