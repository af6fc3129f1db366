package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	memberName = "member.json"
	// makerPrefix starts the name of the mark in a result's folder that says which member it is charged to.
	makerPrefix = "maker-"
)

// membership is a member's half of a Join. The owner's half is a fileRecord in its section "members".
type membership struct {
	// Owner is the path from the member's workspace.
	Owner string `json:"owner"`
	Quota int64  `json:"quota,omitempty"`
}

// Join makes the workspace member keep its results in the store of the workspace owner. Its folder, and the results
// that it makes first, may take quota bytes, or any number if that is 0. Joining again changes the quota.
func Join(member, owner string, quota int64) error {
	if quota < 0 {
		return fmt.Errorf("a disk limit cannot be %d bytes", quota)
	}
	o, err := Open(owner)
	if err != nil {
		return err
	}
	m, err := lookAlone(member)
	switch {
	case err != nil:
		return err
	case m.workspace == o.workspace:
		return fmt.Errorf("%s cannot join its own store", member)
	case o.member != "":
		return fmt.Errorf("%s keeps its results in %s, so no other workspace can join it", owner, o.owner.workspace)
	}
	name, place := o.about("members", m.workspace)
	ownerName, _ := m.about("", o.workspace)
	if err := keepSealed(place, fileRecord{Path: name}); err != nil {
		return err
	}
	if err := keepSealed(m.path(memberName), membership{ownerName, quota}); err != nil {
		return err
	}
	_, err = Open(member)
	return err
}

// keepSealed writes only what is not there already, so that a class can start again on a full disk.
func keepSealed[T comparable](path string, value T) error {
	var old T
	if readSealed(path, &old) == nil && old == value {
		return nil
	}
	return writeSealed(path, value)
}

// findOwner makes the store a member, if both sides say so. A student's folder that was copied elsewhere stands alone.
func (s *Store) findOwner() error {
	var joined membership
	switch err := readSealed(s.path(memberName), &joined); {
	case errors.Is(err, ErrMissing):
		return nil
	case errors.Is(err, ErrDamaged):
		return fmt.Errorf("%s is damaged; serving the class again repairs it", s.path(memberName))
	case err != nil:
		return err
	}
	owner, err := lookAlone(s.named(joined.Owner))
	if err != nil {
		return err
	}
	if _, place := owner.about("members", s.workspace); !absent(place) {
		s.owner, s.member, s.quota = owner, strings.TrimSuffix(filepath.Base(place), ".json"), joined.Quota
	}
	return nil
}

// Member reports whether the workspace has joined another.
func (s *Store) Member() bool { return s.member != "" }

// members returns the stores of the workspaces that have joined this one, and the records of those that are gone.
func (s *Store) members() (members []*Store, gone []string, err error) {
	places, err := s.records("members")
	if err != nil {
		return nil, nil, err
	}
	for _, place := range places {
		var record fileRecord
		if err := readSealed(place, &record); errors.Is(err, ErrMissing) {
			continue
		} else if errors.Is(err, ErrDamaged) {
			return nil, nil, fmt.Errorf("%s, which names a student's folder, is damaged; serving the class again repairs it", place)
		} else if err != nil {
			return nil, nil, err
		}
		if absent(s.named(record.Path)) {
			gone = append(gone, place)
			continue
		}
		member, err := lookAlone(s.named(record.Path))
		if err != nil {
			return nil, nil, err
		}
		members = append(members, member)
	}
	return members, gone, nil
}

// records returns the paths of a section's sealed files, without the drafts beside them.
func (s *Store) records(section string) (places []string, err error) {
	names, err := list(s.path(section))
	for _, name := range names {
		if !strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".json") {
			places = append(places, s.path(section, name))
		}
	}
	return places, err
}

// receipt is the mark that a member has made the call with a key.
func (s *Store) receipt(key string) string { return s.path("called", key) }

// reaches reports whether the workspace may read the result under a key. A stranger's manifest could hold a path, or
// the key of a call that only another member has made.
func (s *Store) reaches(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return keyForm.MatchString(key) && (s.member == "" || s.lease.keys[key] || !absent(s.receipt(key)))
}

func (s *Store) makerMark(key string) string {
	return filepath.Join(s.resultFolder(key), makerPrefix+s.member)
}

// charge makes an unfinished result this workspace's, whoever began it. It is called with the claim.
func (s *Store) charge(key string) error {
	names, err := list(s.resultFolder(key))
	for _, name := range names {
		if strings.HasPrefix(name, makerPrefix) && name != makerPrefix+s.member {
			err = errors.Join(err, os.Remove(filepath.Join(s.resultFolder(key), name)))
		}
	}
	if err != nil || s.member == "" {
		return err
	}
	if err := mark(s.receipt(key)); err != nil {
		return err
	}
	return mark(s.makerMark(key))
}

// charged returns the keys of the results that count towards a member's limit.
func (s *Store) charged() (keys []string) {
	called, _ := list(s.path("called")) // What cannot be read is not counted.
	for _, key := range called {
		if !absent(s.makerMark(key)) {
			keys = append(keys, key)
		}
	}
	return keys
}
