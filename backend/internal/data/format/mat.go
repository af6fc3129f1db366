package format

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"pith/backend/internal/model"
	"pith/internal/limit"
)

// A MATLAB file of version 5 is a header of 128 bytes and then elements, each a type, a length and the data. A variable
// is a matrix element, perhaps inside a compressed one, which holds four more: flags, sides, name and values.
const matInt8, matUint8, matMatrix, matCompressed = 1, 2, 14, 15

var (
	isMAT = endsIn(".mat")
	le    = binary.LittleEndian
)

// matNumbers gives the size and the value of each type of number.
var matNumbers = map[uint32]struct {
	size  int
	value func([]byte) float64
}{
	matInt8:  {1, func(b []byte) float64 { return float64(int8(b[0])) }},
	matUint8: {1, func(b []byte) float64 { return float64(b[0]) }},
	3:        {2, func(b []byte) float64 { return float64(int16(le.Uint16(b))) }},
	4:        {2, func(b []byte) float64 { return float64(le.Uint16(b)) }},
	5:        {4, func(b []byte) float64 { return float64(int32(le.Uint32(b))) }},
	6:        {4, func(b []byte) float64 { return float64(le.Uint32(b)) }},
	7:        {4, func(b []byte) float64 { return float64(math.Float32frombits(le.Uint32(b))) }},
	9:        {8, func(b []byte) float64 { return math.Float64frombits(le.Uint64(b)) }},
	12:       {8, func(b []byte) float64 { return float64(int64(le.Uint64(b))) }},
	13:       {8, func(b []byte) float64 { return float64(le.Uint64(b)) }},
}

func readMAT(f *Folder, only string) (*Source, error) {
	return f.readParts(f.claimed(only, isMAT), f.one(func(name string) (*Part, error) {
		return f.collectPart("mat", []string{name}, func(c *collector, file File) error { return f.disk.stream(file, c.readMAT) })
	}))
}

// readMAT reads SVHN's variables: X, bytes of the shape (height, width, channels, count), and the labels y.
func (c *collector) readMAT(r *bufio.Reader) error {
	header := make([]byte, 128)
	if _, err := io.ReadFull(r, header); err != nil {
		return err
	}
	if string(header[124:]) != "\x00\x01IM" {
		return errors.New("this is not a little-endian MATLAB file of version 5 to 7; write it again with save -v7, or with SciPy's savemat")
	}
	for {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			break
		}
		if err := c.readMATVariable(r, true); err != nil {
			return err
		}
	}
	if c.writer.Len() == 0 || c.Picks == nil {
		return fmt.Errorf("%w: it lacks the variable X or y, which hold the images and labels of SVHN", errNoFormat)
	}
	if count := int(c.writer.Len()) / c.Shape.Len(); count != len(c.Picks) {
		return fmt.Errorf("its X holds %d images of the shape %v, but y holds %d labels; X must be (height, width, channels, count)", count, c.Shape, len(c.Picks))
	}
	digit := func(text string) bool { return text == "10" || len(text) == 1 && text != "0" }
	if ten := slices.Index(c.Texts, "10"); ten >= 0 && len(those(c.Texts, digit)) == len(c.Texts) {
		c.Texts[ten] = "0"
		c.note("the label 10 is taken as the digit 0, as in SVHN")
	}
	return nil
}

// matElement reads a tag, and returns the type and the data, which includes any padding. A short element keeps its
// length in the upper half of its type, and its data in place of the length.
func matElement(r io.Reader) (kind uint32, size int, data io.Reader, err error) {
	var tag [8]byte
	if _, err := io.ReadFull(r, tag[:]); err != nil {
		return 0, 0, nil, err
	}
	kind, size = le.Uint32(tag[:]), int(le.Uint32(tag[4:]))
	if short := int(kind >> 16); short != 0 {
		return kind & 0xffff, min(short, 4), strings.NewReader(string(tag[4:])), nil
	}
	if kind == matCompressed {
		return kind, size, io.LimitReader(r, int64(size)), nil
	}
	return kind, size, io.LimitReader(r, int64(size+7)&^7), nil
}

// matValues reads an element of numbers or characters.
func matValues(r io.Reader) ([]float64, error) {
	kind, size, data, err := matElement(r)
	if err != nil {
		return nil, err
	}
	number, ok := matNumbers[kind]
	if !ok {
		return nil, fmt.Errorf("it has an element of the type %d where numbers belong", kind)
	} else if size/number.size > limit.Images {
		return nil, errImages
	}
	raw, err := io.ReadAll(data)
	if err == nil && len(raw) < size {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	values := make([]float64, size/number.size)
	for i := range values {
		values[i] = number.value(raw[i*number.size:])
	}
	return values, nil
}

func (c *collector) readMATVariable(r io.Reader, outermost bool) error {
	kind, _, data, err := matElement(r)
	switch {
	case err != nil:
	case kind == matMatrix:
		err = c.readMATMatrix(data)
	case kind == matCompressed && outermost:
		var unpacked io.Reader
		if unpacked, err = zlib.NewReader(data); err == nil {
			err = c.readMATVariable(unpacked, false)
		}
		if err == nil {
			_, err = io.Copy(io.Discard, unpacked) // the checksum comes last
		}
	}
	if err == nil {
		_, err = io.Copy(io.Discard, data)
	}
	return err
}

func (c *collector) readMATMatrix(r io.Reader) error {
	var head [3][]float64 // flags, sides and name
	for i := range head {
		var err error
		if head[i], err = matValues(r); err != nil {
			return err
		}
	}
	switch name := head[2]; {
	case slices.Equal(name, []float64{'X'}) && c.writer.Len() == 0:
		return c.readMATImages(r, head[1])
	case slices.Equal(name, []float64{'y'}):
		labels, err := matValues(r)
		if len(c.Picks)+len(labels) > limit.Images {
			return errImages
		}
		for _, label := range labels {
			c.addLabel(strconv.FormatFloat(label, 'f', -1, 64))
		}
		return err
	}
	return nil
}

// readMATImages reads X. Its first side runs fastest, so each image is whole: channels, then columns, then rows.
func (c *collector) readMATImages(r io.Reader, sides []float64) error {
	if len(sides) == 3 {
		sides = slices.Insert(sides, 2, 1)
	}
	kind, size, data, err := matElement(r)
	if err != nil {
		return err
	}
	if len(sides) != 4 || kind != matUint8 {
		return errors.New("its X must hold uint8 values in the shape (height, width, channels, count)")
	}
	s := model.Shape{C: int(sides[2]), H: int(sides[0]), W: int(sides[1])}
	if err := checkShape(s); err != nil {
		return fmt.Errorf("its X must be (height, width, channels, count): %w", err)
	}
	c.Shape = s
	stored, pixels := make([]byte, s.Len()), make([]byte, s.Len())
	for range size / s.Len() {
		if _, err := io.ReadFull(data, stored); err != nil {
			return err
		}
		for i, v := range stored {
			channel, x, y := i/(s.H*s.W), i/s.H%s.W, i%s.H
			pixels[(y*s.W+x)*s.C+channel] = v
		}
		if _, err := c.writer.Write(pixels); err != nil {
			return err
		}
	}
	return nil
}
