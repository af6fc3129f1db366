package data

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// idxName splits a name such as train-images-idx3-ubyte.gz into its stem, "train-", and its role, "images".
var idxName = regexp.MustCompile(`(?i)^(.*)(images|labels)(?:[-_.]idx\d?(?:[-_.]ubyte)?|[-_.]ubyte)(?:\.gz)?$`)

// idxTestStem matches the stem of files that hold a test part.
var idxTestStem = regexp.MustCompile(`(^|[-_.])(t10k|test|testing|val|valid|validation)$`)

// idxPair is a file of images and the file of their labels. Either name may be missing.
type idxPair struct{ stem, images, labels string }

// idxPairs groups a folder's files by stem. Of two spellings, the one called preferred wins, or else the first.
func idxPairs(files []string, preferred string) []idxPair {
	var pairs []idxPair
	for _, file := range append([]string{preferred}, files...) {
		match := idxName.FindStringSubmatch(strings.ToLower(file))
		if match == nil {
			continue
		}
		stem := strings.TrimRight(match[1], "-_.")
		i := slices.IndexFunc(pairs, func(p idxPair) bool { return p.stem == stem })
		if i < 0 {
			i, pairs = len(pairs), append(pairs, idxPair{stem: stem})
		}
		if match[2] == "images" {
			pairs[i].images = cmp.Or(pairs[i].images, file)
		} else {
			pairs[i].labels = cmp.Or(pairs[i].labels, file)
		}
	}
	return pairs
}

func (p idxPair) name() string { return cmp.Or(p.images, p.labels) }

func readIDX(f *folder, only string) (*source, error) {
	pairs := idxPairs(f.files, only)
	if only != "" {
		pairs = pairs[:1]
	}
	var train, test idxPair
	for _, pair := range pairs {
		part := &train
		if only == "" && idxTestStem.MatchString(pair.stem) {
			part = &test
		}
		if part.name() != "" {
			return nil, fmt.Errorf("%s holds both %s and %s; name the file to train on, and give val= the one to validate on", f.path, part.name(), pair.name())
		}
		*part = pair
	}
	s := &source{noTrain: fmt.Errorf("%s is missing", f.show("train-images-idx3-ubyte"))}
	var err error
	if s.train, err = train.read(f); err != nil {
		return nil, err
	}
	if s.test, err = test.read(f); err != nil {
		return nil, err
	}
	if s.train != nil && s.test != nil && s.train.Shape != s.test.Shape {
		return nil, fmt.Errorf("%s holds images of the shape %v, but %s holds %v", f.show(test.images), s.test.Shape, train.images, s.train.Shape)
	}
	s.classes = numbers(max(s.train.labelCount(), s.test.labelCount()))
	if known := setWithLabels(cmp.Or(s.train, s.test).Labels); known != nil && len(known.classes) == len(s.classes) {
		s.set, s.classes = known.name, known.classes
	}
	return s, nil
}

// labelCount returns how many classes the labels imply.
func (s *Images) labelCount() int {
	if s.Count() == 0 {
		return 0
	}
	return int(slices.Max(s.Labels)) + 1
}

// read returns nil for a pair with neither file.
func (p idxPair) read(f *folder) (*Images, error) {
	switch {
	case p.name() == "":
		return nil, nil
	case p.labels == "":
		return nil, fmt.Errorf("%s is missing: it holds the labels of %s", f.show(idxPartner.Replace(p.images)), p.images)
	case p.images == "":
		return nil, fmt.Errorf("%s is missing: it holds the images of %s", f.show(idxPartner.Replace(p.labels)), p.labels)
	}
	labels, err := readIDXLabels(f, p.labels)
	if err != nil {
		return nil, err
	}
	sides, pixels, err := readIDXFile(f, p.images)
	if err != nil {
		return nil, err
	}
	if len(sides) == 3 {
		sides = append(sides, 1)
	}
	if len(sides) != 4 || sides[3] != 1 && sides[3] != 3 {
		return nil, fmt.Errorf("%s has the shape %v, but images are (count, height, width), or that with 3 channels last", f.show(p.images), sides)
	}
	if sides[0] != len(labels) {
		return nil, fmt.Errorf("%s holds %d images, but %s holds %d labels; they are not a pair", f.show(p.images), sides[0], p.labels, len(labels))
	}
	return &Images{Shape: model.Shape{C: sides[3], H: sides[1], W: sides[2]}, Pixels: pixels, Labels: labels}, nil
}

