package app

import (
	"fmt"
	"strconv"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
	"pith/internal/gallery"
)

func (*output) pictures(o protocol.Output) app.UI {
	return captioned("pictures", o, &galleryView{Of: o.Kind, Table: o.Table, Rows: o.Table.Rows()})
}

func (c *output) confusion(o protocol.Output) app.UI { return c.pictures(o) }

// galleryView shows what package gallery draws, and works its controls. It fills its element itself and listens to it
// directly, so that a key costs one small change and not a comparison of the whole notebook.
type galleryView struct {
	app.Compo
	Of    protocol.OutputKind
	Table *protocol.Table
	Rows  int

	view *gallery.View
	// large is the picture in the viewer.
	large     int
	listeners []app.Func
}

func (*galleryView) Render() app.UI { return app.Div().Class("gallery") }

func (g *galleryView) OnMount(ctx app.Context) {
	for name, handle := range map[string]func(app.Value){"click": g.click, "keydown": g.key, "close": g.closed} {
		listener := app.FuncOf(func(_ app.Value, args []app.Value) any {
			handle(args[0])
			return nil
		})
		g.listeners = append(g.listeners, listener)
		g.JSValue().Call("addEventListener", name, listener, name == "close") // which does not bubble
	}
	g.OnUpdate(ctx)
}

func (g *galleryView) OnUpdate(app.Context) {
	g.view = gallery.NewView(protocol.Output{Kind: g.Of, Table: g.Table})
	g.JSValue().Set("innerHTML", g.view.HTML())
}

func (g *galleryView) OnDismount() {
	for _, listener := range g.listeners {
		listener.Release()
	}
}

func (g *galleryView) find(selector string) app.Value {
	return g.JSValue().Call("querySelector", selector)
}

// galleryNumber returns the number in a data attribute of an element, if it has that.
func galleryNumber(element app.Value, name string) (int, bool) {
	n, err := strconv.Atoi(element.Get("dataset").Get(name).String())
	return n, err == nil
}

func (g *galleryView) click(event app.Value) {
	target := event.Get("target")
	control := target.Call("closest", "button")
	if !control.Truthy() {
		if target.Call("matches", "dialog").Bool() { // Only its backdrop is not covered by its contents.
			target.Call("close")
		}
		return
	}
	if page, ok := galleryNumber(control, "page"); ok {
		g.turn(page, control)
	} else if step, ok := galleryNumber(control, "step"); ok {
		g.step(step)
	} else if picture, ok := galleryNumber(control, "picture"); ok {
		g.choose(control)
		g.enlarge(picture)
	} else if g.choose(control); event.Get("detail").Int() == 0 { // Enter or Space, on a cell that the arrows have opened
		g.enlarge(0)
	}
}

func (g *galleryView) key(event app.Value) {
	key, target := event.Get("key").String(), event.Get("target")
	if g.find("dialog").Get("open").Bool() {
		event.Call("stopPropagation") // The notebook's keys wait until the viewer closes.
		if step, ok := map[string]int{"ArrowLeft": -1, "ArrowRight": 1}[key]; ok {
			event.Call("preventDefault")
			g.step(step)
		}
		return
	}
	for _, modifier := range []string{"altKey", "ctrlKey", "metaKey", "shiftKey"} {
		if event.Get(modifier).Truthy() {
			return
		}
	}
	if key == "Enter" || key == " " {
		event.Call("stopPropagation")
	}
	field := target.Call("closest", "[data-arrows]")
	if !field.Truthy() {
		return
	}
	items := field.Call("querySelectorAll", "button")
	from := app.Window().Get("Array").Get("prototype").Get("indexOf").Call("call", items, target).Int()
	if from < 0 {
		return
	}
	to, moves := gallery.Step(key, from, items.Length(), field.Get("dataset").Get("arrows").String() == "wrap", func(item int) (x, y float64) {
		box := items.Index(item).Call("getBoundingClientRect")
		return box.Get("x").Float() + box.Get("width").Float()/2, box.Get("y").Float()
	})
	if moves {
		event.Call("preventDefault")
		event.Call("stopPropagation")
		g.choose(items.Index(to))
	}
}

// choose gives a tile or a cell the focus, makes it the one among its neighbours that Tab stops at, and opens a cell.
func (g *galleryView) choose(control app.Value) {
	before := control.Call("closest", "[data-arrows]").Call("querySelector", `[tabindex="0"]`)
	before.Set("tabIndex", -1)
	control.Set("tabIndex", 0)
	control.Call("focus")
	if cell, ok := galleryNumber(control, "cell"); ok {
		before.Call("removeAttribute", "aria-current")
		control.Call("setAttribute", "aria-current", "true")
		g.find(".confusion-images").Set("innerHTML", g.view.Open(cell))
	}
}

// turn shows a page. The focus stays on the button that was pressed, or at either end goes to the other.
func (g *galleryView) turn(page int, pressed app.Value) {
	same := ".gallery-pager .gallery-back:enabled"
	if pressed.Call("matches", ".gallery-on").Bool() {
		same = ".gallery-pager .gallery-on:enabled"
	}
	g.find(".gallery-page").Set("innerHTML", g.view.Page(page))
	if first := g.find("[data-cell]"); first.Truthy() {
		g.choose(first)
	}
	if !g.find(same).Truthy() {
		same = ".gallery-pager :enabled"
	}
	g.find(same).Call("focus")
}

// enlarge shows a picture in the viewer.
func (g *galleryView) enlarge(picture int) {
	if picture >= g.view.Count() {
		return
	}
	g.large = picture
	g.find(".gallery-large").Set("innerHTML", g.view.Large(picture))
	if dialog := g.find("dialog"); !dialog.Get("open").Bool() {
		dialog.Call("showModal")
		g.find(`[data-step="0"]`).Call("focus")
	}
}

// step moves the viewer on or back, round from the last picture to the first. A step of 0 closes it.
func (g *galleryView) step(by int) {
	if n := g.view.Count(); by != 0 && n > 0 {
		g.enlarge((g.large + by + n) % n)
	} else {
		g.find("dialog").Call("close")
	}
}

// closed moves the focus, which the browser has given back to the tile that opened the viewer, to the one seen last.
func (g *galleryView) closed(app.Value) {
	if !g.find("[data-picture]:focus").Truthy() {
		return
	}
	tile := fmt.Sprintf(`[data-picture="%d"]`, g.large)
	if page := g.view.PageOf(g.large); page >= 0 && !g.find(tile).Truthy() {
		g.find(".gallery-page").Set("innerHTML", g.view.Page(page))
	}
	if last := g.find(tile); last.Truthy() {
		g.choose(last)
	}
}
