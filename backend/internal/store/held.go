package store

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"pith/backend/internal/system"
)

// ErrHeld is in Finish's error for a result that found no room. The Store still gives it, and writes it once it can.
var ErrHeld = errors.New("the result is not stored yet")

// held has the finished results that wait for room, and the timer of the next try.
type held struct {
	results map[string]*record
	retry   *time.Timer
}

const retryEvery = 5 * time.Second

// spareFolder returns the place in the user's cache, which may be on another disk, for the results that this store had
// no room for. Without a cache it is empty.
func (s *Store) spareFolder() string {
	cache, err := system.CacheFolder()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "pith", "unstored", Sum([]byte(s.owner.folder))[:32])
}

// hold keeps a result that could not be written, and returns what to tell the user. A member's limit is not evaded by
// way of the cache. It is called with the claim.
func (s *Store) hold(key string, r *record, cause error) error {
	s.keep(key, r)
	if spare := s.spareFolder(); spare != "" && errors.Unwrap(cause) != nil && makeFolder(spare) == nil {
		free, known := system.FreeBytes(spare)
		if (!known || free > float64(r.footprint())) && writeResult(filepath.Join(spare, key), *r) == nil {
			return fmt.Errorf("%w, and waits in %s, where the next run finds it: %w", ErrHeld, spare, cause)
		}
	}
	return fmt.Errorf("%w, and is lost if this worker ends before there is room: %w", ErrHeld, cause)
}

func (s *Store) keep(key string, r *record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held.results == nil {
		s.held = held{map[string]*record{}, time.AfterFunc(retryEvery, s.storeHeld)}
	}
	s.held.results[key] = r
	s.held.retry.Reset(retryEvery)
}

func (s *Store) heldResult(key string) *record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held.results[key]
}

// recoverSpare takes up a result that an earlier process left in the cache.
func (s *Store) recoverSpare(key string) {
	if spare := s.spareFolder(); spare != "" && s.heldResult(key) == nil {
		if r, err := readResult(filepath.Join(spare, key)); err == nil {
			s.keep(key, r)
		}
	}
}

// storeHeld writes the results that there is room for now.
func (s *Store) storeHeld() {
	s.mu.Lock()
	waiting := maps.Clone(s.held.results)
	s.mu.Unlock()
	for key, r := range waiting {
		stored := s.storeLate(key, r)
		s.mu.Lock()
		if stored {
			delete(s.held.results, key)
		} else {
			s.held.retry.Reset(retryEvery)
		}
		s.mu.Unlock()
	}
}

// storeLate reports whether the store now has a result that was held, or one that was made after it.
func (s *Store) storeLate(key string, r *record) bool {
	if absent(s.owner.folder) {
		return false
	}
	c, _ := s.tryClaim(key)
	if c == nil {
		return false
	}
	defer c.Release()
	if other, err := readResult(c.folder); err != nil || other.Made.Before(r.Made) {
		if checkResultFormat(c.folder) != nil || s.charge(key) != nil || c.put(r) != nil {
			return false
		}
	}
	if spare := s.spareFolder(); spare != "" {
		_ = os.RemoveAll(filepath.Join(spare, key)) // Collect tries again.
	}
	return true
}
