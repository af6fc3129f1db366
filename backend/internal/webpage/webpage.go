// Package webpage writes a notebook and its outputs as one HTML file.
//
// The file has no script and loads nothing, and its content security policy forbids both, so it is safe to open
// whoever wrote the notebook. Figures are drawn by the same packages, and styled by the same sheets, as in the page.
package webpage

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"regexp"
	"strings"

	"pith/backend/internal/snapshot"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/markdown"
)

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Funcs(drawers).Parse(pageText))

// sheets names the style sheets in static/css that the file holds.
var sheets = []string{"base", "prose", "editor", "outputs", "charts", "graph", "gallery", "webpage"}

// maxPictureBytes bounds one picture of the prose.
const maxPictureBytes = 16 << 20

// block is a block as the template takes it.
type block struct {
	snapshot.Block
	Prose template.HTML
}

// Write writes the page, with the style sheets and icons of static. Its notes say what the page lacks.
func Write(w io.Writer, n *snapshot.Notebook, static fs.FS) (notes []string, err error) {
	style, err := styles(static)
	if err != nil {
		return nil, err
	}
	guard, err := n.Guard()
	if err != nil {
		return nil, err
	}
	prose := markdown.Offline(func(name string) string {
		address, err := picture(guard, name)
		if err != nil {
			notes = append(notes, fmt.Sprintf("the picture %s is left out: %v", name, err))
		}
		return address
	})
	var blocks []block
	for _, b := range n.Blocks {
		drawn := block{Block: b}
		if b.Kind == notebook.Prose {
			drawn.Prose = template.HTML(prose.HTML(b.Source))
		}
		blocks = append(blocks, drawn)
	}
	sum := sha256.Sum256([]byte(style))
	return notes, page.Execute(w, map[string]any{
		"Title": n.Title(), "Blocks": blocks, "Style": template.CSS(style),
		"Policy": "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; style-src 'sha256-" +
			base64.StdEncoding.EncodeToString(sum[:]) + "'",
	})
}

// Standing says in a few words why a cell's outputs may mislead, if they may.
func (b block) Standing() string {
	switch status := b.State.Status; {
	case b.State.Stale:
		return "Stale: this cell, or something that it uses, has changed since it ran"
	case status == "":
		return "Not run"
	case status == protocol.Done || status == protocol.Failed:
		return ""
	}
	return "Not finished"
}

var iconAddress = regexp.MustCompile(`url\("\.\./(icons/[^"]+)"\)`)

// styles returns the style sheets as one, with their icons inside.
func styles(static fs.FS) (string, error) {
	var all []byte
	for _, name := range sheets {
		sheet, err := fs.ReadFile(static, "css/"+name+".css")
		if err != nil {
			return "", err
		}
		all = append(all, sheet...)
	}
	var failure error
	style := iconAddress.ReplaceAllStringFunc(string(all), func(address string) string {
		icon, err := fs.ReadFile(static, iconAddress.FindStringSubmatch(address)[1])
		if err != nil {
			failure = err
		}
		return `url("` + dataURL("image/svg+xml", icon) + `")`
	})
	return strings.ReplaceAll(style, "\r", ""), failure // A browser drops those before it checks the hash.
}

// picture returns the data URL of a picture in the workspace.
func picture(guard *workspace.Guard, name string) (string, error) {
	if file, err := guard.Readable(name); err == nil {
		if info, err := os.Stat(file); err == nil && info.Size() > maxPictureBytes {
			return "", fmt.Errorf("it is larger than %d MiB", maxPictureBytes>>20)
		}
	}
	content, err := workspace.ReadFile(guard.Readable, name)
	if err != nil {
		return "", err
	}
	kind := http.DetectContentType(content)
	if strings.EqualFold(path.Ext(name), ".svg") {
		kind = "image/svg+xml" // In an img element, it can run and load nothing.
	} else if !strings.HasPrefix(kind, "image/") {
		return "", fmt.Errorf("it holds %s", kind)
	}
	return dataURL(kind, content), nil
}

func dataURL(kind string, content []byte) string {
	return "data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(content)
}
