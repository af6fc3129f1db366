package format

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"pith/backend/internal/model"
	"pith/internal/limit"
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

func readIDX(f *Folder, only string) (*Source, error) {
	pairs := idxPairs(f.Files, only)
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
			return nil, f.twice(part.name(), pair.name())
		}
		*part = pair
	}
	s := &Source{NoTrain: fmt.Errorf("%s is missing", f.Show("train-images-idx3-ubyte"))}
	var err error
	if s.Train, err = train.read(f); err != nil {
		return nil, err
	}
	if s.Test, err = test.read(f); err != nil {
		return nil, err
	}
	if s.Train != nil && s.Test != nil && s.Train.Shape != s.Test.Shape {
		return nil, fmt.Errorf("%s holds images of the shape %v, but %s holds %v", f.Show(test.images), s.Test.Shape, train.images, s.Train.Shape)
	}
	s.Checksum = labelChecksum(s.Parts()[0].Labels)
	return s, nil
}

// read returns nil for a pair with neither file.
func (p idxPair) read(f *Folder) (*Part, error) {
	switch {
	case p.name() == "":
		return nil, nil
	case p.labels == "":
		return nil, fmt.Errorf("%s is missing: it holds the labels of %s", f.Show(idxPartner.Replace(p.images)), p.images)
	case p.images == "":
		return nil, fmt.Errorf("%s is missing: it holds the images of %s", f.Show(idxPartner.Replace(p.labels)), p.labels)
	}
	labels, err := f.readIDXLabels(p.labels)
	if err != nil {
		return nil, err
	}
	images, err := f.file(p.images)
	if err != nil {
		return nil, err
	}
	c, err := f.disk.collect("idx", []File{images}, func(c *collector) error {
		return f.disk.streamUnzipped(images, c.readIDXImages)
	})
	if err != nil {
		return nil, err
	}
	if count := c.blob.Len() / int64(c.Shape.Len()); count != int64(len(labels)) {
		return nil, fmt.Errorf("%s holds %d images, but %s holds %d labels; they are not a pair", images.Name, count, p.labels, len(labels))
	}
	return &Part{Name: images.Name, Shape: c.Shape, Pixels: c.blob, Labels: labels}, nil
}

var idxPartner = strings.NewReplacer("images", "labels", "labels", "images", "idx3", "idx1", "idx1", "idx3")

func (c *collector) readIDXImages(r io.Reader) error {
	sides, err := readIDXHeader(r)
	if err != nil {
		return err
	}
	if len(sides) != 3 && len(sides) != 4 {
		return fmt.Errorf("it has the shape %v, but images are (count, height, width), or that with 3 channels last", sides)
	}
	c.Shape = model.Shape{C: append(sides, 1)[3], H: sides[1], W: sides[2]}
	if err := checkShape(c.Shape); err != nil {
		return err
	}
	return copyIDXValues(c.writer, r, sides[0], c.Shape.Len())
}

func (f *Folder) readIDXLabels(name string) (labels []int32, err error) {
	file, err := f.file(name)
	if err != nil {
		return nil, err
	}
	var values strings.Builder
	err = f.disk.streamUnzipped(file, func(r io.Reader) error {
		sides, err := readIDXHeader(r)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(sides[1:], func(side int) bool { return side != 1 }) {
			return fmt.Errorf("it has the shape %v, but labels are one number for each image", sides)
		}
		return copyIDXValues(&values, r, sides[0], 1)
	})
	for _, v := range []byte(values.String()) {
		labels = append(labels, int32(v))
	}
	return labels, err
}

// readIDXHeader reads two zeros, the type, the number of sides, and each side as a big-endian uint32.
func readIDXHeader(r io.Reader) (sides []int, err error) {
	const unsignedByte = 0x08
	var magic [4]byte
	if _, err := io.ReadFull(r, magic[:]); err != nil {
		return nil, err
	}
	if magic[0] != 0 || magic[1] != 0 || magic[3] == 0 {
		return nil, fmt.Errorf("this is not an IDX file: it starts with %q", magic[:])
	}
	if magic[2] != unsignedByte {
		return nil, fmt.Errorf("its values have the IDX type %#02x, but Pith reads only unsigned bytes (0x08)", magic[2])
	}
	header := make([]uint32, magic[3])
	if err := binary.Read(r, binary.BigEndian, header); err != nil {
		return nil, err
	}
	if slices.Contains(header, 0) {
		return nil, fmt.Errorf("the file is empty: its header gives the shape %v", header)
	}
	for _, side := range header {
		sides = append(sides, int(side))
	}
	return sides, nil
}

// copyIDXValues copies the rest of a file, which must be count entries of a size.
func copyIDXValues(w io.Writer, r io.Reader, count, size int) error {
	if count > limit.Images {
		return errImages
	} else if count*size > limit.UnpackedBytes {
		return errUnpacked
	}
	// One byte more reaches gzip's checksum.
	n, err := io.Copy(w, io.LimitReader(r, int64(count*size)+1))
	switch {
	case err != nil:
		return err
	case int(n) < count*size:
		return fmt.Errorf("the file is truncated: it holds %d of the %d entries that its header gives; get it again", int(n)/size, count)
	case int(n) > count*size:
		return fmt.Errorf("it goes on after the %d entries that its header gives", count)
	}
	return nil
}

// IDXChecksums returns the SHA-256 of each of the folder's files of IDX labels, unpacked. Published sets are known by these.
func (f *Folder) IDXChecksums() (sums []string) {
	for _, pair := range idxPairs(f.Files, "") {
		if labels, err := f.readIDXLabels(pair.labels); err == nil {
			sums = append(sums, labelChecksum(labels))
		}
	}
	return sums
}

func labelChecksum(labels []int32) string {
	file := binary.BigEndian.AppendUint32([]byte{0, 0, 8, 1}, uint32(len(labels)))
	for _, label := range labels {
		file = append(file, uint8(label))
	}
	sum := sha256.Sum256(file)
	return hex.EncodeToString(sum[:])
}
