// Package markdown turns a notebook's prose into HTML that is safe to show, whoever wrote it.
//
// goldmark renders the text with any HTML in it, and bluemonday then removes everything that could run, submit,
// restyle the page or load something from elsewhere.
package markdown

import (
	"bytes"
	"cmp"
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

	"pith/backend/notebook"
)

// Renderer renders the prose of one notebook.
type Renderer struct {
	markdown goldmark.Markdown
	policy   *bluemonday.Policy
	links    fileLinks
	// ids renames the places in the prose, and the links to them.
	ids *strings.Replacer
}

// New returns a Renderer that finds relative images and links in folder, under the route files. Other images show
// their alternative text, because the page loads nothing from outside.
func New(files, folder string) *Renderer {
	locate := func(name string) url.URL { return url.URL{Path: files + path.Join("/", folder, name)} }
	r := newRenderer(locate, locate)
	// A heading such as "Keys" must not take the ID of a part of the page. In sanitized HTML, only attributes have bare quotes.
	r.ids = strings.NewReplacer(` id="`, ` id="prose-`, ` href="#`, ` href="#prose-`)
	return r
}

// Offline returns a Renderer for a page that stands alone. picture gives the data URL of a relative image, or nothing.
func Offline(picture func(name string) string) *Renderer {
	return newRenderer(
		func(name string) url.URL {
			return url.URL{Scheme: "data", Opaque: cmp.Or(strings.TrimPrefix(picture(name), "data:"), ",")}
		},
		func(name string) url.URL { return url.URL{Path: name} },
	)
}

// Files returns the relative paths of the images and downloads in some prose, as they are written there.
func Files(source string) (names []string) {
	note := func(name string) url.URL {
		names = append(names, name)
		return url.URL{}
	}
	newRenderer(note, note).HTML(source)
	return names
}

// locator gives the address of a file that the prose names by a relative path.
type locator func(name string) url.URL

func newRenderer(image, download locator) *Renderer {
	policy := bluemonday.UGCPolicy()
	policy.AllowElements("kbd")
	policy.AllowAttrs("id").OnElements("h1", "h2", "h3", "h4", "h5", "h6")
	policy.AllowAttrs("start").Matching(regexp.MustCompile(`^\d+$`)).OnElements("ol")
	policy.AddTargetBlankToFullyQualifiedLinks(true)
	policy.AllowDataURIImages()
	policy.RewriteSrc(func(source *url.URL) {
		switch {
		case source.Scheme == "data":
		case source.Scheme == "" && source.Host == "":
			*source = image(source.Path)
		default:
			*source = url.URL{Scheme: "data", Opaque: ","}
		}
	})
	return &Renderer{policy: policy, ids: strings.NewReplacer(), links: fileLinks(download), markdown: goldmark.New(
		goldmark.WithParser(parser.NewParser(parser.WithBlockParsers(notebook.BlockParsers()...),
			parser.WithInlineParsers(parser.DefaultInlineParsers()...), parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...))),
		goldmark.WithExtensions(extension.Strikethrough, extension.Linkify,
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithParserOptions(parser.WithAutoHeadingID()),
		goldmark.WithRendererOptions(renderer.WithUnsafe()),
	)}
}

// fileLinks makes a download of each relative link, unless it leads to a notebook.
type fileLinks locator

func (locate fileLinks) rewrite(document ast.Node) {
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if link, ok := node.(*ast.Link); ok && entering {
			to, err := url.Parse(string(link.Destination))
			if err == nil && to.Scheme == "" && to.Path != "" && !path.IsAbs(to.Path) && !strings.HasSuffix(to.Path, notebook.Extension) {
				address := locate(to.Path)
				link.Destination = []byte(address.EscapedPath())
			}
		}
		return ast.WalkContinue, nil
	})
}

// HTML returns the prose as a fragment of HTML. Past a limit it is shown as it was written, below a line that says why.
func (r *Renderer) HTML(source string) string {
	var unsafe bytes.Buffer
	if err := r.convert([]byte(source), &unsafe); err != nil {
		return "<p><em>Shown as plain text: " + html.EscapeString(err.Error()) + ".</em></p><pre>" + html.EscapeString(source) + "</pre>"
	}
	return r.ids.Replace(r.policy.Sanitize(unsafe.String()))
}

func (r *Renderer) convert(source []byte, unsafe *bytes.Buffer) error {
	if err := affordable(source); err != nil {
		return err
	}
	document := r.markdown.Parser().Parse(text.NewReader(source), parser.WithContext(parser.NewContext(parser.WithIDs(anchors{}))))
	if addressBytes(document) > mostAddresses {
		return errAddresses
	}
	r.links.rewrite(document)
	return r.markdown.Renderer().Render(unsafe, source, document)
}
