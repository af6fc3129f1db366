package app

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
)

// chosenValue returns the value that a parameter will have in the next run.
func chosenValue(p *page, param *protocol.Param) string {
	if param == nil {
		return ""
	}
	if value, ok := p.State.Params[param.Name]; ok {
		return value
	}
	return param.Default
}

func (c *output) param(o protocol.Output) app.UI {
	if o.Param == nil {
		return note(o.Text)
	}
	return app.Div().Class("output param").Body(&control{Page: c.Page, Param: *o.Param, Value: c.Chosen})
}

// echoTime is how long a control keeps to what was chosen in it, while the server has yet to say the same.
const echoTime = 2 * time.Second

// control is the form control of a parameter: a menu, a switch or a field, which may have a slider.
type control struct {
	app.Compo
	Page  *page
	Param protocol.Param
	Value string

	// ahead says that the control shows a newer choice than Value. moves counts what was done to it.
	ahead bool
	moves int
}

func (c *control) Render() app.UI {
	p, locked := c.Param, c.Page.readOnly
	var field app.UI
	input := app.Input().Class("field").Disabled(locked).OnInput(c.typed).OnChange(c.change)
	switch {
	case len(p.Choices) > 0:
		var options []app.UI
		for _, choice := range p.Choices {
			options = append(options, app.Option().Text(choice))
		}
		field = app.Select().Class("field").Disabled(locked).OnChange(c.change).Body(options...)
	case p.Type == "bool":
		field = input.Type("checkbox").Role("switch")
	case p.Type == "string":
		field = input.Type("text")
	default:
		input.Type("number").Required(true).Attr("step", map[string]string{"int": "1", "float": "any"}[p.Type])
		for name, bound := range map[string]*float64{"min": p.Min, "max": p.Max} {
			if bound != nil {
				input.Attr(name, decimal(*bound))
			}
		}
		field = input
	}
	var slider []app.UI
	if stops := sliderStops(p); stops != nil {
		slider = []app.UI{
			app.Small().Text(decimal(stops[0])),
			app.Input().Type("range").Max(len(stops)-1).Aria("label", p.Name).Disabled(locked).OnInput(c.slid).OnChange(c.change),
			app.Small().Text(decimal(stops[len(stops)-1])),
		}
	}
	return app.Div().Class("control").Body(
		app.Label().Body(app.Span().Text(p.Name), field),
		app.Div().Class("slider").Hidden(slider == nil).Body(slider...),
		app.Button().Class("reset").Hidden(locked || sameValue(p, c.Value, p.Default)).Aria("label", "Reset "+p.Name).OnClick(c.reset).
			Text("Reset to "+cmp.Or(p.Default, "nothing")),
	)
}

func (c *control) part(selector string) app.Value { return c.JSValue().Call("querySelector", selector) }

func (c *control) OnMount(app.Context) { c.show(c.Value) }

// OnUpdate passes over the echoes of earlier choices, which would pull a slider back from under the keys.
func (c *control) OnUpdate(app.Context) {
	if c.ahead = c.ahead && !sameValue(c.Param, c.Value, c.shown()); !c.ahead {
		c.show(c.Value)
	}
}

// show sets the fields itself, because go-app would trim the value and knows nothing of what was typed since.
func (c *control) show(value string) {
	switch field := c.part(".field"); {
	case len(c.Param.Choices) > 0:
		field.Set("selectedIndex", slices.IndexFunc(c.Param.Choices, func(choice string) bool { return sameValue(c.Param, choice, value) }))
	case c.Param.Type == "bool":
		field.Set("checked", sameValue(c.Param, value, "true"))
	case field.Get("value").String() != value:
		field.Set("value", value)
	}
	if slider := c.part("[type=range]"); slider.Truthy() {
		slider.Set("value", nearestStop(sliderStops(c.Param), value))
		slider.Call("setAttribute", "aria-valuetext", value)
	}
}

// shown returns the value in the field.
func (c *control) shown() string {
	field := c.part(".field")
	switch {
	case len(c.Param.Choices) > 0:
		return c.Param.Choices[max(field.Get("selectedIndex").Int(), 0)]
	case c.Param.Type == "bool":
		return strconv.FormatBool(field.Get("checked").Bool())
	case c.Param.Type == "int" && strings.ContainsAny(field.Get("value").String(), ".eE"): // A browser lets 1e3 and 2.0 pass.
		return decimal(field.Get("valueAsNumber").Float())
	}
	return field.Get("value").String()
}

func (c *control) typed(app.Context, app.Event) { c.moves++ }

func (c *control) slid(ctx app.Context, _ app.Event) {
	c.moves++
	if stops, i := sliderStops(c.Param), ctx.JSSrc().Get("valueAsNumber").Int(); i < len(stops) {
		c.ahead = true
		c.show(decimal(stops[i]))
	}
}

func (c *control) change(ctx app.Context, _ app.Event) {
	if c.part(".field").Call("reportValidity").Bool() {
		c.choose(ctx, c.shown())
	}
}

func (c *control) reset(ctx app.Context, _ app.Event) {
	c.part(".field").Call("focus") // The button is about to go.
	c.choose(ctx, c.Param.Default)
}

// choose tells the server. If that never confirms the value, the control goes back to the one that a run would use.
func (c *control) choose(ctx app.Context, value string) {
	command := protocol.Command{Action: protocol.ActionSetParam, Name: c.Param.Name, Value: value}
	if sameValue(c.Param, value, c.Param.Default) { // Then a later change of the default in the cell takes effect.
		command.Action = protocol.ActionResetParam
	}
	c.Page.send(command)
	c.show(value)
	c.moves++
	c.ahead = true
	moves := c.moves
	ctx.After(echoTime, func(app.Context) {
		if c.moves == moves {
			c.ahead = false
			c.show(c.Value)
		}
	})
}
