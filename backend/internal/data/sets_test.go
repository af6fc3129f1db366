package data

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"pith/backend/internal/download"
	"pith/backend/internal/testenv"
)

func TestFashionMini(t *testing.T) {
	d, err := Load(t.Context(), Request{Source: "fashion-mini", Resolve: func(string) (string, error) { return "", os.ErrPermission }})
	check(t, err)
	same(t, "training images", classCounts(d.Train), slices.Repeat([]int{300}, 10))
	same(t, "validation images", classCounts(d.Val), slices.Repeat([]int{100}, 10))
	same(t, "first class", d.Classes[d.Train.Labels[0]], "Ankle boot")
	// Stored results are keyed by this hash, so it must not drift.
	same(t, "hash", d.Val.Hash(), "92c8a6d5c8e7273080207195a54466e14df495976e02f3bc4627793e09a1f9fa")
}

func TestFashionMiniIsTheStartOfFashionMNIST(t *testing.T) {
	whole, err := Load(t.Context(), Request{Source: testenv.FashionMNIST(t)})
	check(t, err)
	mini, err := Load(t.Context(), Request{Source: "fashion-mini"})
	check(t, err)
	same(t, "classes", whole.Classes, mini.Classes)
	first := func(s *Images, n int) string {
		marks := make([]bool, s.Count())
		for _, places := range s.byClass() {
			for _, i := range places[:n] {
				marks[i] = true
			}
		}
		return s.filter(marks, true).Hash()
	}
	same(t, "train", mini.Train.Hash(), first(whole.Train, 300))
	same(t, "val", mini.Val.Hash(), first(whole.Val, 100))
	if in := whole.Input(); math.Abs(float64(in.Mean[0])-0.2860) > 1e-4 || math.Abs(float64(in.Std[0])-0.3530) > 1e-4 {
		t.Errorf("got the mean %v and deviation %v, want the well-known 0.2860 and 0.3530", in.Mean, in.Std)
	}
}

func TestNamedSetsAreFoundInFolders(t *testing.T) {
	for place, f := range map[string]files{
		"data/CIFAR-10":               smallCIFAR.under("data/CIFAR-10"),
		"data/cifar-10-batches-bin":   smallCIFAR.under("data/cifar-10-batches-bin").with("data/cifar10/notes.txt", []byte{}),
		"data/cifar-10-binary.tar.gz": {"data/cifar-10-binary.tar.gz": gzipped(smallCIFAR.tar())},
		"data":                        smallCIFAR.under("data"),
	} {
		d := f.load(t, Request{Source: "cifar10", Folders: []string{"absent", "data"}})
		noted(t, d, "cifar10 is read from "+place+", which has 6 training and 2 test images where the published set has 50000 and 10000")
	}
	same(t, "train", smallIDX.under("MNIST/raw").load(t, Request{Source: "mnist", Folders: []string{"."}}).Train, wantTrain)

	_, err := Load(t.Context(), inside(t, smallCIFAR.under("cifar100").write(t), Request{Source: "cifar100", Folders: []string{"."}}))
	fails(t, err, "is named after cifar100, but holds cifar10")
}

// pretend puts a set called "small", with the files of smallIDX, in the table for one test.
func pretend(t *testing.T, handler http.HandlerFunc) *set {
	server := httptest.NewServer(handler)
	s := &set{
		name: "small", address: server.URL + "/", classes: smallClasses, train: 6, test: 2,
		labels: []string{checksum(smallIDX[trainLabels])},
	}
	for _, name := range []string{trainImages, trainLabels, testImages, testLabels} {
		s.files = append(s.files, download.File{Name: name + ".gz", Size: int64(len(published(name))), Sum: checksum(published(name))})
	}
	before := sets
	sets = append(slices.Clone(sets), s)
	t.Cleanup(func() { sets = before; server.Close() })
	return s
}

func published(name string) []byte { return gzipped(smallIDX[name]) }

func serve(w http.ResponseWriter, r *http.Request) {
	name := path.Base(r.URL.Path)
	w.Header().Set("Content-Encoding", "gzip")
	_, _ = w.Write(published(name[:len(name)-len(".gz")]))
}

