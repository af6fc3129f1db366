package store

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

const userVariable = "PITH_TEST_STORE_USER"

// useStore acts as many short runs, one after another. A few calls are shared by all the processes and listed by
// none, so that their folders and lock files are forever being removed and made again.
func useStore(t *testing.T, name string) {
	for i := range 40 {
		s := open(t, ".")
		if i > 0 {
			_, err := s.Result(keyOf(fmt.Sprint(name, i-1))) // Only the manifest has kept it.
			must(t, err)
		}
		shared := "shared" + strconv.Itoa(i%3)
		if _, err := s.Find(call(shared)); err != nil || i%2 == 0 {
			c := begin(t, s, shared)
			must(t, os.Mkdir(shared, 0o777)) // This fails if two have the claim.
			must(t, errors.Join(c.SaveCheckpoint(sized(shared, 1)), c.Finish(sized(shared, 2)), os.Remove(shared)))
			c.Release()
		}
		produce(t, s, fmt.Sprint(name, i), 1)
		_, err := s.File(keyOf(shared), ModelFile) // Only the lease has kept it.
		must(t, err)
		refer(t, s, name+".pith.md", fmt.Sprint(name, i))
		from, to := s.named(name+".pith.md"), s.named(name+"-renamed.pith.md")
		exit(s)
		must(t, errors.Join(os.Rename(from, to), s.MoveManifest(from, to)))
	}
}

func TestCollectIsSafeBesideOtherProcesses(t *testing.T) {
	if name := os.Getenv(userVariable); name != "" {
		useStore(t, name)
		return
	}
	s := open(t, t.TempDir())
	program, err := filepath.Abs(os.Args[0])
	must(t, err)
	names, done := []string{"a", "b", "c"}, make(chan error, 3)
	for _, name := range names {
		user := exec.CommandContext(t.Context(), program, "-test.run=^"+t.Name()+"$")
		user.Dir, user.Env = s.workspace, append(os.Environ(), userVariable+"="+name)
		go func() {
			output, err := user.CombinedOutput()
			if err != nil {
				err = fmt.Errorf("%w: %s", err, output)
			}
			done <- err
		}()
	}
	sweeps, freed := 0, 0
	for running := len(names); running > 0; sweeps++ {
		select {
		case err := <-done:
			must(t, err)
			running--
		case <-time.After(time.Millisecond):
		}
		freed += collect(t, s, Sweep{})[FreedResult]
	}
	t.Logf("%d sweeps freed %d results", sweeps, freed)
	expectResults(t, s, "a39", "b39", "c39")
}
