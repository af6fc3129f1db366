package store

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// Claim is the sole right to make the result under one key. It ends with Release, or with its process.
type Claim struct {
	store       *Store
	key, folder string
	lock        *flock.Flock
	// uses holds the keys of the calls that the store has seen meanwhile. The store's lock guards it.
	uses map[string]bool
	// evicted says that older checkpoints have made way for this one's.
	evicted bool
}

// Claim takes the claim on a key, which counts as making the call. If another process has it, Claim calls waiting and
// waits, and the result may well be there when it returns. If it is not, a member who is at the disk limit is refused.
func (s *Store) Claim(ctx context.Context, key string, waiting func()) (*Claim, error) {
	s.use(key)
	c, err := s.tryClaim(key)
	if c == nil && err == nil {
		waiting()
	}
	for c == nil && err == nil {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
		c, err = s.tryClaim(key)
	}
	if err != nil {
		return nil, err
	}
	if err := c.begin(); err != nil {
		c.Release()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims[c] = true
	return c, nil
}

// tryClaim returns nil if another has the claim. It leaves no lock file open then, since Collect may remove that.
func (s *Store) tryClaim(key string) (*Claim, error) {
	defer s.enter()()
	folder := s.resultFolder(key)
	if err := makeFolder(folder); err != nil {
		return nil, err
	}
	lock := newLock(filepath.Join(folder, lockName))
	if taken, err := lock.TryLock(); !taken {
		return nil, explainFull(errors.Join(err, lock.Close()))
	}
	return &Claim{store: s, key: key, folder: folder, lock: lock, uses: map[string]bool{}}, nil
}

// begin refuses work whose result could not be kept.
func (c *Claim) begin() error {
	if err := checkResultFormat(c.folder); err != nil || !absent(filepath.Join(c.folder, recordName)) {
		return err
	}
	if err := c.store.Admit(block); err != nil {
		return err
	}
	return c.store.charge(c.key)
}

func checkResultFormat(folder string) error {
	return errors.Join(mayReplace(filepath.Join(folder, recordName)), mayReplace(filepath.Join(folder, checkpointName, recordName)))
}

// Release gives the claim up.
func (c *Claim) Release() {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	delete(c.store.claims, c)
	_ = c.lock.Close()
}

// Finish stores the result, and drops the checkpoint. If there is no room, its error is ErrHeld.
func (c *Claim) Finish(result *Result) error {
	c.store.mu.Lock()
	delete(c.uses, c.key)
	r := &record{Result: *result, Uses: slices.Sorted(maps.Keys(c.uses))}
	c.store.mu.Unlock()
	err := c.put(r)
	if errors.Is(err, ErrNoRoom) {
		return c.store.hold(c.key, r, err)
	}
	return err
}

// put writes a finished result. It takes the checkpoint's room beforehand only if that makes the difference.
func (c *Claim) put(r *record) error {
	needed, checkpoint := r.footprint(), filepath.Join(c.folder, checkpointName)
	if err := c.store.admit(needed-Measure(c.folder), outputMargin); err != nil {
		return err
	}
	if free, known := freeBytes(c.folder); known && free < float64(needed) {
		if free+float64(Measure(checkpoint)) < float64(needed) { // To try would leave no room for anyone's edits.
			return noRoom{"the disk is full; " + makeRoom, syscall.ENOSPC}
		}
		_ = os.RemoveAll(checkpoint) // The write will tell.
	}
	return writeResult(c.folder, *r)
}

// Checkpoint returns the last checkpoint, or ErrMissing, or ErrDamaged.
func (c *Claim) Checkpoint() (*Result, error) {
	r, err := readResult(filepath.Join(c.folder, checkpointName))
	if err != nil {
		return nil, err
	}
	return &r.Result, nil
}

// SaveCheckpoint replaces the checkpoint. If it fails or is killed, the one before still loads.
func (c *Claim) SaveCheckpoint(checkpoint *Result) error {
	r, folder := record{Result: *checkpoint}, filepath.Join(c.folder, checkpointName)
	if err := c.store.admit(r.footprint()-Measure(folder), outputMargin); err != nil {
		return err
	}
	err := writeResult(folder, r)
	if !c.evicted {
		c.evicted = true
		c.store.evictCheckpoints(nil, func(path string) { _ = os.RemoveAll(path) }) // The next training tries again.
	}
	return err
}
