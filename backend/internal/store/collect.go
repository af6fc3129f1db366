package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// UsualGrace is how long a result stays after its last use, though no manifest lists it. A manifest holds only each
// cell's last run, and people come back to the settings of the runs before.
const UsualGrace = 7 * 24 * time.Hour

// Sweep says what Collect may free.
type Sweep struct {
	// Grace spares whatever was made or used within that time.
	Grace time.Duration
	// DryRun frees nothing, and reports what would be.
	DryRun bool
	// BuiltIn, if set, reports whether a notebook of that file name can be run without a file.
	BuiltIn func(name string) bool
}

// Fate is what Collect did with something, and why.
type Fate int

// The things that are freed, and then the reasons for which a result is kept.
const (
	FreedResult     Fate = iota // that no notebook refers to
	FreedCheckpoint             // of such a training, or beyond the quota
	FreedOutputs                // of a notebook that is gone
	FreedLeaving                // a crash's draft, or a record of a file that is gone
	KeptReferred
	KeptInUse
	KeptRecent
)

// Item is one thing that Collect judged.
type Item struct {
	Fate Fate
	// Name describes it for people. It may hold any text.
	Name  string
	Bytes int64
}

// Report is what Collect did.
type Report struct {
	// Workspace has the store, and Members counts the workspaces that have joined it.
	Workspace string
	Members   int
	Items     []Item
	// Apart lists the folders inside the workspace that have stores of their own, such as opened bundles.
	Apart []string
}

// collector is one run of Collect.
type collector struct {
	Sweep
	Report
	references
	// cutoff is when the grace period began.
	cutoff time.Time
	// freed holds the keys of the results, and the paths of the manifests, that are gone or would be.
	freed  map[string]bool
	failed error
}

func newCollector(s *Store, sweep Sweep) *collector {
	return &collector{
		Sweep: sweep, Report: Report{Workspace: s.owner.workspace}, references: newReferences(s.owner),
		cutoff: time.Now().Add(-sweep.Grace), freed: map[string]bool{},
	}
}

// Collect frees the results that no notebook of the workspace or of its members refers to, and what crashes left. For a
// member it does so in the whole class. It is safe beside any other use of the store. It first reads every manifest,
// and frees nothing if it cannot. The report is true even with an error.
func (s *Store) Collect(ctx context.Context, sweep Sweep) (Report, error) {
	c := newCollector(s, sweep)
	if absent(c.owner.folder) {
		return c.Report, nil
	}
	keys, err := c.results()
	if err == nil {
		err = c.read()
	}
	if err != nil {
		return c.Report, fmt.Errorf("nothing was freed: %w", err)
	}
	c.Members = len(c.spaces) - 1
	var surveys []*survey
	for _, space := range c.spaces {
		surveys = append(surveys, c.findOrphans(ctx, space))
	}
	if err := c.sweep(ctx, keys); err != nil {
		return c.Report, err
	}
	c.owner.evictCheckpoints(c.freed, func(folder string) {
		c.free(FreedCheckpoint, folder, describe(filepath.Dir(folder))+", beyond the quota")
	})
	c.tidyResults(keys)
	for _, found := range surveys {
		c.tidyWorkspace(found)
	}
	c.tidyOwner()
	return c.Report, c.failed
}

var realKey = regexp.MustCompile(`^[0-9a-f]{64}$`)

// results returns the keys in the store. What else somebody has put there stays.
func (c *collector) results() ([]string, error) {
	keys, err := list(c.owner.path("results"))
	keys = slices.DeleteFunc(keys, func(key string) bool { return !realKey.MatchString(key) })
	for _, key := range keys {
		if err == nil {
			err = checkResultFormat(c.owner.resultFolder(key))
		}
	}
	return keys, err
}

