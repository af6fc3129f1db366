package data

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pith/internal/limit"
	"pith/internal/limit/limittest"
)

func TestSmallFilesThatAskForMuch(t *testing.T) {
	entry := func(name string, size int64) []byte {
		var b bytes.Buffer
		if err := tar.NewWriter(&b).WriteHeader(&tar.Header{Name: name, Size: size}); err != nil {
			t.Fatal(err)
		}
		return b.Bytes()
	}
	mat, _ := binary.Append([]byte(strings.Repeat(" ", 124)+"\x00\x01IM"), binary.LittleEndian, []uint32{14, 1 << 31, 2, 1 << 30})
	// Members of a gzip file follow each other, so this is one string of 4 GiB.
	endless := slices.Concat(gzipped([]byte(`{"`)), bytes.Repeat(gzipped(bytes.Repeat([]byte("a"), 1<<20)), 4096))

	for _, c := range []struct {
		name     string
		contents []byte
		words    string
		memory   int64
	}{
		{"set.tar", entry("a.png", limit.UnpackedBytes+1), "500 GB", 1 << 20},
		{"set.tar", entry(strings.Repeat("a/", 100)+"a.png", 0), "4 KiB or 64 folders", 1 << 20},
		{trainLabels, idxFile(nil, 1<<31), "50,000,000 images", 1 << 20},
		{trainImages, idxFile(nil, 10_000, 10_000, 10_000), "500 GB", 1 << 20},
		{"train.mat", mat, "50,000,000 images", 1 << 20},
		{"train.json", []byte(strings.Repeat(`{"a":`, 100_000)), "64 levels", 1 << 20},
		{"train.json", endless, "64 MiB", 5 * limit.TextBytes},
	} {
		request := inside(t, smallIDX.with(c.name, c.contents).write(t), Request{Val: c.name})
		limittest.Refused(t, "limit of "+c.words, c.memory, func() error { _, err := Load(t.Context(), request); return err })
	}
}

func TestAnEndlessLineIsRefused(t *testing.T) {
	for name, table := range map[string]string{"commas": pixelTable, "blanks": strings.ReplaceAll(pixelTable, ",", " ")} {
		endless := slices.Concat(gzipped([]byte(strings.Repeat(table, 30))), bytes.Repeat(gzipped(bytes.Repeat([]byte("a"), 1<<20)), 4096))
		request := inside(t, files{name + ".csv.gz": endless}.write(t), Request{Val: name + ".csv.gz"})
		limittest.Refused(t, "limit of 64 MiB", 8*limit.TextBytes, func() error { _, err := Load(t.Context(), request); return err })
	}
}

func TestAMirrorReplacesThePublisher(t *testing.T) {
	s := pretend(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/sets/small/") {
			t.Errorf("asked for %s", r.URL)
		}
		serve(w, r)
	})
	t.Setenv("PITH_DATA_MIRROR", s.address+"sets")
	s.address = ""
	same(t, "train", files{}.load(t, Request{Source: "small"}).Train, wantTrain)
}
