package app

import (
	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
	"pith/internal/plot"
)

func (*output) charts(o protocol.Output) app.UI {
	var charts []app.UI
	for _, chart := range o.Charts {
		head := []app.UI{app.Strong().Text(chart.Title)}
		for i, name := range chart.Y {
			if chart.Label == "" {
				head = append(head, app.Span().Class("legend", plot.Class(i)).Body(app.Text(name), app.B().Text(plot.Latest(o.Table.Column(name)))))
			} else {
				head = append(head, app.Span().Class("upwards").Text("↑ "+name))
			}
		}
		charts = append(charts, app.Div().Body(app.Div().Class("chart-head").Body(head...), app.Raw(plot.SVG(chart, o.Table))))
	}
	return captioned("chart", o, app.Div().Class("charts").Body(charts...))
}
