package mpi

import (
	"encoding/binary"
	"io"

	"pith/kernels"
)

// Stream carries bytes from one rank of a group, which writes, to all the others, which read. Between two writes that have
// been read to their ends, the group may make other exchanges.
type Stream struct {
	Group  kernels.Group
	Writer int
	// unread is the rest of the last write.
	unread []byte
}

// Write implements io.Writer.
func (s *Stream) Write(p []byte) (int, error) {
	if len(p) > 0 {
		s.Group.Broadcast(binary.LittleEndian.AppendUint64(nil, uint64(len(p))), s.Writer)
	}
	if err := s.Group.Broadcast(p, s.Writer).Wait(); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Close gives the readers an io.EOF. The stream may be written to again.
func (s *Stream) Close() error { return s.Group.Broadcast(make([]byte, 8), s.Writer).Wait() }

// Read implements io.Reader.
func (s *Stream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		length := make([]byte, 8)
		if err := s.Group.Broadcast(length, s.Writer).Wait(); err != nil {
			return 0, err
		}
		written := make([]byte, binary.LittleEndian.Uint64(length))
		if len(written) == 0 {
			return 0, io.EOF
		} else if err := s.Group.Broadcast(written, s.Writer).Wait(); err != nil {
			return 0, err
		}
		s.unread = written
	}
	n := copy(p, s.unread)
	if s.unread = s.unread[n:]; len(s.unread) == 0 {
		s.unread = nil
	}
	return n, nil
}
