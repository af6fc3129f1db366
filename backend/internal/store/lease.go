package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// gateName is the one lock file that is never removed. A process that has opened a lock file and not yet locked it
// would, if the file were removed then, lock a file that no one else can find. So whoever opens another lock file, marks
// a result as used or writes a manifest holds the gate shared, and whoever removes a lock file holds it alone.
const gateName = "lock"

func newLock(path string) *flock.Flock { return flock.New(path, flock.SetPermissions(0o666)) }

func (s *Store) gate() *flock.Flock { return newLock(s.owner.path(gateName)) }

// enter holds the gate shared until leave is called. Where it cannot be locked, Collect cannot run either.
func (s *Store) enter() (leave func()) {
	gate := s.gate()
	_ = gate.RLock()
	return func() { _ = gate.Close() }
}

// lease tells Collect which results a process has used, since no manifest lists them until their cell has ended, and
// the process may read them again at any time. It is the file leases/MEMBER.ID, locked while the process lives, and a
// mark leases/MEMBER.ID-KEY for each result.
type lease struct {
	lock *flock.Flock
	keys map[string]bool
}

// use notes that the workspace makes the call with a key. The notes are not needed to read a result, so a store that
// cannot be written still serves.
func (s *Store) use(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lease.keys == nil {
		s.lease.keys = map[string]bool{}
		s.dropDeadLeases()
	}
	s.lease.keys[key] = true
	for c := range s.claims {
		c.uses[key] = true
	}
	defer s.enter()()
	if s.lease.lock == nil {
		lock := newLock(s.owner.path("leases", s.member+"."+rand.Text()))
		if mark(lock.Path()) == nil && lock.Lock() == nil {
			s.lease.lock = lock
		}
	}
	if s.lease.lock != nil {
		_ = mark(s.lease.lock.Path() + "-" + key)
	}
	if s.member != "" {
		_ = mark(s.receipt(key))
	}
	_ = os.Chtimes(s.resultFolder(key), time.Time{}, time.Now()) // The grace period counts from here.
}

// leases returns the keys that living processes have used, by member, and the files of the processes that have ended.
// It is called with the gate shut.
func (s *Store) leases() (keys map[string][]string, dead []string, err error) {
	names, err := list(s.owner.path("leases"))
	if err != nil {
		return nil, nil, err
	}
	keys, alive := map[string][]string{}, map[string]bool{}
	for _, name := range names {
		id, key, _ := strings.Cut(name, "-")
		if _, known := alive[id]; !known {
			if alive[id], err = locked(s.owner.path("leases", id)); err != nil {
				return nil, nil, err
			}
		}
		if member, _, _ := strings.Cut(id, "."); !alive[id] {
			dead = append(dead, s.owner.path("leases", name))
		} else if key != "" {
			keys[member] = append(keys[member], key)
		}
	}
	return keys, dead, nil
}

// locked reports whether a process has a lock file. With the gate shut, none can take it after that.
func locked(path string) (bool, error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return true, fmt.Errorf("cannot tell whether %s is in use: %w", path, err)
	}
	return !free, nil
}

// dropDeadLeases keeps leases from piling up where Collect never runs. If the gate is busy, the next process does it.
func (s *Store) dropDeadLeases() {
	gate := s.gate()
	defer gate.Close()
	if shut, _ := gate.TryLock(); shut {
		_, dead, _ := s.leases()
		for _, path := range dead {
			_ = os.Remove(path)
		}
	}
}
