package store

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// checkpointQuota returns the bytes that the checkpoints of a store's unfinished trainings may take together.
func checkpointQuota() int64 {
	gigabytes, err := strconv.ParseFloat(os.Getenv("PITH_CHECKPOINT_GB"), 64)
	if err != nil || !(gigabytes >= 0) {
		gigabytes = 10
	}
	return int64(min(gigabytes, 1e9) * 1e9)
}

// evictCheckpoints gives remove the folders of the oldest checkpoints, until the rest are within the quota. It passes
// over those whose training is running, and does not count those whose keys are in gone.
func (s *Store) evictCheckpoints(gone map[string]bool, remove func(folder string)) {
	type checkpoint struct {
		key, folder string
		saved       time.Time
		bytes       int64
	}
	var all []checkpoint
	excess := -checkpointQuota()
	keys, _ := list(s.owner.path("results"))
	for _, key := range keys {
		folder := filepath.Join(s.resultFolder(key), checkpointName)
		if info, err := os.Stat(folder); err == nil && !gone[key] {
			c := checkpoint{key, folder, info.ModTime(), Measure(folder)}
			all, excess = append(all, c), excess+c.bytes
		}
	}
	slices.SortFunc(all, func(a, b checkpoint) int { return a.saved.Compare(b.saved) })
	for _, c := range all {
		if excess > 0 && s.whileIdle(c.key, func() { remove(c.folder) }) {
			excess -= c.bytes
		}
	}
}

// whileIdle calls change with the claim on a key, unless another has that, or a newer Pith has written there.
func (s *Store) whileIdle(key string, change func()) bool {
	if !realKey.MatchString(key) {
		return false
	}
	c, _ := s.tryClaim(key)
	if c == nil {
		return false
	}
	defer c.Release()
	if checkResultFormat(c.folder) != nil {
		return false
	}
	change()
	return true
}