var idxPartner = strings.NewReplacer("images", "labels", "labels", "images", "idx3", "idx1", "idx1", "idx3")

func readIDXLabels(f *folder, name string) ([]int32, error) {
	sides, values, err := readIDXFile(f, name)
	if err != nil {
		return nil, err
	}
	if sides[0] != len(values) {
		return nil, fmt.Errorf("%s has the shape %v, but labels are one number for each image", f.show(name), sides)
	}
	labels := make([]int32, len(values))
	for i, v := range values {
		labels[i] = int32(v)
	}
	return labels, nil
}

func readIDXFile(f *folder, name string) (sides []int, values []uint8, err error) {
	contents, err := f.read(name)
	if err != nil {
		return nil, nil, err
	}
	if sides, values, err = parseIDX(contents); err != nil {
		return nil, nil, fileError(f.show(name), err)
	}
	return sides, values, nil
}

// parseIDX reads an array of bytes: two zeros, the type, the number of sides, each side as a big-endian uint32, and
// then the values.
func parseIDX(contents []byte) (sides []int, values []uint8, err error) {
	const unsignedByte = 0x08
	if len(contents) == 0 {
		return nil, nil, errEmpty
	}
	r, err := unzipped(contents, bytes.NewReader(contents))
	if err != nil {
		return nil, nil, err
	}
	var magic [4]byte
	if _, err := io.ReadFull(r, magic[:]); err != nil {
		return nil, nil, io.ErrUnexpectedEOF
	}
	if magic[0] != 0 || magic[1] != 0 || magic[3] == 0 {
		return nil, nil, fmt.Errorf("this is not an IDX file: it starts with %q", magic[:])
	}
	if magic[2] != unsignedByte {
		return nil, nil, fmt.Errorf("its values have the IDX type %#02x, but Pith reads only unsigned bytes (0x08)", magic[2])
	}
	header := make([]uint32, magic[3])
	if err := binary.Read(r, binary.BigEndian, header); err != nil {
		return nil, nil, io.ErrUnexpectedEOF
	}
	size := 1
	for _, side := range header {
		if side == 0 {
			return nil, nil, fmt.Errorf("the file is empty: its header gives the shape %v", header)
		}
		if int(side) > maxBytes/size {
			return nil, nil, fmt.Errorf("its header gives the shape %v: %w", header, errTooLarge)
		}
		sides, size = append(sides, int(side)), size*int(side)
	}
	// Memory grows with what is really there, whatever the header says. One byte more reaches gzip's checksum.
	values, err = io.ReadAll(io.LimitReader(r, int64(size)+1))
	switch {
	case err != nil:
		return nil, nil, err
	case len(values) < size:
		return nil, nil, fmt.Errorf("the file is truncated: it holds %d of the %d entries that its header gives; get it again", len(values)/(size/sides[0]), sides[0])
	case len(values) > size:
		return nil, nil, fmt.Errorf("it goes on after the %d entries that its header gives", sides[0])
	}
	return sides, values, nil
}

// labelChecksum returns the SHA-256 of the plain IDX file that holds the labels.
func labelChecksum(labels []int32) string {
	file := binary.BigEndian.AppendUint32([]byte{0, 0, 8, 1}, uint32(len(labels)))
	for _, label := range labels {
		file = append(file, uint8(label))
	}
	return checksum(file)
}
