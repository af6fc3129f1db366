package data

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pith/backend/internal/data/format"
	"pith/backend/internal/model"
)

// TestMain takes away the real addresses, so that no test can reach one, and the user's cache.
func TestMain(m *testing.M) {
	for _, s := range sets {
		s.address = ""
	}
	_ = os.Unsetenv("PITH_DATA_MIRROR") // the name is valid
	home, err := os.MkdirTemp("", "pith-data")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	_, _ = os.Setenv("HOME", home), os.Setenv("XDG_CACHE_HOME", home) // the names are valid
	m.Run()
}

var numbers = format.Numbers

// mapAll makes every list a file, for one test.
func mapAll(t *testing.T) {
	inMemory = 1
	t.Cleanup(func() { inMemory = 0 })
}

// image returns the pixels of one image of a list that has Pixels.
func (s *Images) image(i int) []uint8 { return s.Pixels[i*s.Shape.Len():][:s.Shape.Len()] }

// pixelsOf reads all of any list.
func pixelsOf(t *testing.T, s *Images) (all []uint8) {
	t.Helper()
	check(t, s.scan(func(pixels []uint8) error { all = append(all, pixels...); return nil }))
	return all
}

// files maps paths to contents.
type files map[string][]byte

// write puts the files in a new folder, and returns it.
func (f files) write(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	for name, contents := range f {
		path := filepath.Join(root, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, contents, 0o644))
	}
	return root
}

// with returns a copy in which a file is replaced, or removed if the contents are nil.
func (f files) with(name string, contents []byte) files {
	c := maps.Clone(f)
	if c[name] = contents; contents == nil {
		delete(c, name)
	}
	return c
}

// and returns the files of both.
func (f files) and(more files) files {
	c := maps.Clone(f)
	maps.Copy(c, more)
	return c
}

// under returns the files moved into a folder.
func (f files) under(folder string) files {
	c := files{}
	for name, contents := range f {
		c[folder+"/"+name] = contents
	}
	return c
}

// The writers below go to memory, and cannot fail.

func (f files) tar() []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(f[name]))})
		_, _ = w.Write(f[name])
	}
	_ = w.Close()
	return out.Bytes()
}

func gzipped(contents []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(contents)
	_ = w.Close()
	return out.Bytes()
}

func idxFile(values []byte, sides ...int) []byte {
	file := []byte{0, 0, 8, byte(len(sides))}
	for _, side := range sides {
		file = binary.BigEndian.AppendUint32(file, uint32(side))
	}
	return append(file, values...)
}

// counting returns n bytes that count up from first.
func counting(first, n int) []byte {
	values := make([]byte, n)
	for i := range values {
		values[i] = byte(first + i)
	}
	return values
}

const (
	trainImages, trainLabels = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
	testImages, testLabels   = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"
)

// smallIDX holds wantTrain and wantTest.
var (
	smallIDX = files{
		trainImages: idxFile(counting(0, 36), 6, 2, 3), trainLabels: idxFile([]byte{0, 1, 2, 2, 1, 0}, 6),
		testImages: idxFile(counting(100, 12), 2, 2, 3), testLabels: idxFile([]byte{2, 0}, 2),
	}
	wantTrain = &Images{Shape: model.Shape{C: 1, H: 2, W: 3}, Pixels: counting(0, 36), Labels: []int32{0, 1, 2, 2, 1, 0}}
	wantTest  = &Images{Shape: model.Shape{C: 1, H: 2, W: 3}, Pixels: counting(100, 12), Labels: []int32{2, 0}}
)

// cifarFile returns a record for each label, after any coarse label. Its planes hold 10, 20 and 30 plus the label,
// except that the second pixel of the second row is 255 in the green plane.
func cifarFile(coarse []byte, labels ...byte) []byte {
	var file []byte
	for _, label := range labels {
		file = append(append(file, coarse...), label)
		for _, value := range []byte{10, 20, 30} {
			file = append(file, bytes.Repeat([]byte{value + label}, 1024)...)
		}
		file[len(file)-2048+33] = 255
	}
	return file
}

var (
	smallCIFAR = files{
		"data_batch_1.bin": cifarFile(nil, 0, 1, 2), "data_batch_2.bin": cifarFile(nil, 2, 1, 0),
		"test_batch.bin": cifarFile(nil, 1, 2), "batches.meta.txt": []byte("cat\ndog\ncafé crème\n\n"),
	}
	smallClasses = []string{"cat", "dog", "café crème"}
)

// inside completes a request whose relative paths start at root, and which has a cache of its own.
func inside(t *testing.T, root string, r Request) Request {
	r.Resolve = func(path string) (string, error) { return filepath.Join(root, path), nil }
	r.Cache = t.TempDir()
	return r
}

func (f files) load(t *testing.T, r Request) *Data {
	t.Helper()
	d, err := Load(t.Context(), inside(t, f.write(t), r))
	check(t, err)
	return d
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Images{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func skipped(t *testing.T, d *Data, want ...string) {
	t.Helper()
	if !slices.EqualFunc(d.Problems, want, strings.HasPrefix) {
		t.Errorf("got the problems %q, want ones that start %q", d.Problems, want)
	}
}

func noted(t *testing.T, d *Data, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(d.Notes, "\n"), want) {
		t.Errorf("got the notes %q, want one with %q", d.Notes, want)
	}
}
