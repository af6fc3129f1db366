package stresstest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/safetensors"
	"pith/backend/internal/store"
)

// records adds the record of each finished result in a workspace to those known, by key.
func records(workspace string, known map[string]string) map[string]string {
	folder := filepath.Join(workspace, ".pith", "results")
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if key := entry.Name(); known[key] == "" {
			if text, err := os.ReadFile(filepath.Join(folder, key, "result.json")); err == nil {
				known[key] = string(text)
			}
		}
	}
	return known
}

// watchResults notes each result as soon as it is stored. The returned function checks that none has since been lost or
// made again, which would change the time in its record, and returns how many there are.
func (r *room) watchResults() (check func() int) {
	first := map[string]string{}
	stop := every(25*time.Millisecond, func() { records(r.folder, first) })
	r.Cleanup(stop)
	return func() int {
		stop()
		last := records(r.folder, map[string]string{})
		for key, record := range first {
			if last[key] != record {
				r.Errorf("a result was stored as\n%s\nand is now\n%s", record, last[key])
			}
		}
		return len(last)
	}
}

// compareResults checks that the class made the calls of another workspace and no others, and that each gave the same
// tensors, bit for bit.
func (r *room) compareResults(workspace string) {
	keysOf := func(folder string) []string { return slices.Sorted(maps.Keys(records(folder, map[string]string{}))) }
	resultOf := func(folder, key string) *store.Result {
		s, err := store.Open(folder)
		r.must(err)
		result, err := s.Result(key)
		r.must(err)
		return result
	}
	if got, want := keysOf(r.folder), keysOf(workspace); !slices.Equal(got, want) || len(want) == 0 {
		r.Fatalf("the class has the results %.8q, and a lone run %.8q", got, want)
	}
	for _, key := range keysOf(workspace) {
		got, want := resultOf(r.folder, key), resultOf(workspace, key)
		for name, content := range want.Files {
			if strings.HasSuffix(name, ".safetensors") && !r.sameTensors(got.Files[name], content) {
				r.Errorf("%s of a call of %s differs from that of a lone run", name, want.Request.Function)
			}
		}
	}
}

// sameTensors compares two safetensors files, but for their metadata, which says how long each epoch took.
func (r *room) sameTensors(a, b []byte) bool {
	bare := func(file []byte) []byte {
		tensors, _, err := safetensors.Decode(file)
		r.must(err)
		file, err = safetensors.Encode(tensors, nil)
		r.must(err)
		return file
	}
	return slices.Equal(bare(a), bare(b))
}
