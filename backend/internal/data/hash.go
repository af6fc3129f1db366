package data

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"runtime"
	"sync"
	"weak"

	"pith/backend/internal/data/cache"
	"pith/kernels"
)

// hashes remembers the hash of each living list of images. It stands beside them so that Images can be copied.
var hashes sync.Map // weak.Pointer[Images] to string

// Hash identifies the shape, the pixels and the labels, in their order, wherever they are kept. It reads them only on
// the first call. A nil list has the empty hash.
func (s *Images) Hash() string {
	if s == nil {
		return ""
	}
	key := weak.Make(s)
	if known, ok := hashes.Load(key); ok {
		return known.(string)
	}
	sum := remembered(s, "hash", func() (string, error) {
		h := sha256.New()
		fmt.Fprintln(h, s.Count(), s.Shape.C, s.Shape.H, s.Shape.W)
		h.Write(kernels.Cast[uint8](s.Labels))
		err := s.scan(func(pixels []uint8) error { h.Write(pixels); return nil })
		h.Write(kernels.Cast[uint8](s.Aspects))
		if err != nil { // whoever reads the images will report it, and until then they pass for no others
			fmt.Fprintln(h, s.file.Sum(), s.rows)
		}
		return hex.EncodeToString(h.Sum(nil)), err
	})
	hashes.Store(key, sum)
	runtime.AddCleanup(s, func(key weak.Pointer[Images]) { hashes.Delete(key) }, key)
	return sum
}

// remembered returns a measure of a list. That of a mapped one is kept in the cache, to save a pass over the file.
func remembered[T any](s *Images, name string, measure func() (T, error)) (value T) {
	if s.file == nil {
		value, _ = measure() // only a file can fail to be read
		return value
	}
	key := cache.Key(name, s.pixelKey(), kernels.Cast[uint8](s.Labels), kernels.Cast[uint8](s.Aspects))
	if _, ok := s.cache.Recall(context.Background(), key, &value); ok {
		return value
	}
	value, err := measure()
	if err == nil {
		s.cache.Remember(key, nil, value)
	}
	return value
}

// pixelKey identifies the pixels, without reading those of a file.
func (s *Images) pixelKey() string {
	if s.file == nil {
		return cache.Key(s.Shape, s.Pixels)
	}
	return cache.Key(s.Shape, s.file.Sum(), kernels.Cast[uint8](s.rows))
}
