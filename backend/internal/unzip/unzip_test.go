package unzip

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const content = "twenty bytes of text"

// pack returns an archive whose entries all hold the content, uncompressed.
func pack(t testing.TB, headers ...zip.FileHeader) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, h := range headers {
		text := content
		if strings.HasSuffix(h.Name, "/") {
			text = ""
		}
		h.CRC32, h.CompressedSize64 = crc32.ChecksumIEEE([]byte(text)), uint64(len(text))
		if h.UncompressedSize64 == 0 {
			h.UncompressedSize64 = h.CompressedSize64
		}
		entry, err := w.CreateRaw(&h)
		if err == nil && text != "" {
			_, err = entry.Write([]byte(text))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func named(names ...string) (headers []zip.FileHeader) {
	for _, name := range names {
		headers = append(headers, zip.FileHeader{Name: name})
	}
	return headers
}

// unpack returns every file that appears in or beside the folder that an archive is unpacked to.
func unpack(ctx context.Context, t testing.TB, file []byte, language string) (names []string, err error) {
	outer, limits := t.TempDir(), Limits{Entries: 6, Bytes: 100}
	if err := os.Mkdir(filepath.Join(outer, "in"), 0o777); err != nil {
		t.Fatal(err)
	}
	z, err := Open(bytes.NewReader(file), int64(len(file)), limits)
	var a *Archive
	if err == nil {
		a, err = Read(z, limits, language, func(name string) bool { return name != "unwanted" })
	}
	if err == nil {
		err = a.Extract(ctx, filepath.Join(outer, "in"))
	}
	_ = fs.WalkDir(os.DirFS(outer), ".", func(name string, entry fs.DirEntry, _ error) error {
		inner, inside := strings.CutPrefix(name, "in/")
		if !entry.IsDir() {
			if names = append(names, inner); !inside || !entry.Type().IsRegular() {
				t.Errorf("%s is outside the folder, or is not a plain file", name)
			}
		}
		return nil
	})
	return names, err
}

func TestNames(t *testing.T) {
	link := zip.FileHeader{Name: "link"}
	link.SetMode(fs.ModeSymlink | 0o777)
	const legacy, unicode = "\xaa\xae\xe2.png", "кот.png"
	extra := binary.LittleEndian.AppendUint32([]byte{0x75, 0x70, byte(5 + len(unicode)), 0, 1}, crc32.ChecksumIEEE([]byte(legacy)))
	for _, c := range []struct {
		about, language string
		entries         []zip.FileHeader
		want            []string
	}{
		{"folders", "", named("/", "a/", "./a//b.png", "unwanted", "a..b"), []string{"a/b.png", "a..b"}},
		{"PowerShell", "", named(`a\`, `a\b.png`), []string{"a/b.png"}},
		{"a link, and a file below it", "", append([]zip.FileHeader{link}, named("link/b.png")...), []string{"link/b.png"}},
		{"macOS", "zh-CN", named("Vögel/猫.png"), []string{"Vögel/猫.png"}},
		{"American Windows", "en-US", named("V\x94gel/\x82.png"), []string{"Vögel/é.png"}},
		{"Danish Windows", "da", named("\x9bl.png"), []string{"øl.png"}},
		{"Chinese Windows, where one name is UTF-8 by chance", "zh-CN", named("\xc3\xa8/1.png", "\xb9\xb7/1.png"), []string{"狗/1.png", "猫/1.png"}},
		{"Japanese Windows, where a letter ends in a backslash", "ja", named("\x95\x5c.png"), []string{"表.png"}},
		{"a second name in UTF-8", "en", []zip.FileHeader{{Name: legacy, Extra: append(extra, unicode...)}}, []string{unicode}},
	} {
		if got, err := unpack(t.Context(), t, pack(t, c.entries...), c.language); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q and %v, want %q", c.about, got, err, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	sound := pack(t, named("a.png")...)
	for _, c := range []struct {
		want string
		file []byte
	}{
		{"leads out", pack(t, named("a.png", "../b.png")...)},
		{"leads out", pack(t, named("a/../../b.png")...)},
		{"leads out", pack(t, named(`a\..\..\b.png`)...)},
		{"leads out", pack(t, named("/b.png")...)},
		{"leads out", pack(t, named(`C:b.png`)...)},
		{"leads out", pack(t, named(`\\host\share\b.png`)...)},
		{"no name that a file can have", pack(t, named("a\x00b")...)},
		{"two of its entries have the name a/b.png", pack(t, named("a/b.png", `a\b.png`)...)},
		{"too many entries: Pith unpacks up to 6", pack(t, named("1/", "2/", "3/", "4/", "5/", "6/", "7/")...)},
		{"too many entries", pack(t, slices.Repeat(named(strings.Repeat("a", 60_000)), 20)...)},
		{"more than the limit", pack(t, named("1", "2", "3", "4", "5", "6")...)},
		{"more than the limit", pack(t, zip.FileHeader{Name: "1"}, zip.FileHeader{Name: "2", UncompressedSize64: 1<<64 - 1})},
		{"small.png is damaged", pack(t, zip.FileHeader{Name: "small.png", UncompressedSize64: 2})},
		{"a.png is damaged", bytes.Replace(sound, []byte("twenty"), []byte("thirty"), 1)},
		{"a.png is encrypted", pack(t, zip.FileHeader{Name: "a.png", Flags: 1})},
		{"other than Deflate (number 9)", pack(t, zip.FileHeader{Name: "a.png", Method: 9})},
		{"its end is missing", sound[:len(sound)-30]},
	} {
		if _, err := unpack(t.Context(), t, c.file, ""); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := unpack(ctx, t, sound, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("once cancelled: %v", err)
	}
}

func FuzzEntriesStayInside(f *testing.F) {
	f.Add("a/b.png", `..\c`, "ja")
	f.Fuzz(func(t *testing.T, first, second, language string) {
		if len(first)+len(second) < 1000 {
			_, _ = unpack(t.Context(), t, pack(t, named(first, second)...), language) // It checks where the files are.
		}
	})
}
