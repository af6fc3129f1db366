package markdown

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"
	"testing"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

var repository = os.DirFS("../..")

// outline returns where a page's links and images lead, and the names of its headings.
func outline(t *testing.T, page string) (links, headings []string) {
	t.Helper()
	source, err := fs.ReadFile(repository, page)
	if err != nil {
		t.Fatal(err)
	}
	named := parser.WithContext(parser.NewContext(parser.WithIDs(anchors{})))
	_ = ast.Walk(New("", "").markdown.Parser().Parse(text.NewReader(source), named), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			links = append(links, string(node.Destination))
		case *ast.Image:
			links = append(links, string(node.Destination))
		case *ast.Heading:
			id, _ := node.AttributeString("id")
			name, _ := id.([]byte)
			headings = append(headings, string(name))
		}
		return ast.WalkContinue, nil
	})
	return links, headings
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := []string{"README.md"}
	for _, pattern := range []string{"docs/*.md", "bench/*.md", "static/*/README.md"} {
		found, err := fs.Glob(repository, pattern)
		if err != nil || len(found) == 0 {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		pages = append(pages, found...)
	}
	for _, page := range pages {
		links, _ := outline(t, page)
		for _, link := range links {
			to, err := url.Parse(link)
			if err != nil {
				t.Fatalf("%s: %v", page, err)
			}
			if to.Scheme != "" {
				continue
			}
			target := page
			if to.Path != "" {
				target = path.Join(path.Dir(page), to.Path)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
			} else if to.Fragment != "" {
				if _, headings := outline(t, target); !slices.Contains(headings, to.Fragment) {
					t.Errorf("%s links to %s, but the headings there are %q", page, link, headings)
				}
			}
		}
	}
}

func TestTheReadmeListsEveryPageOfTheManual(t *testing.T) {
	listed, _ := outline(t, "README.md")
	pages, _ := fs.Glob(repository, "docs/*.md")
	for _, page := range pages {
		if !slices.Contains(listed, page) {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}
