package webpage

import (
	"html/template"

	"pith/backend/protocol"
	"pith/internal/gallery"
	"pith/internal/graph"
	"pith/internal/plot"
	"pith/internal/readable"
)

// maxRows is how much of a table the page holds.
const maxRows = 2000

// figures holds the outputs that other packages draw. Those escape all the text that they are given.
var figures = map[protocol.OutputKind]func(protocol.Output) string{
	protocol.KindChart:     plot.HTML,
	protocol.KindGraph:     graph.HTML,
	protocol.KindPictures:  gallery.HTML,
	protocol.KindConfusion: gallery.HTML,
}

// drawers are the functions that page.html calls.
var drawers = template.FuncMap{
	"highlight": highlight,
	"size":      readable.Size,
	"figure": func(o protocol.Output) template.HTML {
		if draw := figures[o.Kind]; draw != nil {
			return template.HTML(draw(o))
		}
		return "A newer Pith made this output."
	},
	"tensor": func(o protocol.Output) protocol.Output {
		o.Text, o.Table = readable.Tensor(o)
		return o
	},
	"rows": func(t *protocol.Table) template.HTML {
		return template.HTML(readable.Rows(t, readable.Order(t, nil, false, min(t.Rows(), maxRows))))
	},
	"rowsLeftOut": func(t *protocol.Table) string {
		if t.Rows() <= maxRows {
			return ""
		}
		return protocol.Count(float64(t.Rows() - maxRows))
	},
}
