// Package download fetches published files, checks them, and continues where an earlier attempt broke off.
//
// The bytes gather in a hidden file beside the destination, under a lock that makes a second process wait. Only a
// file with the published checksum gets its name. An Origin decides which hosts a download may reach.
package download

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// File is a file as it is published.
type File struct {
	Name string
	// Size is zero if it is not known.
	Size int64
	// Sum is a SHA-256 or an MD5 checksum, in hexadecimal.
	Sum string
}

// maxSize bounds a file whose size is not known.
const maxSize = 4 << 30

// Check returns an error unless the file at path has the published checksum.
func (f File) Check(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	kind, h := "SHA-256", sha256.New()
	if len(f.Sum) == 2*md5.Size {
		kind, h = "MD5", md5.New()
	}
	if _, err := io.Copy(h, file); err != nil {
		return err
	}
	if sum := hex.EncodeToString(h.Sum(nil)); sum != f.Sum {
		return fmt.Errorf("its %s checksum is %s, not the published %s", kind, sum, f.Sum)
	}
	return nil
}

// Fetch downloads the file from below an origin into a folder. progress hears of the bytes so far.
func (f File) Fetch(ctx context.Context, from Origin, folder string, progress func(done, total int64)) error {
	const attempts = 4
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	path, partial := filepath.Join(folder, f.Name), filepath.Join(folder, "."+f.Name+".part")
	lock := flock.New(filepath.Join(folder, ".lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	if f.Check(path) == nil { // another process has fetched it
		return nil
	}
	var err error
	for range attempts {
		before := sizeOf(partial)
		if err = f.extend(ctx, from, partial, before, progress); err != nil {
			if ctx.Err() != nil || sizeOf(partial) <= before {
				break
			}
			continue
		}
		if err = f.Check(partial); err == nil {
			return os.Rename(partial, path)
		}
		// The fault may lie in the bytes that an earlier attempt left, so a fresh start is worth a try.
		if os.Remove(partial) != nil || before == 0 {
			break
		}
	}
	return err
}

func sizeOf(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

// extend asks for what follows the bytes that the partial file has, and adds that to it.
func (f File) extend(ctx context.Context, from Origin, partial string, have int64, progress func(done, total int64)) error {
	response, err := Ask(ctx, &http.Client{CheckRedirect: from.CheckRedirect}, http.MethodGet, from.At(f.Name), have)
	if err != nil {
		return err
	}
	total := cmp.Or(f.Size, have+max(response.ContentLength, 0))
	return Extend(partial, have, cmp.Or(f.Size, maxSize), response, func(have int64) { progress(min(have, total), total) })
}
