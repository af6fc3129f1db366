// Package picture turns a picture's file into the pixels that a model takes.
//
// Decode gives what a viewer shows: upright, opaque, and in bytes. A Frame then scales, crops and recolours that. Both
// follow Pillow, because that is what most published weights were trained and measured with.
package picture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // each of these registers its decoder
	_ "image/jpeg"
	_ "image/png"
	"regexp"
	"slices"
	"strings"

	_ "golang.org/x/image/bmp"  // as above
	_ "golang.org/x/image/webp" // as above
	"golang.org/x/sync/semaphore"

	"pith/backend/internal/model"
)

// MaxPixels bounds a picture before it is decoded, since a tiny file can claim any size.
const MaxPixels = 120_000_000

// decoding bounds the pixels that are being decoded at once, so that many cores do not multiply the memory.
var decoding = semaphore.NewWeighted(2 * MaxPixels)

// Picture is one image.
type Picture struct {
	Shape model.Shape
	// Pixels is (H,W,C).
	Pixels []uint8
}

// ErrFormat marks contents that are not a picture at all.
var ErrFormat = errors.New("the file is not a PNG, JPEG, GIF, BMP or WebP picture")

var extension = regexp.MustCompile(`(?i)\.(jpe?g|jpe|jfif|png|gif|bmp|webp|tiff?|heic|avif|ppm|pgm)$`)

// HasExtension reports whether a name ends as those of pictures do, even if Decode does not read that kind.
func HasExtension(name string) bool { return extension.MatchString(name) }

// Recognized reports whether a file that starts with these 16 bytes or more is of a kind that Decode reads.
func Recognized(start []byte) bool {
	_, _, err := image.DecodeConfig(bytes.NewReader(start))
	return !errors.Is(err, image.ErrFormat)
}

// Decode reads a PNG, JPEG, GIF, BMP or WebP picture, whichever the contents are. It is turned upright as its EXIF
// data says, and laid on white where it is transparent. It has one channel if every pixel is grey, and otherwise
// three. The caller adds the file's name to an error.
func Decode(contents []byte) (p Picture, err error) {
	if len(contents) == 0 {
		return p, errors.New("the file is empty")
	}
	size, kind, err := image.DecodeConfig(bytes.NewReader(contents))
	if err != nil {
		return p, explain(kind, err)
	}
	if size.Width < 1 || size.Height < 1 || size.Width > MaxPixels/size.Height {
		return p, fmt.Errorf("the picture has %dx%d pixels, and Pith reads from 1 to %d million; scale it first", size.Width, size.Height, MaxPixels/1_000_000)
	}
	pixels := int64(size.Width * size.Height)
	_ = decoding.Acquire(context.Background(), pixels) // it fails only with its context
	defer decoding.Release(pixels)
	defer func() {
		if cause := recover(); cause != nil {
			err = explain(kind, fmt.Errorf("%v", cause))
		}
	}()
	decoded, _, err := image.Decode(bytes.NewReader(contents))
	if err != nil && kind == "jpeg" {
		if mended, _, again := image.Decode(bytes.NewReader(mendJPEG(contents, err))); again == nil {
			decoded, err = mended, nil
		}
	}
	if err != nil {
		return p, explain(kind, err)
	}
	if kind == "webp" {
		widenVideoRange(decoded)
	}
	return flatten(decoded, image.Rect(0, 0, size.Width, size.Height)).greyed().upright(orientation(kind, contents)), nil
}

// mendJPEG adds the markers that libjpeg does without: the end, which some cameras leave out, and Adobe's, which says
// that four channels are CMYK. A file that lacks more than those fails again.
func mendJPEG(contents []byte, cause error) []byte {
	var adobe []byte
	if strings.Contains(cause.Error(), "Adobe") {
		adobe = []byte("\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00")
	}
	return slices.Concat(contents[:2], adobe, contents[2:], []byte("\xff\xd9"))
}

// earlyEnd matches the ways in which decoders say that a file is truncated. Most do so in words alone.
var earlyEnd = regexp.MustCompile(`EOF|short Huffman data|not enough (pixel|image) data|short chunk`)

func explain(kind string, err error) error {
	switch {
	case errors.Is(err, image.ErrFormat):
		return ErrFormat
	case earlyEnd.MatchString(err.Error()):
		return errors.New("the file ends before the image does")
	}
	return fmt.Errorf("this %s picture cannot be decoded (%w); save it again as a PNG", strings.ToUpper(kind), err)
}