func TestIDXSetsAreKnownByTheirLabels(t *testing.T) {
	s := pretend(t, http.NotFound)
	same(t, "classes", smallIDX.load(t, Request{Source: "."}).Classes, smallClasses)
	same(t, "train", smallIDX.load(t, Request{Source: "small", Folders: []string{"."}}).Train, wantTrain)

	_, err := Load(t.Context(), inside(t, smallIDX.write(t), Request{Source: "mnist", Folders: []string{"."}, Offline: true}))
	fails(t, err, "mnist is not on this machine")
	_, err = Load(t.Context(), inside(t, smallIDX.under("mnist").write(t), Request{Source: "mnist", Folders: []string{"."}}))
	fails(t, err, "mnist is named after mnist, but holds small")

	s.system = smallIDX.write(t)
	noted(t, files{}.load(t, Request{Source: "small"}), "small is read from "+s.system)
}

func TestDownloadIsCachedAndMended(t *testing.T) {
	var requests atomic.Int32
	pretend(t, func(w http.ResponseWriter, r *http.Request) { requests.Add(1); serve(w, r) })
	heard := map[string]bool{}
	r := inside(t, t.TempDir(), Request{Source: "small", Progress: func(what string, done, total int64) { heard[what] = done == total }})
	load := func(want int32) {
		t.Helper()
		d, err := Load(t.Context(), r)
		check(t, err)
		same(t, "train", d.Train, wantTrain)
		same(t, "val", d.Val, wantTest)
		same(t, "requests", requests.Swap(0), want)
	}
	load(4)
	same(t, "progress", heard["downloading "+testImages+".gz"], true)
	load(0)
	check(t, os.Truncate(filepath.Join(r.Cache, "small", trainImages+".gz"), 20))
	load(1)
	check(t, os.Remove(filepath.Join(r.Cache, "small", testImages+".gz")))
	check(t, os.Remove(filepath.Join(r.Cache, "small", testLabels+".gz")))
	load(2)
}

func TestFailedDownloadNamesTheWayOut(t *testing.T) {
	s := pretend(t, http.NotFound)
	_, err := Load(t.Context(), Request{Source: "small", Cache: t.TempDir()})
	fails(t, err, s.address+trainImages+".gz could not be downloaded: the server answered 404 Not Found; put the set's files in a folder named small")
}

func TestSVHNAndImagenette(t *testing.T) {
	photos := photoFolders("train", "a", "b", "c", "d", "e", "f", "g", "h", "i", "j").and(photoFolders("val", "a", "b"))
	for name, published := range map[string]files{
		"svhn":       {"train_32x32.mat": matFile(true, 10, 1, 9), "test_32x32.mat": matFile(true, 2)},
		"imagenette": {"imagenette2-320.tgz": gzipped(photos.under("imagenette2-320").with("imagenette2-320/noisy.csv", []byte("path,label\n")).tar())},
	} {
		server := httptest.NewServer(http.FileServer(http.Dir(published.write(t))))
		s := findSet(name)
		before := *s
		s.address, s.files = server.URL+"/", slices.Clone(s.files)
		for i, file := range s.files {
			s.files[i] = download.File{Name: file.Name, Sum: checksum(published[file.Name])}
		}
		fetched := files{}.load(t, Request{Source: name, Size: [2]int{8, 8}})
		*s = before
		server.Close()
		same(t, "classes", len(fetched.Classes), 10)
		local := published.under("data").load(t, Request{Source: name, Size: [2]int{8, 8}, Folders: []string{"data"}, Offline: true})
		same(t, "train", local.Train.Hash(), fetched.Train.Hash())
		same(t, "val", local.Val.Hash(), fetched.Val.Hash())
	}
}

func checksum(contents []byte) string { return fmt.Sprintf("%x", sha256.Sum256(contents)) }

func TestDownloadStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pretend(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	if _, err := Load(ctx, Request{Source: "small", Cache: t.TempDir()}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
}
