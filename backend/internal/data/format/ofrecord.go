package format

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"pith/backend/internal/model"
)

// ofrecordName matches one of OneFlow's parts: a bare run of records, each a length of 8 bytes and a protocol buffer.
var ofrecordName = regexp.MustCompile(`^part-(\d+)$`)

func readOFRecord(f *Folder, only string) (*Source, error) {
	meta, err := f.readDubheMeta()
	if err != nil {
		return nil, err
	}
	// Dubhe keeps the channels apart in every set but SVHN.
	layout := rows{shape: meta.shape, planar: meta.shape.C != 0 || !strings.Contains(strings.ToLower(f.Path), "svhn")}
	groups := f.claimed(only, ofrecordName.MatchString)
	s, err := f.readParts(groups, func(names []string) (*Part, error) {
		return f.collectPart(fmt.Sprint("ofrecord", layout), names, func(c *collector, file File) error {
			if file == c.files[0] {
				c.rows = layout
			}
			return f.disk.stream(file, func(r *bufio.Reader) error { return c.readOFRecords(r, file) })
		})
	})
	if err != nil {
		return nil, err
	}
	for i, name := range groups[training] {
		if number, _ := strconv.Atoi(strings.TrimPrefix(name, "part-")); only == "" && number != i {
			s.note("%s has no part %d, so its images are missing", f.Path, i)
			break
		}
	}
	if meta.Classes >= s.labelCount() && meta.Classes <= MaxClasses {
		s.nameClasses(Numbers(meta.Classes))
	}
	return s, nil
}

// dubheMeta is what matters of the meta.json that Dubhe writes beside its train and test folders.
type dubheMeta struct {
	Classes int   `json:"num_classes"`
	Sides   []int `json:"image_shape"`
	shape   model.Shape
}

func (f *Folder) readDubheMeta() (meta dubheMeta, err error) {
	for _, name := range []string{"meta.json", "../meta.json"} {
		if _, err := f.file(name); errors.Is(err, fs.ErrNotExist) || err != nil && name != "meta.json" {
			continue
		}
		text, err := f.readSmall(name)
		if err != nil {
			return meta, err
		}
		if err = json.Unmarshal([]byte(text), &meta); err == nil && meta.Sides != nil {
			meta.shape, err = statedShape(meta.Sides)
		}
		return meta, fileError(f.Show(name), err)
	}
	return meta, nil
}

func (c *collector) readOFRecords(r io.Reader, file File) error {
	const maxRecord = 1 << 30
	var record []byte
	for n, offset := 1, int64(0); offset < file.Size; n++ {
		if err := c.full(); err != nil {
			return err
		}
		var size int64
		if err := binary.Read(r, le, &size); err != nil {
			return err
		}
		if offset += 8; size < 1 || size > maxRecord {
			return fmt.Errorf("this is not an OFRecord file, or it is damaged: record %d gives its length as %d", n, size)
		}
		if size > file.Size-offset {
			return fmt.Errorf("the file is truncated: record %d has %d of its %d bytes; get it again", n, file.Size-offset, size)
		}
		record = slices.Grow(record[:0], int(size))[:size]
		if _, err := io.ReadFull(r, record); err != nil {
			return err
		}
		name := fmt.Sprintf("%s, record %d", file.Name, n)
		if err := c.addOFRecord(record, span{name, slices.Index(c.files, file), offset, size}); err != nil {
			return err
		}
		offset += size
	}
	return nil
}

// addOFRecord adds the image of a record, which lies at a place.
func (c *collector) addOFRecord(record []byte, place span) error {
	features, ok := parseOFRecord(record)
	if !ok {
		c.skip(place.Name, "it is damaged")
		return nil
	}
	none := &feature{}
	image := cmp.Or(features["encoded"], features["images"], features["image"], none)
	label := cmp.Or(features["class/label"], features["labels"], features["label"], none).text()
	encoded := image.bytes != nil && (image == features["encoded"] || isEncoded(image.bytes))
	switch {
	case image.bytes == nil && image.numbers == nil:
		c.skip(place.Name, "it has no feature called images or encoded")
	case label == "":
		c.skip(place.Name, noLabel)
	case encoded && (c.rows.waiting != nil || c.rows.scale != 0), !encoded && c.Spans != nil:
		c.skip(place.Name, "encoded pictures and raw pixels cannot be mixed")
	case encoded:
		// The picture is a slice of the record, so their capacities show where it starts.
		place.Offset, place.Size = place.Offset+int64(cap(record)-cap(image.bytes)), int64(len(image.bytes))
		c.Spans = append(c.Spans, place)
		c.addLabel(label)
	default:
		for _, b := range image.bytes {
			image.numbers = append(image.numbers, float64(b))
		}
		return c.addRow(place.Name, label, image.numbers)
	}
	return nil
}

// isEncoded reports whether bytes start as a JPEG or PNG file does. Raw pixels might well spell another kind's signature.
func isEncoded(contents []byte) bool {
	return bytes.HasPrefix(contents, []byte("\x89PNG\r\n")) || bytes.HasPrefix(contents, []byte("\xff\xd8\xff")) && bytes.HasSuffix(contents, []byte("\xff\xd9"))
}

// feature is a list of numbers, or the first of a list of byte strings.
type feature struct {
	bytes   []byte
	numbers []float64
}

// text returns a feature that holds one label.
func (f *feature) text() string {
	if len(f.numbers) == 1 {
		return strconv.FormatFloat(f.numbers[0], 'f', -1, 64)
	}
	return className(string(f.bytes))
}

// parseOFRecord reads a map, whose entries are field 1, from a name (1) to a feature (2). A feature has one list, whose
// field tells its type, and the list's values are its field 1.
func parseOFRecord(record []byte) (features map[string]*feature, ok bool) {
	features = map[string]*feature{}
	return features, eachField(record, func(_ protowire.Number, entry []byte) bool {
		f := &feature{}
		return eachField(entry, func(field protowire.Number, value []byte) bool {
			if field == 1 {
				features[string(value)] = f
				return true
			}
			return eachField(value, func(kind protowire.Number, list []byte) bool {
				return eachField(list, func(_ protowire.Number, values []byte) bool { return f.add(kind, values) })
			})
		})
	})
}

// add takes a byte string, or numbers that are packed or single.
func (f *feature) add(kind protowire.Number, values []byte) bool {
	const bytesList, floatList, doubleList = 1, 2, 3 // then int32 and int64
	if kind == bytesList {
		if f.bytes == nil {
			f.bytes = values
		}
		return true
	}
	for len(values) > 0 {
		var number float64
		var n int
		switch kind {
		case floatList:
			bits, size := protowire.ConsumeFixed32(values)
			number, n = float64(math.Float32frombits(bits)), size
		case doubleList:
			bits, size := protowire.ConsumeFixed64(values)
			number, n = math.Float64frombits(bits), size
		default:
			bits, size := protowire.ConsumeVarint(values)
			number, n = float64(int64(bits)), size
		}
		if n < 0 {
			return false
		}
		f.numbers, values = append(f.numbers, number), values[n:]
	}
	return true
}

// eachField visits the fields of a message, without their tags and lengths, and reports whether all were sound.
func eachField(message []byte, visit func(field protowire.Number, value []byte) bool) bool {
	for len(message) > 0 {
		field, kind, start := protowire.ConsumeTag(message)
		if start < 0 {
			return false
		}
		size := protowire.ConsumeFieldValue(field, kind, message[start:])
		if size < 0 {
			return false
		}
		value := message[start : start+size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if !visit(field, value) {
			return false
		}
		message = message[start+size:]
	}
	return true
}
