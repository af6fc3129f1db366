package app

import "github.com/maxence-charriere/go-app/v9/pkg/app"

// share is the toolbar's button for exports and read-only links, with its menu.
type share struct {
	app.Compo
	Page *page
}

func (*share) Render() app.UI { return app.Div() }
