package webpage

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"pith/backend/internal/snapshot"
	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/static"
)

const hostile = `"'></pre></style></title></svg><script>go()</script><img src=//example.org onerror=go()>`

// parsed writes a page, and reads it as a browser would.
func parsed(t *testing.T, n *snapshot.Notebook) (page *html.Node, text string, notes []string) {
	t.Helper()
	var written bytes.Buffer
	notes, err := Write(&written, n, static.FS)
	if err != nil {
		t.Fatal(err)
	}
	if page, err = html.Parse(&written); err != nil {
		t.Fatal(err)
	}
	for node := range page.Descendants() {
		if node.Type == html.TextNode && node.Parent.Data != "style" {
			text += node.Data
		}
	}
	return page, text, notes
}

func TestTextStaysText(t *testing.T) {
	words := func(name string) protocol.Column {
		return protocol.Column{Name: name, Format: protocol.FormatText, Texts: []string{hostile}}
	}
	table := &protocol.Table{Columns: []protocol.Column{words(hostile), words(protocol.LabelColumn), {Name: "y", Format: hostile, Numbers: []float64{1}}}}
	for _, kind := range []protocol.OutputKind{
		protocol.KindText, protocol.KindNote, protocol.KindError, protocol.KindTable, protocol.KindChart, protocol.KindTensor, protocol.KindCheck,
		protocol.KindParam, protocol.KindFile, protocol.KindGraph, protocol.KindPictures, protocol.KindConfusion, hostile,
	} {
		root := t.TempDir()
		page, text, _ := parsed(t, &snapshot.Notebook{Workspace: root, File: filepath.Join(root, "<b>.pith.md"), Blocks: []snapshot.Block{
			{Block: notebook.Block{Kind: notebook.Prose, Source: hostile}},
			{Block: notebook.Block{Kind: notebook.Cell, Source: "x = 1 # " + hostile}, Outputs: []protocol.Output{{Kind: kind}, {
				Kind: kind, Text: hostile, Table: table, Param: &protocol.Param{Name: "p", Value: hostile},
				Charts: []protocol.Chart{{Title: hostile, Form: protocol.FormBars, X: hostile, Y: []string{"y"}}},
			}}},
		}})
		if !strings.Contains(text, "x = 1 # "+hostile) || strings.Count(text, hostile) < 2 {
			t.Errorf("%s: the page reads\n%s", kind, text)
		}
		for node := range page.Descendants() {
			if node.Type == html.ElementNode && (node.Data == "script" || node.Data == "b" && node.Parent.Data == "footer") {
				t.Errorf("%s: the page has a %s element", kind, node.Data)
			}
			for _, a := range node.Attr {
				if strings.HasPrefix(a.Key, "on") || (a.Key == "src" || a.Key == "href") && !strings.HasPrefix(a.Val, "data:") {
					t.Errorf("%s: the page has %s=%q", kind, a.Key, a.Val)
				}
			}
		}
	}
}

func TestPicturesComeFromTheWorkspaceOnly(t *testing.T) {
	const gif = "GIF89a"
	outer := t.TempDir()
	root := filepath.Join(outer, "workspace")
	for path, content := range map[string]string{"workspace/a.gif": gif, "workspace/.b.gif": gif, "workspace/c.txt": "words", "d.gif": gif} {
		_ = os.Mkdir(root, 0o777)
		if err := os.WriteFile(filepath.Join(outer, path), []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	page, _, notes := parsed(t, &snapshot.Notebook{Workspace: root, File: filepath.Join(root, "n.pith.md"), Blocks: []snapshot.Block{
		{Block: notebook.Block{Kind: notebook.Prose, Source: "![](a.gif) ![](.b.gif) ![](c.txt) ![](../d.gif)"}},
	}})
	var sources []string
	for node := range page.Descendants() {
		if node.Data == "img" {
			sources = append(sources, node.Attr[0].Val)
		}
	}
	if got := strings.Join(sources, " "); got != "data:image/gif;base64,R0lGODlh data:, data:, data:," || len(notes) != 3 {
		t.Errorf("the pictures are %s, with the notes %q", got, notes)
	}
}

func TestALongTableSaysWhatIsLeftOut(t *testing.T) {
	root := t.TempDir()
	table := &protocol.Table{Columns: []protocol.Column{{Name: "x", Format: protocol.FormatCount, Numbers: make([]float64, maxRows+1234)}}}
	_, text, _ := parsed(t, &snapshot.Notebook{Workspace: root, File: filepath.Join(root, "n.pith.md"), Blocks: []snapshot.Block{
		{Block: notebook.Block{Kind: notebook.Cell}, Outputs: []protocol.Output{{Kind: protocol.KindTable, Table: table}}},
	}})
	if strings.Count(text, "0") != maxRows || !strings.Contains(text, "1,234 more rows") {
		t.Errorf("the page has %d rows, and ends with %s", strings.Count(text, "0"), text[len(text)-100:])
	}
}
