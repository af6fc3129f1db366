// Package markdown turns a notebook's prose into HTML that is safe to show, whoever wrote it.
//
// goldmark renders the text with any HTML in it, and bluemonday then removes everything that could run, submit,
// restyle the page or load something from elsewhere.
package markdown

import (
	"bytes"
	"html"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	renderer "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"pith/backend/notebook"
)

// Renderer renders the prose of one notebook.
type Renderer struct {
	markdown goldmark.Markdown
	policy   *bluemonday.Policy
}

// New returns a Renderer that finds relative images and links in folder, under the route files. Other images show
// their alternative text, because the page loads nothing from outside.
func New(files, folder string) *Renderer {
	locate := func(name string) string { return files + path.Join("/", folder, name) }
	policy := bluemonday.UGCPolicy()
	policy.AllowElements("kbd")
	policy.AllowAttrs("start").Matching(regexp.MustCompile(`^\d+$`)).OnElements("ol")
	policy.AddTargetBlankToFullyQualifiedLinks(true)
	policy.AllowDataURIImages()
	policy.RewriteSrc(func(source *url.URL) {
		switch {
		case source.Scheme == "data":
		case source.Scheme == "" && source.Host == "":
			*source = url.URL{Path: locate(source.Path)}
		default:
			*source = url.URL{Scheme: "data", Opaque: ","}
		}
	})
	return &Renderer{policy: policy, markdown: goldmark.New(
		goldmark.WithExtensions(extension.Strikethrough, extension.Linkify,
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithParserOptions(parser.WithAutoHeadingID(), parser.WithASTTransformers(util.Prioritized(fileLinks(locate), 0))),
		goldmark.WithRendererOptions(renderer.WithUnsafe()),
	)}
}

// fileLinks makes a download of each relative link, unless it leads to a notebook.
type fileLinks func(name string) string

func (locate fileLinks) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if link, ok := node.(*ast.Link); ok && entering {
			to, err := url.Parse(string(link.Destination))
			if err == nil && to.Scheme == "" && to.Path != "" && !path.IsAbs(to.Path) && !strings.HasSuffix(to.Path, notebook.Extension) {
				link.Destination = []byte((&url.URL{Path: locate(to.Path)}).EscapedPath())
			}
		}
		return ast.WalkContinue, nil
	})
}

// HTML returns the prose as a fragment of HTML.
func (r *Renderer) HTML(source string) string {
	var unsafe bytes.Buffer
	if err := r.markdown.Convert([]byte(source), &unsafe); err != nil {
		return "<pre>" + html.EscapeString(source) + "</pre>"
	}
	return r.policy.Sanitize(unsafe.String())
}
