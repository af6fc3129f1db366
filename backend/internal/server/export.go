package server

import (
	"errors"
	"net/http"
)

func (s *Server) serveExport(http.ResponseWriter, *http.Request) error { return errors.ErrUnsupported }
