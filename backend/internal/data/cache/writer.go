package cache

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/crc32"
	"os"
	"path/filepath"

	"pith/backend/internal/system"
)

// Writer makes a blob. It gathers bytes in memory, and moves to a file once they are too many.
type Writer struct {
	cache Cache
	// pending has yet to be written to the draft, which is nil at first.
	pending []byte
	draft   *os.File
	size    int64
	sha     hash.Hash
	crc     uint32
	err     error
}

// NewWriter starts a blob. The caller defers Discard.
func (c Cache) NewWriter() *Writer { return &Writer{cache: c, sha: sha256.New()} }

// Len returns the number of bytes so far.
func (w *Writer) Len() int64 { return w.size }

// Write implements io.Writer.
func (w *Writer) Write(p []byte) (int, error) {
	const step = 1 << 20
	if w.err != nil {
		return 0, w.err
	}
	w.pending, w.size = append(w.pending, p...), w.size+int64(len(p))
	if w.cache.Large(w.size) && (w.draft == nil || len(w.pending) >= step) {
		if w.flush() != nil {
			return 0, w.err
		}
		if w.pending = w.pending[:0]; cap(w.pending) > 4*step {
			w.pending = nil
		}
	}
	return len(p), nil
}

// fail notes the first error.
func (w *Writer) fail(err error) error {
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("the decoded images cannot be written to the cache: %w; make room there, or move it with XDG_CACHE_HOME", err)
	}
	return w.err
}

// flush writes what is pending to the draft, which it starts if need be.
func (w *Writer) flush() error {
	if w.draft == nil {
		folder, err := w.cache.folder()
		if err == nil {
			err = os.MkdirAll(folder, 0o700)
		}
		if err == nil {
			w.draft, err = os.CreateTemp(folder, "*"+draftEnd)
		}
		if err != nil {
			return w.fail(err)
		}
		system.Hold(w.draft)
	}
	w.sha.Write(w.pending)
	w.crc = crc32.Update(w.crc, castagnoli, w.pending)
	_, err := w.draft.Write(w.pending)
	return w.fail(err)
}

// publish ends a flushed draft with its checksum, and gives it a name.
func (w *Writer) publish(name string) error {
	if _, err := w.draft.Write(binary.LittleEndian.AppendUint32(nil, w.crc)); err != nil {
		return w.fail(err)
	}
	// There is no need to sync: a file that a crash leaves incomplete fails its checksum.
	return w.fail(system.Publish(w.draft, filepath.Join(filepath.Dir(w.draft.Name()), name)))
}

// Finish returns the blob. With keep, even a small one becomes a file, if the cache can be written.
func (w *Writer) Finish(keep bool) (*Blob, error) {
	small := !w.cache.Large(w.size)
	if small && (!keep || w.size == 0) {
		return InMemory(w.pending), nil
	}
	blob, err := w.file()
	if err != nil && small {
		return InMemory(w.pending), nil
	}
	return blob, err
}

func (w *Writer) file() (*Blob, error) {
	if w.flush() != nil {
		return nil, w.err
	}
	folder, name := filepath.Dir(w.draft.Name()), hex.EncodeToString(w.sha.Sum(nil))+blobEnd
	path := filepath.Join(folder, name)
	if blob, err := open(context.Background(), path, true); err == nil { // others may hold locks on this copy
		return blob, nil
	}
	if w.publish(name) != nil {
		if blob, err := open(context.Background(), path, true); err == nil { // Windows keeps a copy that came first
			return blob, nil
		}
		return nil, w.err
	}
	blob, err := open(context.Background(), path, false)
	w.cache.evict(folder)
	return blob, w.fail(err)
}

// Discard removes whatever is unfinished.
func (w *Writer) Discard() {
	if w.draft != nil {
		w.draft.Close()
		_ = os.Remove(w.draft.Name()) // it is gone already if it was published
	}
}

// Expect returns an error if the disk has no room for a blob of that size, so that long work can fail at once.
// It comes before any Write.
func (w *Writer) Expect(size int64) error {
	if !w.cache.Large(size) || w.flush() != nil {
		return w.err
	}
	folder := filepath.Dir(w.draft.Name())
	if free, known := system.FreeBytes(folder); known && float64(size) > free {
		return w.fail(fmt.Errorf("they take %.1f GB, and %s has %.1f GB free", float64(size)/1e9, folder, free/1e9))
	}
	return nil
}
