package server

import "net/http"

var errSecrets = problem{http.StatusForbidden, "This notebook holds solutions",
	"No link shows it while it does. The instructor can hand it out from the class's page, or share a duplicate without the marked parts."}

// mayShare refuses the read-only links that would show a student another's work or the solutions. It is called with
// the server's lock, when a link is made and whenever it is used.
func (s *Server) mayShare(file string) error {
	if s.student != nil {
		return problem{http.StatusForbidden, "No link can be made", "In a class, only you and your instructor can open your notebooks."}
	}
	if s.options.Class == nil {
		return nil
	}
	text, err := textOf(s.sessions[file], file)
	if err == nil && s.options.Class.HasSecrets(text) {
		return errSecrets
	}
	return err
}

// mayRead is mayShare for the notebook that a link leads to.
func (s *Server) mayRead(name string) error {
	if s.options.Class == nil {
		return nil
	}
	file, err := s.existingNotebook(name)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mayShare(file)
}

// hasSecrets reports whether the notebook has come to hold what a link's open tabs must not be sent. It is asked at
// every update, so it remembers the sources that hold none. It is called with the lock.
func (s *session) hasSecrets() bool {
	class := s.server.options.Class
	if class == nil {
		return false
	}
	harmless := map[string]bool{}
	for _, block := range s.notebook.Blocks {
		if !s.harmless[block.Source] && class.HasSecrets(block.Source) {
			return true
		}
		harmless[block.Source] = true
	}
	s.harmless = harmless
	return false
}
