package picture

import (
	"bytes"
	"errors"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"testing"

	"golang.org/x/image/bmp"

	"pith/internal/limit/limittest"
)

func smallPictures(t testing.TB) [][]byte {
	source := image.NewNRGBA(image.Rect(0, 0, 5, 3))
	for i := range source.Pix {
		source.Pix[i] = uint8(37 * i)
	}
	var files [4]bytes.Buffer
	err := errors.Join(gif.Encode(&files[0], source, nil), png.Encode(&files[1], source), jpeg.Encode(&files[2], source, nil), bmp.Encode(&files[3], source))
	if err != nil {
		t.Fatal(err)
	}
	return [][]byte{files[0].Bytes(), files[1].Bytes(), files[2].Bytes(), files[3].Bytes()}
}

func TestAHugePictureIsRefusedUndecoded(t *testing.T) {
	file := smallPictures(t)[0]
	copy(file[len("GIF89a"):], "\xff\xff\xff\xff")
	limittest.Refused(t, "120 million", 1<<20, func() error { _, err := Decode(file); return err })
}

func FuzzDecode(f *testing.F) {
	for _, file := range smallPictures(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if size, _, _ := image.DecodeConfig(bytes.NewReader(file)); size.Width*size.Height > 1<<20 {
			t.Skip("it is allowed, but slow")
		}
		if p, err := Decode(file); err == nil && (len(p.Pixels) != p.Shape.Len() || len(p.Pixels) == 0) {
			t.Errorf("got %d bytes for %v", len(p.Pixels), p.Shape)
		}
	})
}
