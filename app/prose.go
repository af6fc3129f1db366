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
	markup := p.Page.render(p.Block).markup
	if strings.TrimSpace(p.Block.Source) == "" && p.Page.editable() {
		markup = "Double-click to write."
	}
	p.JSValue().Set("innerHTML", markup)
}

// renderedProse is what a source looks like.
type renderedProse struct {
	source, markup string
	headings       []heading
}

// render renders a block's Markdown, once for both the sheet and the outline.
func (p *page) render(b notebook.Block) renderedProse {
	r := p.rendered[b.ID]
	if r.source != b.Source {
		markup := p.prose.HTML(b.Source)
		r = renderedProse{b.Source, markup, headingsIn(markup)}
		p.rendered[b.ID] = r
	}
	return r
}
