package server

import (
	"errors"
	"net/http"
)

func (s *Server) serveCatalog(http.ResponseWriter, *http.Request) error { return errors.ErrUnsupported }
