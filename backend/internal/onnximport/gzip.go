package onnximport

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math"
)

// maxFileSize is the most that a protobuf message can hold.
const maxFileSize = math.MaxInt32

// gzipMagic starts every gzip file, and no protobuf message.
const gzipMagic = "\x1f\x8b"

// unpack returns what a gzip file holds, and any other file as it is. It first unpacks the file without keeping
// anything, so a damaged file, or one that holds more than the limit, takes no memory.
func unpack(file []byte, limit int64) ([]byte, error) {
	if !bytes.HasPrefix(file, []byte(gzipMagic)) {
		return file, nil
	}
	copyTo := func(w io.Writer) (int64, error) {
		reader, err := gzip.NewReader(bytes.NewReader(file))
		if err != nil {
			return 0, err
		}
		return io.Copy(w, io.LimitReader(reader, limit+1))
	}
	size, err := copyTo(io.Discard)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the gzip file is truncated or damaged: %w", err)
	case size > limit:
		return nil, fmt.Errorf("the gzip file unpacks to more than %d bytes, which no ONNX file has", limit)
	}
	content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = copyTo(content)
	return content.Bytes(), err
}
