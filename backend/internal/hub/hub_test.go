package hub

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pith/backend/internal/hub/hubtest"
	"pith/backend/internal/testenv"
)

const name, large = "some/net", "onnx/a model.onnx"

var weights = bytes.Repeat([]byte("weights "), 100_000)

func start(t *testing.T) (h *hubtest.Hub, commit string) {
	h = hubtest.Start(t)
	return h, h.Push(name, hubtest.Files{"config.json": []byte("{}"), large: weights, "../outside": nil})
}

func read(t *testing.T, revision, file string, o Options) ([]byte, error) {
	r, err := Open(t.Context(), name, revision, o)
	if err != nil {
		return nil, err
	}
	return r.Read(t.Context(), file)
}

func gives(t *testing.T, revision, file string, want []byte) {
	t.Helper()
	if got, err := read(t, revision, file, Options{}); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s gives %.20q, %v; want %.20q", file, got, err, want)
	}
}

func fails(t *testing.T, file, want string) {
	t.Helper()
	if _, err := read(t, "", file, Options{}); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s gives the error %v; want %q", file, err, want)
	}
}

func TestTheFirstCommitStaysAndNeedsNoHub(t *testing.T) {
	h, first := start(t)
	var progress []int64
	_, err := read(t, "", large, Options{Progress: func(_ string, done, total int64) { progress = append(progress, total-done) }})
	if err != nil || len(progress) < 3 || progress[0] == 0 || progress[len(progress)-1] != 0 {
		t.Fatalf("the bytes left were %v, and the error %v", progress, err)
	}
	second := h.Push(name, hubtest.Files{large: []byte("newer")})
	if err := writeFile(filepath.Join(h.Cache, "models--some--net/refs/main"), []byte(second)); err != nil { // as Python would
		t.Fatal(err)
	}
	h.Requests()
	if gives(t, "", large, weights); h.Requests() != nil {
		t.Error("the hub was asked again")
	}
	gives(t, "", "config.json", []byte("{}"))
	gives(t, second, large, []byte("newer"))
	gives(t, first, large, weights)
}

func TestTheTokenGoesOnlyToTheHub(t *testing.T) {
	h, _ := start(t)
	t.Setenv("HF_TOKEN", "made-up")
	gives(t, "", large, weights)
	want := []hubtest.Request{{Authorization: "Bearer made-up"}, {Authorization: "Bearer made-up"}, {Authorization: "Bearer made-up"}, {Storage: true}}
	if got := h.Requests(); !slices.Equal(got, want) {
		t.Errorf("got the requests %+v", got)
	}
}

func TestDownloadsAreCheckedAndContinued(t *testing.T) {
	h, commit := start(t)
	h.Spoil(func(content []byte) []byte { content[5]++; return content })
	fails(t, large, "checksum")
	h.Spoil(func(content []byte) []byte { return content[:300_000] })
	fails(t, large, "broke off after 300000 bytes")
	h.Spoil(nil)
	h.Requests()
	if gives(t, "", large, weights); !slices.Contains(h.Requests(), hubtest.Request{Storage: true, Range: "bytes=300000-"}) {
		t.Error("the download started again")
	}
	// A damaged cache mends itself, even after an attempt that left wrong bytes.
	gives(t, "", "config.json", []byte("{}"))
	for _, file := range []string{large, "config.json"} {
		if err := os.WriteFile(filepath.Join(h.Cache, "models--some--net/snapshots", commit, file), []byte("damage"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	h.Spoil(func([]byte) []byte { return []byte("wrong") })
	fails(t, large, "broke off")
	h.Spoil(nil)
	gives(t, "", large, weights)
	gives(t, "", "config.json", []byte("{}"))
}

func TestReadersShareOneDownload(t *testing.T) {
	h, _ := start(t)
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() { gives(t, "", large, weights) })
	}
	readers.Wait()
	if sent := slices.DeleteFunc(h.Requests(), func(r hubtest.Request) bool { return !r.Storage }); len(sent) != 1 {
		t.Errorf("the file was sent %d times", len(sent))
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	h, _ := start(t)
	t.Setenv("HF_HUB_OFFLINE", "true")
	if fails(t, large, "HF_HUB_OFFLINE"); h.Requests() != nil {
		t.Error("the hub was asked while offline")
	}
	t.Setenv("HF_HUB_OFFLINE", "0")
	fails(t, "../outside", "has no file")
	for source, want := range map[[2]string]string{
		{"some/other"}: "404 Not Found; check the name", {name, "v2"}: "HF_TOKEN", {name, "../.."}: "not the name of a branch",
		{"net"}: "not the name of a repository", {"../net"}: "not the name", {"some--net/x"}: "not the name",
	} {
		if _, err := Open(t.Context(), source[0], source[1], Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v; want %q", source, err, want)
		}
	}
	t.Setenv("HF_ENDPOINT", "mirror")
	fails(t, large, "HF_ENDPOINT must be an address")
}

func TestTheCacheIsSharedWithPython(t *testing.T) {
	python := testenv.Python(t, "huggingface_hub")
	const script = "import sys, huggingface_hub as h; sys.stdout.write(open(h.hf_hub_download(*sys.argv[1:])).read())"
	inPython := func(offline string) {
		t.Setenv("HF_HUB_OFFLINE", offline)
		if got := testenv.Run(t, python, "-c", script, name, large); !bytes.Equal(got, weights) {
			t.Errorf("Python reads %.20q", got)
		}
	}
	start(t)
	t.Setenv("HF_HOME", t.TempDir())
	gives(t, "", large, weights)
	inPython("1")

	t.Setenv("HF_HUB_CACHE", filepath.Join(os.Getenv("HF_HOME"), "hub"))
	inPython("0")
	t.Setenv("HF_HUB_OFFLINE", "1")
	t.Setenv("HF_HUB_CACHE", "")
	t.Setenv("HUGGINGFACE_HUB_CACHE", "")
	gives(t, "", large, weights)
}
