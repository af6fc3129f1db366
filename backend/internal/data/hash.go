package data

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"runtime"
	"sync"
	"weak"

	"pith/kernels"
)

// hashes remembers the hash of each living list of images. It stands beside them so that Images stays plain data,
// which can be compared, copied and sent to another process.
var hashes sync.Map // weak.Pointer[Images] to string

// Hash identifies the shape, the pixels and the labels, in their order. It reads them only on the first call.
// A nil list has the empty hash.
func (s *Images) Hash() string {
	if s == nil {
		return ""
	}
	key := weak.Make(s)
	if known, ok := hashes.Load(key); ok {
		return known.(string)
	}
	h := sha256.New()
	fmt.Fprintln(h, s.Count(), s.Shape.C, s.Shape.H, s.Shape.W)
	h.Write(kernels.Cast[uint8](s.Labels))
	h.Write(s.Pixels)
	sum := hex.EncodeToString(h.Sum(nil))
	hashes.Store(key, sum)
	runtime.AddCleanup(s, func(key weak.Pointer[Images]) { hashes.Delete(key) }, key)
	return sum
}

func checksum(contents []byte) string {
	sum := sha256.Sum256(contents)
	return hex.EncodeToString(sum[:])
}
