package app

import (
	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
)

func (c *output) pictures(o protocol.Output) app.UI { return c.table(o) }

func (c *output) confusion(o protocol.Output) app.UI { return c.table(o) }
