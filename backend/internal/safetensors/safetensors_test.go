package safetensors

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pith/backend/internal/model"
	"pith/backend/internal/testenv"
)

// examples is what testdata/peer.py expects.
func examples() map[string]*model.Tensor {
	return map[string]*model.Tensor{
		"a":         {Shape: []int{3}, I8: []int8{-127, 0, 127}},
		"b.weight":  {Shape: []int{2, 3}, F32: []float32{1.5, -2, 3, 4, 5, 1e-40}},
		"größe <&>": {Shape: []int{2}, I32: []int32{-1 << 31, 1<<31 - 1}},
		"scalar":    {F32: []float32{7}},
		"empty":     {Shape: []int{0, 3}},
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateNaNs()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPythonReadsOursAndWeReadItsFiles(t *testing.T) {
	python, folder := testenv.Python(t, "torch", "safetensors"), t.TempDir()
	ours, err := Encode(examples(), map[string]string{"note": "a \"line\"\né"})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(folder, "ours.safetensors"), ours, 0o644))
	testenv.Run(t, python, "testdata/peer.py", folder)

	theirs, err := os.ReadFile(filepath.Join(folder, "theirs.safetensors"))
	check(t, err)
	got, metadata, err := Decode(theirs)
	check(t, err)
	equal(t, metadata, map[string]string{"format": "pt"})
	want := examples()
	want["norm.num_batches_tracked"] = &model.Tensor{I32: []int32{1}}
	want["i16"] = &model.Tensor{Shape: []int{1}, I32: []int32{-300}}
	want["u8"] = &model.Tensor{Shape: []int{1}, I32: []int32{255}}
	want["bool"] = &model.Tensor{Shape: []int{2}, I32: []int32{1, 0}}
	// The first two hold all 65,536 values of their type, beside PyTorch's conversion of them.
	for _, name := range []string{"f16", "bf16", "f64"} {
		want[name], want[name+".float"] = got[name+".float"], got[name+".float"]
	}
	equal(t, got, want)
}

// raw returns a file with that header and that many bytes after it.
func raw(header string, body int) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), make([]byte, body)...)
}

func TestLayoutIsFixedAndAligned(t *testing.T) {
	got, err := Encode(map[string]*model.Tensor{"a": {Shape: []int{1}, I8: []int8{-1}}, "z": {F32: []float32{1}}}, nil)
	check(t, err)
	const header = `{"a":{"dtype":"I8","shape":[1],"data_offsets":[4,5]},"z":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}       `
	equal(t, string(got), string(raw(header, 0))+"\x00\x00\x80\x3f\xff")
}

func TestEncodeRefusesWhatCannotBeRead(t *testing.T) {
	for name, tensor := range map[string]*model.Tensor{
		"nil": nil, "short": {Shape: []int{2}, F32: []float32{1}}, metadataKey: model.Floats(1), "\xff": model.Floats(1),
	} {
		if _, err := Encode(map[string]*model.Tensor{name: tensor}, nil); err == nil {
			t.Errorf("%q was written", name)
		}
	}
}

func damagedFiles() map[string][]byte {
	one := func(dtype, shape, offsets string, body int) []byte {
		return raw(`{"w":{"dtype":"`+dtype+`","shape":`+shape+`,"data_offsets":`+offsets+`}}`, body)
	}
	wide := one("I64", "[1]", "[0,8]", 8)
	wide[len(wide)-4] = 1
	const first = `{"a":{"dtype":"I8","shape":[2],"data_offsets":[0,2]},"b":{"dtype":"I8","shape":[2],"data_offsets":`
	return map[string][]byte{
		"the file is empty":                         {},
		"it has only 3 bytes":                       {1, 2, 3},
		"does not start with a header":              []byte("<!DOCTYPE html>"),
		"zip archive":                               []byte("PK\x03\x04\x00\x00\x08\x08\x00"),
		"Python pickle":                             []byte("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9"),
		"Git LFS pointer":                           []byte("version https://git-lfs.github.com/spec/v1"),
		"holds 2 of its header's 7 bytes":           raw(`{"a":1}`, 0)[:10],
		"header is damaged":                         raw(`{"a":`, 0),
		"not a map of strings":                      raw(`{"__metadata__":{"a":1}}`, 0),
		"w has a damaged description":               one("F32", "[1.5]", "[0,4]", 4),
		"w has the type F8_E4M3":                    one("F8_E4M3", "[1]", "[0,1]", 1),
		"w has no shape":                            one("F32", "null", "[0,4]", 4),
		"offsets [4 0]":                             one("F32", "[1]", "[4,0]", 4),
		"offsets [-4 0]":                            one("F32", "[1]", "[-4,0]", 4),
		"offsets [0]":                               one("F32", "[1]", "[0]", 4),
		"ends at byte 8 of 7: the file is trunc":    one("F32", "[2]", "[0,8]", 7),
		"do not make F32 of the shape [3]":          one("F32", "[3]", "[0,8]", 8),
		"shape [-1 -2]":                             one("F32", "[-1,-2]", "[0,8]", 8),
		"shape [4294967296 4294967296]":             one("F32", "[4294967296,4294967296]", "[0,0]", 0),
		"4294967296, which does not fit":            wide,
		"goes on for 1 bytes":                       one("F32", "[1]", "[0,4]", 5),
		"b starts at byte 1, but the one before it": raw(first+`[1,3]}}`, 3),
		"b starts at byte 3, but the one before it": raw(first+`[3,5]}}`, 5),
	}
}

func TestDamagedFiles(t *testing.T) {
	for want, file := range damagedFiles() {
		if _, _, err := Decode(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, file := range damagedFiles() {
		f.Add(file)
	}
	for name := range fixtures() {
		f.Add(readFixture(f, name))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if m, err := DecodeModel(file); err == nil {
			_, err := EncodeModel(m)
			check(t, err)
		}
		tensors, metadata, err := Decode(file)
		if err != nil {
			return
		}
		once, err := Encode(tensors, metadata)
		check(t, err)
		tensors, metadata, err = Decode(once)
		check(t, err)
		if twice, err := Encode(tensors, metadata); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("reading and writing again changed the file, with the error %v", err)
		}
	})
}
