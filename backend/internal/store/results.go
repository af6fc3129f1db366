package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Request is a call, as far as it can change the result. It says nothing of the device.
type Request struct {
	Function string `json:"function"`
	// Revision rises whenever the function starts to give another result for the same arguments.
	Revision int `json:"revision"`
	// Arguments holds numbers, strings and the content hashes of anything larger.
	Arguments map[string]any `json:"arguments"`
}

// Key returns the name of the request's result: the hash of its JSON, whose keys are sorted.
func (r Request) Key() (string, error) {
	text, err := json.Marshal(r)
	return Sum(text), err
}

// Result is a finished result, or a checkpoint on the way to one.
type Result struct {
	Request Request `json:"request"`
	// Device and Precision made the result, in Seconds.
	Device    string    `json:"device"`
	Precision string    `json:"precision"`
	Seconds   float64   `json:"seconds"`
	Made      time.Time `json:"made"`
	// Notes lists what Pith assumed or chose on the way.
	Notes []string `json:"notes,omitempty"`
	// Files holds the content by name, each a JSON, Arrow IPC or safetensors file.
	Files map[string][]byte `json:"-"`
}

// ModelFile is the name of the model in a result that has one.
const ModelFile = "model.safetensors"

// record is a Result on disk.
type record struct {
	Result
	Sums map[string]string `json:"files"`
}

const (
	recordName     = "result.json"
	lockName       = "lock"
	checkpointName = "checkpoint"
)

func (s *Store) resultFolder(key string) string { return filepath.Join(s.folder, "results", key) }

// fileName includes the content's hash, so that a new version never overwrites a file that the record still lists.
func fileName(name, sum string) string { return fmt.Sprintf("%.12s-%s", sum, filepath.Base(name)) }

// Result returns the result under a key, or ErrMissing, or ErrDamaged.
func (s *Store) Result(key string) (*Result, error) {
	if !keyForm.MatchString(key) { // A stranger's manifest could hold a path.
		return nil, ErrMissing
	}
	return readResult(s.resultFolder(key))
}

func readResult(folder string) (*Result, error) {
	var r record
	if err := readSealed(filepath.Join(folder, recordName), &r); err != nil {
		return nil, err
	}
	r.Files = map[string][]byte{}
	for name, sum := range r.Sums {
		var err error
		if r.Files[name], err = readFile(folder, name, sum); err != nil {
			return nil, err
		}
	}
	return &r.Result, nil
}

// File returns one file of the result under a key, or ErrMissing, or ErrDamaged.
func (s *Store) File(key, name string) ([]byte, error) {
	var r record
	if err := readSealed(filepath.Join(s.resultFolder(key), recordName), &r); err != nil {
		return nil, err
	} else if r.Sums[name] == "" {
		return nil, ErrMissing
	}
	return readFile(s.resultFolder(key), name, r.Sums[name])
}

func readFile(folder, name, sum string) ([]byte, error) {
	if !keyForm.MatchString(sum) {
		return nil, ErrDamaged
	}
	content, err := os.ReadFile(filepath.Join(folder, fileName(name, sum)))
	if err != nil || Sum(content) != sum {
		return nil, ErrDamaged
	}
	return content, nil
}

// writeResult writes the files, then the record that makes them count, and then removes whatever else is in the
// folder: older versions, a checkpoint, and the leavings of a crash.
func writeResult(folder string, result *Result) error {
	r := record{Result: *result, Sums: map[string]string{}}
	keep := map[string]bool{recordName: true, lockName: true}
	for name, content := range result.Files {
		r.Sums[name] = Sum(content)
		file := fileName(name, r.Sums[name])
		keep[file] = true
		if old, err := os.ReadFile(filepath.Join(folder, file)); err == nil && bytes.Equal(old, content) {
			continue // Most of a checkpoint can be what the one before it held.
		}
		if err := write(filepath.Join(folder, file), content); err != nil {
			return err
		}
	}
	if err := writeSealed(filepath.Join(folder, recordName), r); err != nil {
		return err
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if !keep[entry.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}

// Claim is the sole right to make the result under one key. It ends with Release, or with its process.
type Claim struct {
	folder string
	lock   *flock.Flock
}

// Claim takes the claim on a key. If another process has it, Claim calls waiting and waits, and the result may well
// be there when it returns.
func (s *Store) Claim(ctx context.Context, key string, waiting func()) (*Claim, error) {
	folder := s.resultFolder(key)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(folder, lockName), flock.SetPermissions(0o666))
	taken, err := lock.TryLock()
	if err == nil && !taken {
		waiting()
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, err
	}
	return &Claim{folder: folder, lock: lock}, nil
}

// Release gives the claim up.
func (c *Claim) Release() { _ = c.lock.Close() }

// Finish stores the result, and drops the checkpoint.
func (c *Claim) Finish(result *Result) error { return writeResult(c.folder, result) }

// Checkpoint returns the last checkpoint, or ErrMissing, or ErrDamaged.
func (c *Claim) Checkpoint() (*Result, error) {
	return readResult(filepath.Join(c.folder, checkpointName))
}

// SaveCheckpoint replaces the checkpoint. If it fails or is killed, the one before still loads.
func (c *Claim) SaveCheckpoint(checkpoint *Result) error {
	return writeResult(filepath.Join(c.folder, checkpointName), checkpoint)
}
