// Package cache keeps compiled kernels and chosen engines between runs.
//
// An entry is a file named by the hash of its key. It starts with a checksum of the key and the value, so a damaged
// or misplaced one reads as absent and is made again. A cache that cannot be written only costs time.
package cache

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Cache is a folder of entries. The empty one keeps nothing.
type Cache string

// Default returns the cache in the user's cache folder. An emulator of CUDA, which announces itself by setting
// CUDA_EMULATOR, gets a folder of its own: its kernels are host code.
func Default() Cache {
	root, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	if os.Getenv("CUDA_EMULATOR") != "" {
		return Cache(filepath.Join(root, "pith", "cuda-emulated", "v1"))
	}
	return Cache(filepath.Join(root, "pith", "cuda", "v1"))
}

// Get returns the value stored under a key, if it is there and whole.
func (c Cache) Get(key string) (value []byte, ok bool) {
	if c == "" {
		return nil, false
	}
	entry, err := os.ReadFile(c.path(key))
	if err != nil || len(entry) < sha256.Size {
		return nil, false
	}
	value = entry[sha256.Size:]
	if !bytes.Equal(entry[:sha256.Size], checksum(key, value)) {
		return nil, false
	}
	return value, true
}

// Put stores a value under a key, atomically.
func (c Cache) Put(key string, value []byte) {
	if c != "" && os.MkdirAll(string(c), 0o700) == nil {
		_ = renameio.WriteFile(c.path(key), append(checksum(key, value), value...), 0o600)
	}
}

func (c Cache) path(key string) string {
	return filepath.Join(string(c), fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
}

func checksum(key string, value []byte) []byte {
	sum := sha256.Sum256(append([]byte(key), value...))
	return sum[:]
}
