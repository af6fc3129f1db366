package app

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
	"pith/internal/readable"
)

const (
	// outputLimit and textLimit bound what is drawn of one cell, so that a runaway loop cannot freeze the tab.
	outputLimit = 500
	textLimit   = 100_000
)

// illustrations are the kinds of output that a table must leave room for.
var illustrations = [...]protocol.OutputKind{protocol.KindChart, protocol.KindGraph, protocol.KindPictures, protocol.KindConfusion}

// extentOf returns a number that rises whenever outputs grow.
func extentOf(outputs []protocol.Output) int {
	extent := len(outputs)
	for _, o := range outputs {
		extent += len(o.Text) + o.Table.Rows()
	}
	return extent
}

// outputs draws what a cell shows. Past the limit it keeps the last one, which may be the error.
func outputs(p *page, cell string) app.UI {
	all := p.Outputs[cell]
	illustrated := slices.ContainsFunc(all, func(o protocol.Output) bool { return slices.Contains(illustrations[:], o.Kind) })
	var drawn []app.UI
	for i, o := range all {
		if i < outputLimit || i == len(all)-1 {
			drawn = append(drawn, &output{
				Page: p, Cell: cell, Run: p.State.Cells[cell].Run, Index: i, Extent: extentOf(all[i : i+1]), Chosen: chosenValue(p, o.Param),
				Running: o.Kind == protocol.KindChart && p.State.Cells[cell].Status == protocol.Running, Illustrated: illustrated,
			})
		} else if i == outputLimit {
			drawn = append(drawn, note(fmt.Sprintf("%d more outputs are not shown.", len(all)-1-outputLimit)))
		}
	}
	return app.Div().Class("outputs").Body(drawn...)
}

// output is one output of a cell.
type output struct {
	app.Compo
	Page               *page
	Cell               string
	Run, Index, Extent int
	// Chosen is a parameter's value for the next run.
	Chosen string
	// Running says that a chart's cell is. Illustrated says that the cell shows one of the illustrations.
	Running, Illustrated bool
}

// drawers holds a function for each kind of output.
var drawers = map[protocol.OutputKind]func(*output, protocol.Output) app.UI{
	protocol.KindText:      (*output).text,
	protocol.KindNote:      func(_ *output, o protocol.Output) app.UI { return note(o.Text) },
	protocol.KindError:     (*output).failure,
	protocol.KindTable:     (*output).table,
	protocol.KindChart:     (*output).charts,
	protocol.KindTensor:    (*output).tensor,
	protocol.KindCheck:     (*output).check,
	protocol.KindParam:     (*output).param,
	protocol.KindFile:      (*output).file,
	protocol.KindGraph:     (*output).graph,
	protocol.KindPictures:  (*output).pictures,
	protocol.KindConfusion: (*output).confusion,
}

func (c *output) Render() app.UI {
	all := c.Page.Outputs[c.Cell]
	if c.Index >= len(all) { // The cell has just started again.
		return app.Div()
	}
	o := all[c.Index]
	if draw := drawers[o.Kind]; draw != nil {
		return draw(c, o)
	}
	return note(fmt.Sprintf("A newer Pith made this output (%s). Run the cell again to see it here.", o.Kind))
}

func note(text string) app.UI {
	return app.Div().Class("output note").Body(icon("note"), app.Span().Text(strings.TrimSpace(text)))
}

func (*output) text(o protocol.Output) app.UI {
	text := o.Text
	if cut := len(text) - textLimit; cut > 0 {
		text = "[" + size(int64(cut)) + " of earlier text is not shown]\n" + strings.ToValidUTF8(text[cut:], "")
	}
	return app.Div().Class("output printed").Body(app.Pre().Text(text))
}

func (*output) failure(o protocol.Output) app.UI {
	heading := "Error"
	if o.Line > 0 {
		heading = fmt.Sprint("Error on line ", o.Line)
	}
	return app.Div().Class("output error").Body(app.Strong().Text(heading), app.Pre().Text(o.Text))
}

func (*output) check(o protocol.Output) app.UI {
	mark, verdict, earned := "cross", "Failed: ", 0.0
	if o.Passed {
		mark, verdict, earned = "check", "Passed: ", o.Points
	}
	return app.Div().Class("output check").Body(icon(mark), app.Span().Body(app.Strong().Text(verdict), app.Text(o.Text)),
		app.Span().Class("points").Text(fmt.Sprintf("%g / %g", earned, o.Points)))
}

func (c *output) file(o protocol.Output) app.UI {
	return app.Div().Class("output file").Body(
		app.A().Class("button").Attr("href", c.Page.fileLink(o.Text)).Attr("download", path.Base(o.Text)).Attr("title", "Download "+o.Text).
			Body(icon("download"), app.Text(o.Text), app.Span().Class("size").Text(size(o.Bytes))))
}

func size(bytes int64) string { return readable.Size(bytes) }

// captioned returns an output that has its Text above it.
func captioned(class string, o protocol.Output, body ...app.UI) app.UI {
	caption := app.FigCaption().Hidden(o.Text == "").Text(o.Text)
	return app.Figure().Class("output", class).Body(append([]app.UI{caption}, body...)...)
}
