package runner

import "testing"

// SetChunkBytes changes the size of a feed's chunks for one test.
func SetChunkBytes(t testing.TB, bytes int) {
	before := chunkBytes
	chunkBytes = bytes
	t.Cleanup(func() { chunkBytes = before })
}
