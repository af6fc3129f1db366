package cache

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"pith/backend/internal/system"
)

// Blob is a run of bytes that never changes, in memory or in a file. It is safe for several goroutines.
type Blob struct {
	bytes []byte
	// file is nil for a blob in memory.
	file *os.File
}

// InMemory returns a blob of those bytes.
func InMemory(contents []byte) *Blob { return &Blob{bytes: contents} }

// Len returns the number of bytes.
func (b *Blob) Len() int64 { return int64(len(b.bytes)) }

// Bytes returns all of the blob, which must not be written to. Those of a file are mapped, and stay valid for as long
// as the process lives. The pages that are touched become resident, which ReadAt avoids.
func (b *Blob) Bytes() []byte { return b.bytes }

// Path returns the blob's file, or nothing if it is in memory.
func (b *Blob) Path() string {
	if b.file == nil {
		return ""
	}
	return b.file.Name()
}

// Sum returns the SHA-256 of a blob that is a file, and otherwise nothing.
func (b *Blob) Sum() string {
	_, name := filepath.Split(b.Path())
	return strings.TrimSuffix(name, blobEnd)
}

// ReadAt implements io.ReaderAt.
func (b *Blob) ReadAt(p []byte, offset int64) (int, error) {
	if b.file == nil {
		return bytes.NewReader(b.bytes).ReadAt(p, offset)
	}
	defer runtime.KeepAlive(b)
	n, err := io.NewSectionReader(b.file, 0, b.Len()).ReadAt(p, offset)
	if err != nil && offset+int64(n) < b.Len() {
		err = fmt.Errorf("%s was damaged while in use (%s); run load_data again", b.Path(), err.Error())
	}
	return n, err
}

// Attach opens the file of a blob that another process holds open, and so has verified. If that process is on another
// machine, a sound copy in the user's own cache serves instead.
func Attach(path string) (*Blob, error) { return find(path, false) }

// FindCopy is Attach for a file that nobody on this machine has verified.
func FindCopy(path string) (*Blob, error) { return find(path, true) }

func find(path string, check bool) (*Blob, error) {
	blob, err := open(context.Background(), path, check)
	if folder, noCache := (Cache{}).folder(); err != nil && noCache == nil {
		if own, absent := open(context.Background(), filepath.Join(folder, filepath.Base(path)), true); absent == nil {
			return own, nil
		}
	}
	return blob, err
}

// mappings holds the files that this process has mapped, by path. None is ever unmapped, since a slice of it may
// outlive its Blob.
var mappings sync.Map // string to mapping

type mapping struct {
	bytes []byte
	// seen is the file as it was when it was last known to be sound.
	seen fs.FileInfo
}

// open locks and maps a blob's file. If check is set, it first verifies a file that it has not seen as it is now.
func open(ctx context.Context, path string, check bool) (_ *Blob, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	system.Hold(file)
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	known, _ := mappings.Load(path)
	m, _ := known.(mapping)
	same := m.seen != nil && os.SameFile(m.seen, info) && m.seen.Size() == info.Size()
	if check && (!same || !m.seen.ModTime().Equal(info.ModTime())) {
		if err := verify(ctx, file, info.Size()); err != nil {
			return nil, err
		}
	}
	if !same {
		if m.bytes, err = system.Map(file, int(info.Size()-crc32.Size)); err != nil {
			return nil, fmt.Errorf("%s cannot be mapped: %w", path, err)
		}
	}
	if check {
		touch(path)
	}
	if m.seen, err = os.Stat(path); err != nil { // it was evicted before the lock was taken
		return nil, err
	}
	if !os.SameFile(m.seen, info) { // another process has put its own copy there
		m.seen = info
	}
	mappings.Store(path, m)
	b := &Blob{m.bytes, file}
	runtime.AddCleanup(b, system.Release, file)
	return b, nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// verify checks the CRC that a file ends with.
func verify(ctx context.Context, file io.ReaderAt, size int64) error {
	const step = 1 << 20
	size -= crc32.Size
	var want [crc32.Size]byte
	if _, err := file.ReadAt(want[:], size); err != nil {
		return err
	}
	sum, buffer := uint32(0), make([]byte, min(size, step))
	for at := int64(0); at < size; at += step {
		piece := buffer[:min(size-at, step)]
		if _, err := file.ReadAt(piece, at); err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		sum = crc32.Update(sum, castagnoli, piece)
	}
	if sum != binary.LittleEndian.Uint32(want[:]) {
		return errors.New("the file is damaged")
	}
	return nil
}
