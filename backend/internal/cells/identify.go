package cells

import (
	"context"
	"errors"

	"go.starlark.net/starlark"

	"pith/backend/protocol"
)

// Identify shows a picture's file to each model in scope, and reports their answers as a cell's outputs. It stores nothing.
func (s *Session) Identify(context.Context, starlark.StringDict, string, []byte, func(protocol.Event)) error {
	return errors.ErrUnsupported
}
