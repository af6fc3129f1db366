package data

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestValidationPart(t *testing.T) {
	labels := make([]byte, 100)
	for i := range 20 {
		labels[5*i] = 1
	}
	alone := files{trainImages: idxFile(counting(0, 100), 100, 1, 1), trainLabels: idxFile(labels, 100)}
	tested := alone.with(testImages, idxFile([]byte{7}, 1, 1, 1)).with(testLabels, idxFile([]byte{1}, 1))
	for _, c := range []struct {
		files   files
		request Request
		val     []int
		note    string
	}{
		{alone, Request{}, []int{8, 2}, "no test part, so validating on a stratified tenth of the training images (10 of 100, seed 0)"},
		{tested, Request{ValFraction: 0.25, Seed: 3}, []int{20, 5}, "a stratified 25% of the training images (25 of 100, seed 3)"},
		{tested, Request{ValFraction: 0.001}, []int{1, 1}, "(2 of 100"},
		{tested, Request{ValFraction: 0.999}, []int{79, 19}, "(98 of 100"},
		{tested, Request{Test: testImages}, []int{8, 2}, "test part is kept for testing"},
	} {
		c.request.Source = "."
		d := c.files.load(t, c.request)
		same(t, "images of each class", classCounts(d.Val), c.val)
		noted(t, d, c.note)
		seen := map[uint8]bool{}
		for _, part := range []*Images{d.Train, d.Val} {
			for i, pixel := range part.Pixels {
				seen[pixel] = part.Labels[i] == int32(labels[pixel])
			}
		}
		for pixel := range uint8(100) {
			if !seen[pixel] || d.Train.Count()+d.Val.Count() != 100 {
				t.Fatalf("image %d is lost, doubled or mislabelled", pixel)
			}
		}
	}
}

func TestValAloneIsForEvaluation(t *testing.T) {
	d := smallIDX.load(t, Request{Val: "."})
	same(t, "train", d.Train, nil)
	same(t, "val", d.Val, wantTest)
	same(t, "mean", d.Input().Mean, []float32{105.5 / 255})
}

func TestHeldOutClassesMatchByName(t *testing.T) {
	f := smallCIFAR.under("a").with("b/test_batch.bin", cifarFile(nil, 0, 1))
	d := f.with("b/batches.meta.txt", []byte("café crème\ndog")).load(t, Request{Source: "a", Val: "b", Test: "a"})
	same(t, "val", d.Val.Labels, []int32{2, 1})
	same(t, "test", d.Test.Labels, []int32{1, 2})

	d = f.with("b/batches.meta.txt", []byte("dog\nowl")).load(t, Request{Source: "a", Val: "b"})
	same(t, "val", d.Val.Labels, []int32{1})
	noted(t, d, `b/test_batch.bin has classes that a/data_batch_1.bin lacks ("owl"), so 1 of its 2 images are left out`)

	_, err := Load(t.Context(), inside(t, f.with("b/batches.meta.txt", []byte("hen\nowl")).write(t), Request{Source: "a", Val: "b"}))
	fails(t, err, `lacks ("hen", "owl"), and no others`)
}

func TestDoubtfulRequestsAreNoted(t *testing.T) {
	noted(t, smallIDX.load(t, Request{Source: ".", Val: trainImages}), "are the training images")
	noted(t, smallIDX.load(t, Request{Source: ".", Val: ".", Test: "."}), "val and test are the same")
	noted(t, smallIDX.load(t, Request{Source: ".", Size: [2]int{64, 64}}), "keep their own, 2x3")
	same(t, "notes", len(smallIDX.load(t, Request{Source: ".", Size: [2]int{224, 224}}).Notes), 1)
}

func TestBadRequests(t *testing.T) {
	root := smallIDX.with("c/test_batch.bin", cifarFile(nil, 0)).write(t)
	check(t, syscall.Mkfifo(filepath.Join(root, "pipe.bin"), 0o644))
	for want, r := range map[string]Request{
		"give a source":                                             {Test: "."},
		"between 0 and 1, not 1":                                    {Source: ".", ValFraction: 1},
		"between 0 and 1, not NaN":                                  {Source: ".", ValFraction: math.NaN()},
		"not both":                                                  {Source: ".", Val: ".", ValFraction: 0.1},
		"size must be":                                              {Source: ".", Size: [2]int{-1, 4}},
		`crop, stretch or pad, not "zoom"`:                          {Source: ".", Resize: "zoom"},
		"gone/train.bin: no such file or directory":                 {Source: "gone/train.bin"},
		"test: gone.bin: no such file or directory":                 {Source: ".", Test: "gone.bin"},
		`did you mean "cifar10"?`:                                   {Source: "CIFAR-10"},
		"nor a set that Pith knows (fashion-mini, ":                 {Source: "imagenet"},
		"the images of c/test_batch.bin have the shape (3, 32, 32)": {Source: ".", Val: "c"},
		"no class has a second image":                               {Source: testImages},
		"pipe.bin is not a plain file":                              {Source: "pipe.bin"},
	} {
		_, err := Load(t.Context(), inside(t, root, r))
		fails(t, err, want)
	}
}

func TestEveryPathNeedsPermission(t *testing.T) {
	outside := smallCIFAR.write(t)
	confined := func(root string) func(string) (string, error) {
		return func(path string) (string, error) {
			if strings.Contains(path, "/.") {
				t.Errorf("asked for the hidden %s", path)
			}
			top, _ := filepath.EvalSymlinks(root)
			place, err := filepath.EvalSymlinks(filepath.Join(root, path))
			if err == nil && !strings.HasPrefix(place, top) {
				return "", fmt.Errorf("%s is outside", path)
			}
			return place, err
		}
	}
	for name := range smallCIFAR {
		root := smallCIFAR.with(name, nil).under("cifar10").write(t)
		check(t, os.Symlink(filepath.Join(outside, name), filepath.Join(root, "cifar10", name)))
		check(t, os.Symlink(outside, filepath.Join(root, "cifar10", ".hidden")))
		for _, r := range []Request{{Source: "./cifar10"}, {Val: "./cifar10"}, {Source: "cifar10", Folders: []string{"."}}} {
			r.Resolve, r.Cache = confined(root), t.TempDir()
			_, err := Load(t.Context(), r)
			fails(t, err, "cifar10/"+name+" is outside")
		}
	}
}

func TestProgressAndCancelling(t *testing.T) {
	root := files{"train.bin": make([]byte, 1000*3074)}.write(t)
	var heard []int64
	r := inside(t, root, Request{Source: ".", Progress: func(what string, done, total int64) {
		if what == "reading train.bin" && total == 3074000 {
			heard = append(heard, done)
		}
	}})
	_, err := Load(t.Context(), r)
	check(t, err)
	same(t, "progress", heard[:3], []int64{1 << 20, 2 << 20, 3074000})

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.Progress = func(string, int64, int64) { cancel() }
	if _, err := Load(ctx, r); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
}
