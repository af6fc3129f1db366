package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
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
	// Uses lists the keys of the calls that were made on the way, as compress makes one for each candidate.
	Uses []string `json:"uses,omitempty"`
}

// footprint returns about what a result counts for once it is written.
func (r *record) footprint() int64 {
	bytes := int64(2 * block) // for its folder and its record
	for _, content := range r.Files {
		bytes += Footprint(int64(len(content)))
	}
	return bytes
}

const (
	recordName     = "result.json"
	lockName       = "lock"
	checkpointName = "checkpoint"
)

func (s *Store) resultFolder(key string) string { return s.owner.path("results", key) }

// fileName includes the content's hash, so that a new version never overwrites a file that the record still lists.
func fileName(name, sum string) string { return fmt.Sprintf("%.12s-%s", sum, filepath.Base(name)) }

// Find returns the result of a call that the workspace is making, or ErrMissing, or ErrDamaged. From now on a member
// can reach that result by its key, and Collect spares it while this process lives.
func (s *Store) Find(request Request) (*Result, error) {
	key, err := request.Key()
	if err != nil {
		return nil, err
	}
	s.use(key)
	s.recoverSpare(key)
	s.storeHeld()
	return s.Result(key)
}

// Result returns the result under a key, or ErrMissing, or ErrDamaged.
func (s *Store) Result(key string) (*Result, error) {
	if !s.reaches(key) {
		return nil, ErrMissing
	} else if r := s.heldResult(key); r != nil {
		return &r.Result, nil
	}
	r, err := readResult(s.resultFolder(key))
	if err != nil {
		return nil, err
	}
	return &r.Result, nil
}

func readResult(folder string) (*record, error) {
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
	return &r, nil
}

// File returns one file of the result under a key, or ErrMissing, or ErrDamaged.
func (s *Store) File(key, name string) ([]byte, error) {
	if !s.reaches(key) {
		return nil, ErrMissing
	} else if r := s.heldResult(key); r != nil && r.Files[name] != nil {
		return r.Files[name], nil
	}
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

// writeResult writes the files, and then the record that makes them count. Whether or not that works, it removes the
// strays, so a write that filled the disk gives the room back.
func writeResult(folder string, r record) error {
	defer func() {
		for _, path := range strays(folder) {
			_ = os.RemoveAll(path) // Collect tries again.
		}
	}()
	r.Sums = map[string]string{}
	for name, content := range r.Files {
		r.Sums[name] = Sum(content)
		file := filepath.Join(folder, fileName(name, r.Sums[name]))
		if old, err := os.ReadFile(file); err == nil && bytes.Equal(old, content) {
			continue // Most of a checkpoint can be what the one before it held.
		}
		if err := write(file, content); err != nil {
			return err
		}
	}
	if err := writeSealed(filepath.Join(folder, recordName), r); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(folder, checkpointName))
}

// strays returns the files in a result's folder, or a checkpoint's, that its record does not list: older versions, and
// the leavings of a crash. Beside a record that cannot be read there are none.
func strays(folder string) (paths []string) {
	var r record
	if err := readSealed(filepath.Join(folder, recordName), &r); err != nil && !errors.Is(err, ErrMissing) {
		return nil
	}
	listed := map[string]bool{recordName: true, lockName: true, checkpointName: true}
	for name, sum := range r.Sums {
		listed[fileName(name, sum)] = true
	}
	names, _ := list(folder)
	for _, name := range names {
		if !listed[name] && !strings.HasPrefix(name, makerPrefix) {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}
