package data

import (
	"bytes"
	"encoding/gob"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pith/backend/internal/model"
)

func TestMappedListsEqualThoseInMemory(t *testing.T) {
	bgr := model.Input{Shape: model.Shape{C: 3, H: 5, W: 4}, Resize: "crop", Color: "bgr"}
	root := smallCIFAR.write(t)
	r := inside(t, root, Request{Source: ".", ValFraction: 0.5})
	lists := func() (all []*Images, in model.Input) {
		d, err := Load(t.Context(), r)
		check(t, err)
		all = []*Images{d.Train, d.Val, d.Train.Sample(2, 0)}
		for _, in := range []model.Input{d.Input(), bgr} {
			fitted, err := d.Val.Fit(in)
			check(t, err)
			same(t, "a fitted list's pixels", fitted.Pixels, pixelsOf(t, fitted))
			all = append(all, fitted)
		}
		return all, d.Input()
	}
	want, wantInput := lists()
	mapAll(t)
	for _, pass := range []string{"first", "from the cache", "after damage"} {
		if pass == "after damage" {
			cached, _ := filepath.Glob(filepath.Join(r.Cache, "decoded/*.blob"))
			for _, path := range cached {
				contents, err := os.ReadFile(path)
				check(t, err)
				contents[7]++
				check(t, os.Remove(path))
				check(t, os.WriteFile(path, contents, 0o644))
			}
		}
		got, input := lists()
		same(t, pass+": input", input, wantInput)
		for i, s := range got {
			same(t, pass+": mapped", s.Mapped() && !want[i].Mapped(), true)
			same(t, pass+": pixels", pixelsOf(t, s), want[i].Pixels)
			same(t, pass+": hash", s.Hash(), want[i].Hash())
		}
	}
}

func TestRead(t *testing.T) {
	for range 2 {
		s := smallIDX.load(t, Request{Source: "."}).Train
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() {
				got := make([]byte, 24)
				if err := s.Read(got, []int32{4, 1, 2, 1}); err != nil || !slices.Equal(got, slices.Concat(counting(24, 6), counting(6, 12), counting(6, 6))) {
					t.Errorf("got %v and the error %v", got, err)
				}
			})
		}
		readers.Wait()
		fails(t, s.Read(make([]byte, 6), []int32{6}), "no image 6")
		fails(t, s.Read(make([]byte, 5), []int32{0}), "do not fit")
		mapAll(t)
	}
}

func TestMappedListTravelsAsItsPath(t *testing.T) {
	send := func(s *Images) int {
		var wire bytes.Buffer
		check(t, gob.NewEncoder(&wire).Encode(struct{ Train, Val *Images }{Train: s}))
		size := wire.Len()
		var job struct{ Train, Val *Images }
		check(t, gob.NewDecoder(&wire).Decode(&job))
		same(t, "list", job.Train, s)
		same(t, "pixels", pixelsOf(t, job.Train), pixelsOf(t, s))
		same(t, "val", job.Val, nil)
		return size
	}
	inside := smallCIFAR.load(t, Request{Source: "."}).Train
	mapAll(t)
	mapped := smallCIFAR.load(t, Request{Source: "."}).Train
	whole, err := photoFolders("", "a", "b").load(t, Request{Val: "."}).Val.ForCropping(model.Input{Shape: inside.Shape})
	check(t, err)
	same(t, "pixels were sent", []bool{send(inside) > 3072, send(mapped) > 3072, send(mapped.Sample(3, 0)) > 3072, send(whole) > 3072}, []bool{true, false, false, false})
}

// A tenfold set is loaded, split, fitted, hashed and read. It may cost more memory for its labels, but not for its pixels.
func TestMemoryStaysFlat(t *testing.T) {
	const side, count = 128, 200
	mapAll(t)
	use := func(count int) (held int) {
		root := files{trainImages: idxFile(nil, count, side, side), trainLabels: idxFile(counting(0, count), count)}.write(t)
		check(t, os.Truncate(filepath.Join(root, trainImages), int64(16+count*side*side)))
		before := heldMemory(t)
		d, err := Load(t.Context(), inside(t, root, Request{Source: trainImages, Val: trainImages}))
		check(t, err)
		fitted, err := d.Train.Sample(count*9/10, 0).Fit(d.Input())
		check(t, err)
		same(t, "hashed", len(fitted.Hash()), 64)
		defer runtime.KeepAlive([]any{d, fitted})
		return heldMemory(t) - before
	}
	small, large := use(count), use(10*count)
	if pixels := 10 * count * side * side; large-small > pixels/10 {
		t.Errorf("%d bytes of pixels hold %d bytes of memory, and a tenth of them %d", pixels, large, small)
	}
}

// heldMemory returns the size of the live heap and, on Linux, of the resident pages of mapped files.
func heldMemory(t *testing.T) int {
	runtime.GC()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	pages, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return int(heap.HeapAlloc)
	}
	shared, err := strconv.Atoi(strings.Fields(string(pages))[2])
	check(t, err)
	return int(heap.HeapAlloc) + shared*os.Getpagesize()
}
