package app

import (
	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
)

func (c *output) graph(o protocol.Output) app.UI { return c.table(o) }
