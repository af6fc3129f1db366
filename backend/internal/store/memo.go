package store

import (
	"fmt"
	"os"

	"pith/backend/protocol"
)

// Memo returns what the last server knew of the pages that edited the notebook at an absolute path. If that cannot be
// read, it is empty.
func (s *Store) Memo(notebookPath string) (memo protocol.Memo) {
	if _, place := s.about("memos", notebookPath); readSealed(place, &memo) != nil {
		return protocol.Memo{}
	}
	return memo
}

// SaveMemo replaces a notebook's memo.
func (s *Store) SaveMemo(notebookPath string, memo protocol.Memo) error {
	_, place := s.about("memos", notebookPath)
	return writeSealed(place, memo)
}

// DropMemo forgets a notebook's memo.
func (s *Store) DropMemo(notebookPath string) error {
	_, place := s.about("memos", notebookPath)
	return dropSealed(place)
}

// ManifestStamp returns a text that changes when a notebook's manifest does, without reading it. It is empty if there is none.
func (s *Store) ManifestStamp(notebookPath string) string {
	_, place := s.about("manifests", notebookPath)
	info, err := os.Stat(place)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}
