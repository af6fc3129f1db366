// Command fashionmini cuts the embedded set out of Fashion-MNIST: the first 300 training and 100 test images of each
// class, in their order, as gzipped IDX files. Run it with go generate in the folder above.
//
// It shares no code with the package that embeds its output, which does not compile without that output.
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
)

const side = 28

func main() {
	from := flag.String("from", "", "the folder that holds Fashion-MNIST's four .gz files")
	to := flag.String("to", ".", "the folder to write to")
	flag.Parse()
	if err := errors.Join(cut(*from, *to, "train", 300), cut(*from, *to, "t10k", 100)); err != nil {
		log.Fatal(err)
	}
}

func cut(from, to, part string, perClass int) error {
	imageFile, labelFile := part+"-images-idx3-ubyte.gz", part+"-labels-idx1-ubyte.gz"
	pixels, pixelErr := read(filepath.Join(from, imageFile), 3)
	labels, labelErr := read(filepath.Join(from, labelFile), 1)
	if err := errors.Join(pixelErr, labelErr); err != nil {
		return err
	}
	if len(pixels) != len(labels)*side*side {
		return fmt.Errorf("%s does not hold a %dx%[2]d image for each label", imageFile, side)
	}
	var keptPixels, keptLabels []byte
	var seen [256]int
	for i, label := range labels {
		if seen[label]++; seen[label] <= perClass {
			keptLabels = append(keptLabels, label)
			keptPixels = append(keptPixels, pixels[i*side*side:][:side*side]...)
		}
	}
	return errors.Join(
		write(filepath.Join(to, imageFile), keptPixels, len(keptLabels), side, side),
		write(filepath.Join(to, labelFile), keptLabels, len(keptLabels)),
	)
}

// read returns the values of an IDX file that has that many sides.
func read(path string, sides int64) ([]byte, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, r, 4+4*sides); err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func write(path string, values []byte, sides ...int) error {
	file := []byte{0, 0, 8, byte(len(sides))}
	for _, n := range sides {
		file = binary.BigEndian.AppendUint32(file, uint32(n))
	}
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return err
	}
	_, err = w.Write(append(file, values...))
	if err := errors.Join(err, w.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, packed.Bytes(), 0o644)
}
