package app

import (
	"strings"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
)

// prose is rendered Markdown. A double click opens its editor.
type prose struct {
	app.Compo
	Page  *page
	Block notebook.Block
}

func (p *prose) Render() app.UI {
	return app.Div().Class("prose", classIf(strings.TrimSpace(p.Block.Source) == "", "blank")).
		OnDblClick(func(app.Context, app.Event) { p.Page.write(p.Block.ID) })
}

func (p *prose) OnMount(ctx app.Context) { p.OnUpdate(ctx) }

// OnUpdate sets the element's HTML itself. app.Raw would drop whatever follows a stray closing tag.
func (p *prose) OnUpdate(app.Context) {
	source := p.Block.Source
	if strings.TrimSpace(source) == "" {
		source = "Double-click to write."
	}
	p.JSValue().Set("innerHTML", p.Page.prose.HTML(source))
}
