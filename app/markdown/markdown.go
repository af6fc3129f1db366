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

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	renderer "github.com/yuin/goldmark/renderer/html"
)

// Renderer renders the prose of one notebook.
type Renderer struct {
	markdown goldmark.Markdown
	policy   *bluemonday.Policy
}

// New returns a Renderer that finds relative images in folder, under the route files. Other images show their
// alternative text, because the page loads nothing from outside.
func New(files, folder string) *Renderer {
	policy := bluemonday.UGCPolicy()
	policy.AllowElements("kbd")
	policy.AllowAttrs("start").Matching(regexp.MustCompile(`^\d+$`)).OnElements("ol")
	policy.AddTargetBlankToFullyQualifiedLinks(true)
	policy.AllowDataURIImages()
	policy.RewriteSrc(func(source *url.URL) {
		switch {
		case source.Scheme == "data":
		case source.Scheme == "" && source.Host == "":
			*source = url.URL{Path: files + path.Join("/", folder, source.Path)}
		default:
			*source = url.URL{Scheme: "data", Opaque: ","}
		}
	})
	return &Renderer{policy: policy, markdown: goldmark.New(
		goldmark.WithExtensions(extension.Strikethrough, extension.Linkify,
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithRendererOptions(renderer.WithUnsafe()),
	)}
}

// HTML returns the prose as a fragment of HTML.
func (r *Renderer) HTML(source string) string {
	var unsafe bytes.Buffer
	if err := r.markdown.Convert([]byte(source), &unsafe); err != nil {
		return "<pre>" + html.EscapeString(source) + "</pre>"
	}
	return r.policy.Sanitize(unsafe.String())
}
