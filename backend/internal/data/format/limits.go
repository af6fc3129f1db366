package format

import (
	"io"

	"pith/internal/limit"
)

var (
	errImages   = limit.Passed("it", limit.Count(limit.Images, "images"), "split the set")
	errSkipped  = limit.Passed("it", limit.Count(limit.Entries, "skipped images"), "check that it is the right file")
	errEntries  = limit.Passed("it", limit.Count(limit.Entries, "entries"), "unpack it yourself")
	errUnpacked = limit.Passed("what it unpacks to", limit.Bytes(limit.UnpackedBytes), "split the set")
	errRow      = limit.Passed("a row", limit.Bytes(limit.TextBytes), "keep large pictures in files of their own")
	errDepth    = limit.Passed("its nesting", limit.Count(limit.DataDepth, "levels"), "check that it is the right file")
)

// full returns an error once a collector holds as much as it may. A few packed bytes can stand for any number of rows.
func (c *collector) full() error {
	switch {
	case len(c.Picks) >= limit.Images:
		return errImages
	case len(c.Problems) >= limit.Entries:
		return errSkipped
	case c.writer != nil && c.writer.Len() > limit.UnpackedBytes:
		return errUnpacked
	}
	return nil
}

// rowMeter is for decoders that hold a whole row in memory. It fails if too much is read between two calls of next.
type rowMeter struct {
	io.Reader
	read int
}

func (m *rowMeter) next() { m.read = 0 }

func (m *rowMeter) Read(p []byte) (int, error) {
	if m.read > limit.TextBytes {
		return 0, errRow
	}
	n, err := m.Reader.Read(p)
	m.read += n
	return n, err
}
