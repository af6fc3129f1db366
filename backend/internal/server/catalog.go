package server

import (
	"encoding/json"
	"net/http"
	"sync"

	"pith/backend/internal/cells"
)

var catalogJSON = sync.OnceValues(func() ([]byte, error) { return json.Marshal(cells.Catalog()) })

// serveCatalog gives the page what it needs to complete and explain cells.
func (s *Server) serveCatalog(w http.ResponseWriter, _ *http.Request) error {
	data, err := catalogJSON()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(data) // This fails only when the browser has gone.
	return nil
}
