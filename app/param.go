package app

import (
	"slices"
	"strconv"
	"strings"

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

// control is the form control of a parameter.
type control struct {
	app.Compo
	Page  *page
	Param protocol.Param
	Value string
}

func (c *control) Render() app.UI {
	var field app.UI
	input := app.Input().OnChange(c.change)
	switch p := c.Param; {
	case len(p.Choices) > 0:
		var options []app.UI
		for _, choice := range p.Choices {
			options = append(options, app.Option().Text(choice))
		}
		field = app.Select().OnChange(c.change).Body(options...)
	case p.Type == "bool":
		field = input.Type("checkbox")
	case p.Type == "string":
		field = input.Type("text")
	default:
		input.Type("number").Required(true).Attr("step", map[string]string{"int": "1", "float": "any"}[p.Type])
		for name, bound := range map[string]*float64{"min": p.Min, "max": p.Max} {
			if bound != nil {
				input.Attr(name, strconv.FormatFloat(*bound, 'f', -1, 64))
			}
		}
		field = input
	}
	return app.Label().Body(app.Span().Text(c.Param.Name), field)
}

func (c *control) OnMount(ctx app.Context) { c.OnUpdate(ctx) }

// OnUpdate sets the field itself, because go-app would trim the value and knows nothing of what was typed since.
func (c *control) OnUpdate(app.Context) {
	field := c.JSValue().Get("lastElementChild")
	switch {
	case len(c.Param.Choices) > 0:
		field.Set("selectedIndex", slices.Index(c.Param.Choices, c.Value))
	case c.Param.Type == "bool":
		field.Set("checked", strings.EqualFold(c.Value, "true"))
	default:
		field.Set("value", c.Value)
	}
}

func (c *control) change(ctx app.Context, _ app.Event) {
	field := ctx.JSSrc()
	if !field.Call("reportValidity").Bool() {
		return
	}
	value := field.Get("value").String()
	isDefault := value == c.Param.Default
	switch {
	case len(c.Param.Choices) > 0:
		value = c.Param.Choices[field.Get("selectedIndex").Int()]
		isDefault = value == c.Param.Default
	case c.Param.Type == "bool":
		value = strconv.FormatBool(field.Get("checked").Bool())
		isDefault = strings.EqualFold(value, c.Param.Default)
	}
	command := protocol.Command{Action: protocol.ActionSetParam, Name: c.Param.Name, Value: value}
	if isDefault { // Then a later change of the default in the cell takes effect.
		command.Action = protocol.ActionResetParam
	}
	c.Page.send(command)
}
