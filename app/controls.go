package app

import "github.com/maxence-charriere/go-app/v9/pkg/app"

// icon returns the picture static/icons/NAME.svg, in the colour of the text.
func icon(name string) app.UI { return app.Span().Class("icon", "icon-"+name).Aria("hidden", true) }

// onClick gives a button its action. go-app keeps a handler until its scope changes, so the label is the scope, and
// act must read whatever else it needs when it is called.
func onClick(b app.HTMLButton, label string, act func()) app.HTMLButton {
	return b.OnClick(func(app.Context, app.Event) { act() }, label)
}

// button returns a button with a label, after an icon if one is named.
func button(iconName, label string, act func()) app.HTMLButton {
	body := []app.UI{icon(iconName), app.Text(label)}
	if iconName == "" {
		body = body[1:]
	}
	return onClick(app.Button().Class("button").Body(body...), label, act)
}

// tool returns a button that shows only its icon.
func tool(iconName, label string, act func()) app.HTMLButton {
	return onClick(app.Button().Class("tool").Attr("title", label).Aria("label", label).Body(icon(iconName)), label, act)
}

// classIf returns the class, or none.
func classIf(condition bool, class string) string {
	if condition {
		return class
	}
	return ""
}
