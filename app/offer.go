package app

import (
	"cmp"
	"strings"
	"time"
	"unicode"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
	"pith/internal/plot"
)

// tableFormat is a kind of file that a table is saved as.
type tableFormat struct {
	label, extension, mediaType string
	write                       func(*protocol.Table) ([]byte, error)
}

var tableFormats = [...]tableFormat{
	{"CSV", ".csv", "text/csv", (*protocol.Table).CSV},
	{"Arrow", ".arrow", "application/vnd.apache.arrow.file", (*protocol.Table).ArrowFile},
}

// fileStem makes a file's name of the first words of a title.
func fileStem(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
	return cmp.Or(strings.Join(words[:min(len(words), 6)], "-"), "pith")
}

func offerTable(title string, format tableFormat, t *protocol.Table) {
	content, err := format.write(t)
	if err != nil {
		app.Window().Call("alert", "The table cannot be written as "+format.label+": "+err.Error())
		return
	}
	offerBytes(fileStem(title)+format.extension, format.mediaType, content)
}

func offerSVG(scene plot.Scene) {
	offerBytes(fileStem(scene.Title)+".svg", "image/svg+xml", scene.SVG())
}

// offerPNG has the browser paint the scene's SVG at twice its size, so the page needs no fonts of its own.
func offerPNG(scene plot.Scene) {
	window := app.Window()
	picture := window.Get("Image").New()
	picture.Set("src", "data:image/svg+xml,"+window.Call("encodeURIComponent", string(scene.SVG())).String())
	picture.Call("decode").Then(func(app.Value) {
		canvas := window.Get("OffscreenCanvas").New(2*scene.Width, 2*scene.Height)
		canvas.Call("getContext", "2d").Call("drawImage", picture, 0, 0, 2*scene.Width, 2*scene.Height)
		canvas.Call("convertToBlob").Then(func(blob app.Value) { offerBlob(fileStem(scene.Title)+".png", blob) })
	})
}

func offerBytes(name, mediaType string, content []byte) {
	window := app.Window()
	array := window.Get("Uint8Array").New(len(content))
	app.CopyBytesToJS(array, content)
	offerBlob(name, window.Get("Blob").New(window.Get("Array").Call("of", array), map[string]any{"type": mediaType}))
}

// offerBlob has the browser save a file.
func offerBlob(name string, blob app.Value) {
	addresses := app.Window().Get("URL")
	address, link := addresses.Call("createObjectURL", blob), app.Window().Get("document").Call("createElement", "a")
	link.Set("href", address)
	link.Set("download", name)
	link.Call("click")
	time.AfterFunc(time.Minute, func() { addresses.Call("revokeObjectURL", address) })
}
