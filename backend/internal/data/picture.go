package data

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // each of these registers its decoder
	_ "image/jpeg"
	_ "image/png"
	"io"
	"regexp"
	"strings"

	_ "golang.org/x/image/bmp" // as above
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // as above

	"pith/backend/internal/model"
)

// maxPixels bounds a picture before it is decoded, since a tiny file can claim any size.
const maxPixels = 120_000_000

// ReadImage decodes a PNG, JPEG, GIF, BMP or WebP picture, whichever the contents are, and returns it as a list of
// one image that the input takes, with the label 0. The picture is turned upright as its EXIF data says, and laid
// on white where it is transparent. The caller adds the file's name to an error.
func ReadImage(contents []byte, in model.Input) (*Images, error) {
	picture, err := decodePicture(contents)
	if err != nil {
		return nil, err
	}
	if err := canFit(model.Shape{C: 3, H: picture.Rect.Dy(), W: picture.Rect.Dx()}, in); err != nil {
		return nil, err
	}
	return &Images{Shape: in.Shape, Pixels: appendFitted(nil, picture, in), Labels: []int32{0}}, nil
}

func decodePicture(contents []byte) (*image.RGBA, error) {
	if len(contents) == 0 {
		return nil, errors.New("the file is empty")
	}
	size, kind, err := image.DecodeConfig(bytes.NewReader(contents))
	if err != nil {
		return nil, pictureError(kind, err)
	}
	if size.Width < 1 || size.Height < 1 || size.Width > maxPixels/size.Height {
		return nil, fmt.Errorf("the picture has %dx%d pixels, and Pith reads from 1 to %d million; scale it first", size.Width, size.Height, maxPixels/1_000_000)
	}
	decoded, _, err := image.Decode(bytes.NewReader(contents))
	if err != nil && kind == "jpeg" {
		// Some cameras leave out the end marker. A file that lacks more than that fails again.
		if whole, _, again := image.Decode(io.MultiReader(bytes.NewReader(contents), strings.NewReader("\xff\xd9"))); again == nil {
			decoded, err = whole, nil
		}
	}
	if err != nil {
		return nil, pictureError(kind, err)
	}
	if kind == "webp" {
		widenVideoRange(decoded)
	}
	picture := image.NewRGBA(image.Rect(0, 0, size.Width, size.Height))
	draw.Draw(picture, picture.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(picture, picture.Rect, decoded, image.Point{}, draw.Over)
	return upright(picture, orientation(kind, contents)), nil
}

// earlyEnd matches the ways in which decoders say that a file is truncated. Most do so in words alone.
var earlyEnd = regexp.MustCompile(`EOF|short Huffman data|not enough (pixel|image) data|short chunk`)

func pictureError(kind string, err error) error {
	switch {
	case errors.Is(err, image.ErrFormat):
		return errors.New("the file is not a PNG, JPEG, GIF, BMP or WebP picture")
	case earlyEnd.MatchString(err.Error()):
		return errors.New("the file ends before the image does")
	}
	return fmt.Errorf("this %s picture cannot be decoded (%w); save it again as a PNG", strings.ToUpper(kind), err)
}

// widenVideoRange corrects a lossy WebP picture. Its luma runs from 16 to 235 and its chroma from 16 to 240, as in
// video, but the decoder returns a type that is read as JPEG's 0 to 255, which would wash the colours out.
func widenVideoRange(decoded image.Image) {
	var planes *image.YCbCr
	switch p := decoded.(type) {
	case *image.YCbCr:
		planes = p
	case *image.NYCbCrA:
		planes = &p.YCbCr
	default:
		return
	}
	widen := func(plane []uint8, from, to, span float32) {
		for i, v := range plane {
			plane[i] = uint8(min(max((float32(v)-from)*255/span+to+0.5, 0), 255))
		}
	}
	widen(planes.Y, 16, 0, 219)
	widen(planes.Cb, 128, 128, 224)
	widen(planes.Cr, 128, 128, 224)
}