// sweep judges results, a batch at a time, so that nobody waits long at the gate.
func (c *collector) sweep(ctx context.Context, keys []string) (err error) {
	keys = slices.Clone(keys)
	for {
		if keys, err = c.sweepSome(ctx, keys); err != nil || len(keys) == 0 {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// sweepSome shuts the gate, finds out anew what is wanted, and returns the keys that it had no time for.
func (c *collector) sweepSome(ctx context.Context, keys []string) ([]string, error) {
	gate := c.owner.gate()
	defer gate.Close()
	if _, err := gate.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	began := time.Now()
	leased, dead, err := c.owner.leases()
	if err == nil {
		err = c.read()
	}
	if err != nil {
		return nil, err
	}
	for _, path := range dead {
		c.remove(path)
	}
	c.dropOrphans()

	kept := map[string]Fate{}
	c.keep(kept, KeptReferred, c.listed(nil))
	for _, used := range leased {
		c.keep(kept, KeptInUse, used)
	}
	c.keep(kept, KeptRecent, slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !c.recent(c.owner.resultFolder(key)) }))

	deadline := time.Now().Add(max(100*time.Millisecond, time.Since(began)))
	keys = slices.DeleteFunc(keys, func(key string) bool {
		fate, wanted := kept[key]
		if wanted {
			c.noteKept(fate, key)
		}
		return wanted
	})
	for i, key := range keys {
		if i > 0 && time.Now().After(deadline) {
			return keys[i:], nil
		}
		c.freeResult(key)
	}
	return nil, nil
}

// noteKept leaves out the folder of a call that has stored nothing.
func (c *collector) noteKept(fate Fate, key string) {
	if bytes := Measure(c.owner.resultFolder(key)); bytes > block {
		c.Items = append(c.Items, Item{fate, key, bytes})
	}
}

// recent reports whether a result was written or used within the grace period.
func (c *collector) recent(folder string) bool {
	return changedSince(folder, c.cutoff) || changedSince(filepath.Join(folder, checkpointName), c.cutoff)
}

func changedSince(path string, when time.Time) bool {
	info, err := os.Lstat(path)
	return err == nil && info.ModTime().After(when)
}

// freeResult is called with the gate shut.
func (c *collector) freeResult(key string) {
	folder := c.owner.resultFolder(key)
	if busy, err := locked(filepath.Join(folder, lockName)); busy || checkResultFormat(folder) != nil {
		c.failed = errors.Join(c.failed, err)
		c.noteKept(KeptInUse, key)
		return
	}
	item := Item{FreedResult, describe(folder), Measure(folder)}
	if absent(filepath.Join(folder, recordName)) {
		if item.Fate = FreedCheckpoint; absent(filepath.Join(folder, checkpointName)) {
			item.Fate = FreedLeaving
		}
	}
	// The record goes first, so that a crash leaves a result that is missing, and not one that is damaged.
	if item.Bytes > 0 && c.remove(filepath.Join(folder, recordName)) && c.remove(folder) {
		c.Items, c.freed[key] = append(c.Items, item), true
	}
}

// describe names the call whose folder this is.
func describe(folder string) string {
	var r record
	key := filepath.Base(folder)
	if readSealed(filepath.Join(folder, recordName), &r) != nil && readSealed(filepath.Join(folder, checkpointName, recordName), &r) != nil {
		return fmt.Sprintf("call %.12s", key)
	}
	return fmt.Sprintf("%s %.12s, made %s", r.Request.Function, key, r.Made.Local().Format("2006-01-02 15:04"))
}

func (c *collector) remove(path string) bool {
	if c.DryRun {
		return true
	}
	err := os.RemoveAll(path)
	c.failed = errors.Join(c.failed, err)
	return err == nil
}

// free removes a file or a folder, and reports it.
func (c *collector) free(fate Fate, path, name string) {
	if bytes := Measure(path); c.remove(path) {
		c.Items = append(c.Items, Item{fate, name, bytes})
	}
}

// Reclaim takes off a member's Usage the results that its notebooks and its running processes no longer need. It frees
// those that nobody else needs either, and what crashes left in the member's folder.
func (s *Store) Reclaim() error {
	if s.member == "" {
		return errors.New("only a member of a class has results of its own")
	}
	c := newCollector(s, Sweep{})
	c.tidyWorkspace(surveyOf(context.Background(), s))
	keys, err := c.unneeded(s)
	if err != nil {
		return err
	}
	// If another's manifest cannot be read, nothing is freed, but that is not to be this member's loss.
	_ = c.sweep(context.Background(), keys)
	for _, key := range keys {
		if !absent(s.makerMark(key)) {
			c.remove(s.makerMark(key))
		}
	}
	return c.failed
}

// unneeded returns the results that are charged to a member, and that it would not miss.
func (c *collector) unneeded(member *Store) ([]string, error) {
	gate := c.owner.gate()
	defer gate.Close()
	if err := gate.Lock(); err != nil {
		return nil, err
	}
	leased, _, err := c.owner.leases()
	if err == nil {
		err = c.readManifests(member, c.manifests)
	}
	if err != nil {
		return nil, err
	}
	needed := map[string]Fate{}
	c.keep(needed, KeptReferred, append(c.listed(member), leased[member.member]...))
	return slices.DeleteFunc(member.charged(), func(key string) bool { return needed[key] == KeptReferred }), nil
}
