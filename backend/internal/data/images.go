package data

import (
	"bytes"
	"encoding/gob"
	"fmt"

	"pith/backend/internal/data/cache"
	"pith/backend/internal/data/picture"
	"pith/backend/internal/model"
)

// Images is a list of labelled pictures of one shape. It is never changed once it is made.
type Images struct {
	Shape model.Shape
	// Pixels is (count,H,W,C). Every list that Fit, For or ForCropping returns has them, in memory or in a mapped file
	// that cannot be written to. A split or a sample of a mapped list has none. Read serves for any list.
	Pixels []uint8
	Labels []int32
	// Aspects holds each original's width over its height, where ForCropping has stretched them to one shape.
	Aspects []float32

	// names holds the name of each image's own file, if the images had files of their own.
	names []string
	// file holds the pixels of a mapped list. rows, if set, says where each image is in it.
	file *cache.Blob
	rows []int32
	// A fitted list keeps the photographs or the list that its pixels were made from, and the frame that made them,
	// so that no image is ever resampled twice.
	photos   []photo
	original *Images
	frame    picture.Frame
	cache    cache.Cache
	// watch is that of the call that fitted the list. It serves later calls that bring none.
	watch Watch
}

// Count returns the number of images. A nil list has none.
func (s *Images) Count() int {
	if s == nil {
		return 0
	}
	return len(s.Labels)
}

// Mapped reports whether the pixels are in a file, and not in memory.
func (s *Images) Mapped() bool { return s != nil && s.file != nil }

// File returns the file of a mapped list, and otherwise nil. Another machine needs a copy before it can decode the list.
func (s *Images) File() *cache.Blob {
	if s == nil {
		return nil
	}
	return s.file
}

// Name returns the name of the file that an image came from, or nothing if it had none of its own.
func (s *Images) Name(image int) string {
	if s.names == nil {
		return ""
	}
	return s.names[image]
}

// Pick returns the images at some indices, which must rise.
func (s *Images) Pick(indices []int) *Images {
	marks := make([]bool, s.Count())
	for _, i := range indices {
		marks[i] = true
	}
	return s.filter(marks, true)
}

// hold gives the list all of a blob as its pixels.
func (s *Images) hold(blob *cache.Blob) *Images {
	if s.Pixels, s.file, s.rows = blob.Bytes(), nil, nil; blob.Path() != "" {
		s.file = blob
	}
	return s
}

// Read copies the images at those indices, one after another. Resident memory does not grow with the list, and
// several goroutines may read at once.
func (s *Images) Read(into []byte, indices []int32) error {
	size := s.Shape.Len()
	if len(into) < len(indices)*size {
		return fmt.Errorf("%d images of the shape %v do not fit in %d bytes", len(indices), s.Shape, len(into))
	}
	for _, i := range indices {
		if i < 0 || int(i) >= s.Count() {
			return fmt.Errorf("there is no image %d in a list of %d", i, s.Count())
		}
	}
	for len(indices) > 0 {
		first, run := s.row(indices[0]), 1
		for run < len(indices) && s.row(indices[run]) == first+run {
			run++
		}
		if s.file == nil {
			copy(into[:run*size], s.Pixels[first*size:])
		} else if _, err := s.file.ReadAt(into[:run*size], int64(first*size)); err != nil {
			return err
		}
		into, indices = into[run*size:], indices[run:]
	}
	return nil
}

func (s *Images) row(i int32) int {
	if s.rows != nil {
		return int(s.rows[i])
	}
	return int(i)
}

// scan passes all the pixels to visit, in order, some whole images at a time.
func (s *Images) scan(visit func(pixels []uint8) error) error {
	size := s.Shape.Len()
	step := min(1+1<<20/size, s.Count())
	pixels, indices := make([]uint8, step*size), make([]int32, 0, step)
	for i := range s.Count() {
		if indices = append(indices, int32(i)); len(indices) < step && i < s.Count()-1 {
			continue
		}
		if err := s.Read(pixels, indices); err != nil {
			return err
		}
		if err := visit(pixels[:len(indices)*size]); err != nil {
			return err
		}
		indices = indices[:0]
	}
	return nil
}

// filter returns the images whose mark is the wanted one. Of a mapped list it copies no pixels.
func (s *Images) filter(marks []bool, wanted bool) *Images {
	if s == nil {
		return nil
	}
	out := *s
	out.Labels, out.Aspects, out.photos = marked(s.Labels, 1, marks, wanted), marked(s.Aspects, 1, marks, wanted), marked(s.photos, 1, marks, wanted)
	out.names, out.original = marked(s.names, 1, marks, wanted), s.original.filter(marks, wanted)
	if s.file == nil {
		out.Pixels = marked(s.Pixels, s.Shape.Len(), marks, wanted)
		return &out
	}
	out.Pixels, out.rows = nil, make([]int32, 0, out.Count())
	for i, mark := range marks {
		if mark == wanted {
			out.rows = append(out.rows, int32(s.row(int32(i))))
		}
	}
	return &out
}

// marked returns the runs of a size whose mark is the wanted one.
func marked[T any](items []T, size int, marks []bool, wanted bool) (kept []T) {
	for i := 0; items != nil && i < len(marks); i++ {
		if marks[i] == wanted {
			kept = append(kept, items[i*size:(i+1)*size]...)
		}
	}
	return kept
}

// sent is a list on its way to another process. A mapped one has the path of its file in place of pixels.
type sent struct {
	Shape        model.Shape
	Pixels       []uint8
	Labels, Rows []int32
	Aspects      []float32
	Path         string
}

// GobEncode implements gob.GobEncoder. The list must stay reachable until it has been decoded, so that its file is
// not evicted. What it was fitted from stays behind.
func (s *Images) GobEncode() ([]byte, error) {
	message := sent{Shape: s.Shape, Pixels: s.Pixels, Labels: s.Labels, Rows: s.rows, Aspects: s.Aspects}
	if s.file != nil {
		message.Pixels, message.Path = nil, s.file.Path()
	}
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(message)
	return out.Bytes(), err
}

// GobDecode implements gob.GobDecoder.
func (s *Images) GobDecode(encoded []byte) error {
	var message sent
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&message); err != nil {
		return err
	}
	*s = Images{Shape: message.Shape, Pixels: message.Pixels, Labels: message.Labels, Aspects: message.Aspects}
	if message.Path == "" {
		return nil
	}
	file, err := cache.Attach(message.Path)
	if err != nil {
		return fmt.Errorf("the decoded images have gone from the cache (%w); run load_data again", err)
	}
	if s.hold(file); message.Rows != nil {
		s.Pixels, s.rows = nil, message.Rows
	}
	return nil
}
