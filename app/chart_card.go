package app

import (
	"fmt"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
	"pith/internal/plot"
)

// chartEvents are those that a card handles. The wheel is not among them: it belongs to the page.
var chartEvents = [...]string{
	"pointerdown", "pointermove", "pointerup", "pointerout", "pointercancel", "dblclick", "keydown", "focusout", "click", "input",
}

// chartCard joins an explorer to the elements of its chart.
type chartCard struct {
	*plot.Explorer
	chart protocol.Chart
	table *protocol.Table

	element, area app.Value
	// legend and overlay are the markup that those elements have.
	legend, overlay string
}

func newChartCard(element app.Value, chart protocol.Chart) *chartCard {
	return &chartCard{Explorer: plot.NewExplorer(chart), chart: chart, element: element, area: element.Call("querySelector", ".chart-area")}
}

func (c *chartCard) find(selector string) app.Value { return c.element.Call("querySelector", selector) }

func (c *chartCard) showLegend() {
	markup, latest := c.Legend()
	if markup != c.legend {
		c.legend = markup
		c.find(".legend").Set("innerHTML", markup)
	}
	keys := c.element.Call("querySelectorAll", ".key")
	for series, value := range latest {
		keys.Index(series).Get("lastElementChild").Set("textContent", value)
		keys.Index(series).Call("setAttribute", "aria-pressed", c.View.Shows(series))
	}
}

// show brings the picture, the controls and the cursor up to date.
func (c *chartCard) show() {
	if svg, notes, changed := c.Picture(); changed {
		c.find(".chart-picture").Set("innerHTML", svg)
		c.find(".chart-note").Set("textContent", notes)
		c.find(".reset").Set("hidden", !c.View.Zoomed())
		c.find("[data-act=log]").Call("setAttribute", "aria-pressed", c.View.Log)
		if slider := c.find(".smoothing input"); slider.Truthy() {
			weight := fmt.Sprint(c.View.Smooth)
			slider.Call("setAttribute", "aria-valuetext", weight)
			slider.Get("previousElementSibling").Set("textContent", "Smooth"+classIf(c.View.Smooth > 0, " "+weight))
		}
	}
	svg, values, at := c.Overlay()
	if svg+values == c.overlay {
		return
	}
	c.overlay = svg + values
	c.find(".chart-over").Set("innerHTML", svg)
	tip := c.find(".chart-tip")
	if tip.Set("innerHTML", values); values != "" {
		// The values go on the side that has more room, and stay inside the chart if they can.
		const gap = 14
		width, room := tip.Get("offsetWidth").Float(), c.area.Get("clientWidth").Float()
		left := min(at.X+gap, room-width)
		if at.X > room/2 {
			left = at.X - gap - width
		}
		top := 8.0
		if height := tip.Get("offsetHeight").Float(); at.Y < height+2*gap && (left < 0 || left < at.X && at.X < left+width) {
			top = at.Y + gap
		}
		tip.Get("style").Set("translate", fmt.Sprintf("%.0fpx %.0fpx", max(left, 0), top))
	}
}

func (c *chartCard) handle(event app.Value) {
	target, kind := event.Get("target"), event.Get("type").String()
	if control := target.Call("closest", "[data-act]"); control.Truthy() && (kind == "click" || kind == "input") {
		c.act(control)
	} else if target.Equal(c.area) {
		c.explore(kind, event)
	} else {
		return
	}
	c.show()
}

// act does what a control stands for.
func (c *chartCard) act(control app.Value) {
	act := control.Get("dataset").Get("act").String()
	switch act {
	case "reset":
		c.Reset()
		c.area.Call("focus", map[string]any{"preventScroll": true}) // The button is about to go.
	case "log":
		c.View.Log = !c.View.Log
	case "smooth":
		c.View.Smooth = plot.Smoothing(numberIn(control.Get("value")))
	case "toggle":
		c.View.Hidden ^= 1 << int(numberIn(control.Get("dataset").Get("series")))
		c.showLegend()
	case "SVG":
		offerSVG(c.Sheet(plot.EveryPoint))
	case "PNG":
		offerPNG(c.Sheet(plot.ForPixels))
	}
	for _, format := range tableFormats {
		if act == format.label {
			offerTable(c.Title(), format, plot.Data(c.table, c.chart))
		}
	}
}

// explore takes the pointer and the keys in the picture.
func (c *chartCard) explore(kind string, event app.Value) {
	switch kind {
	case "pointerdown":
		if event.Get("button").Int() == 0 {
			c.area.Call("setPointerCapture", event.Get("pointerId"))
			c.Press(c.pointer(event))
		}
	case "pointermove":
		c.Move(c.pointer(event))
	case "pointerup":
		c.Release()
	case "pointerout":
		if event.Get("pointerType").String() != "touch" { // A finger leaves at the end of every tap.
			c.Leave()
		}
	case "pointercancel", "focusout":
		c.Leave()
	case "dblclick":
		c.Reset()
	case "keydown":
		plain := !event.Get("ctrlKey").Bool() && !event.Get("metaKey").Bool() && !event.Get("altKey").Bool()
		if plain && c.Key(event.Get("key").String(), event.Get("shiftKey").Bool()) {
			event.Call("preventDefault")
		}
	}
}

// pointer returns where in the picture an event happened. The page may be magnified.
func (c *chartCard) pointer(event app.Value) plot.Point {
	box := c.area.Call("getBoundingClientRect")
	scale := c.area.Get("clientWidth").Float() / box.Get("width").Float()
	return plot.Point{
		X: (event.Get("clientX").Float() - box.Get("left").Float()) * scale,
		Y: (event.Get("clientY").Float() - box.Get("top").Float()) * scale,
	}
}
