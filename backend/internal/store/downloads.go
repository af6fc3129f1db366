package store

import (
	"errors"
	"fmt"

	"pith/internal/readable"
)

// AdmitDownload counts a file that a member has the machine fetch, or refuses it. The file goes to a cache that is
// everyone's, where the member cannot free it. So downloads have a limit of their own, as large as that on the disk.
func (s *Store) AdmitDownload(name string, size int64) error {
	if s.quota == 0 {
		return nil
	}
	// It is counted first, so that two at once do not both take the same room.
	place := s.path(placeOf("downloads", name))
	if err := writeSealed(place, fileRecord{Path: name, Size: size}); err != nil {
		return err
	}
	places, err := s.records("downloads")
	var total int64
	for _, other := range places {
		var record fileRecord
		if readSealed(other, &record) == nil { // What cannot be read is not counted.
			total += record.Size
		}
	}
	if err != nil || total <= s.quota {
		return err
	}
	return errors.Join(fmt.Errorf("a student may download %s in all, and this would make it %s; ask your instructor to load it first",
		readable.Size(s.quota), readable.Size(total)), dropSealed(place))
}
