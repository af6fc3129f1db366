package data

import (
	"bytes"
	"encoding/json"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/testenv"
)

func TestPicturesMatchPillow(t *testing.T) {
	folder := t.TempDir()
	var cases []struct {
		File, Resize string
		Shape        model.Shape
		Pixels       []uint8
		Within       int
	}
	check(t, json.Unmarshal(testenv.Run(t, testenv.Python(t, "PIL", "numpy"), "testdata/pictures.py", folder), &cases))
	same(t, "cases", len(cases), 42)
	for _, c := range cases {
		contents, err := os.ReadFile(filepath.Join(folder, c.File))
		check(t, err)
		got, err := ReadImage(contents, model.Input{Shape: c.Shape, Resize: c.Resize, Color: "rgb"})
		if err != nil {
			t.Errorf("%s: %v", c.File, err)
			continue
		}
		same(t, "values", len(got.Pixels), len(c.Pixels))
		worst := 0
		for i, want := range c.Pixels {
			worst = max(worst, int(got.Pixels[i])-int(want), int(want)-int(got.Pixels[i]))
		}
		if worst > c.Within {
			t.Errorf("%s, %s to %v: off by %d, want at most %d", c.File, c.Resize, c.Shape, worst, c.Within)
		}
	}
}

var greyInput = model.Input{Shape: model.Shape{C: 1, H: 64, W: 64}, Resize: "crop", Color: "rgb"}

// encodings returns a picture of greyInput's shape as PNG, JPEG and GIF.
func encodings() (pixels []uint8, files [3][]byte) {
	picture := image.NewGray(image.Rect(0, 0, 64, 64))
	for i := range picture.Pix {
		picture.Pix[i] = uint8(i * i >> 4)
	}
	var out [3]bytes.Buffer // writing to memory cannot fail
	_, _, _ = png.Encode(&out[0], picture), jpeg.Encode(&out[1], picture, nil), gif.Encode(&out[2], picture, nil)
	return picture.Pix, [3][]byte{out[0].Bytes(), out[1].Bytes(), out[2].Bytes()}
}

func TestPictureOfTheModelsSizeIsUntouched(t *testing.T) {
	pixels, files := encodings()
	got, err := ReadImage(files[0], greyInput)
	check(t, err)
	same(t, "image", got, &Images{Shape: greyInput.Shape, Pixels: pixels, Labels: []int32{0}})
}

func TestJPEGWithoutItsEndMarker(t *testing.T) {
	_, files := encodings()
	want, err := ReadImage(files[1], greyInput)
	check(t, err)
	got, err := ReadImage(files[1][:len(files[1])-2], greyInput)
	check(t, err)
	same(t, "image", got, want)
}

func TestBadPictures(t *testing.T) {
	_, files := encodings()
	for _, file := range files {
		for _, length := range []int{12, len(file) / 2, len(file) - 20} {
			_, err := ReadImage(file[:length], greyInput)
			fails(t, err, "the file ends before the image does")
		}
	}
	huge := slices.Clone(files[2])
	copy(huge[6:], "\xff\xff\xff\xff")
	for want, contents := range map[string][]byte{"is empty": nil, "is not a PNG": []byte("<html>"), "65535x65535 pixels": huge} {
		_, err := ReadImage(contents, greyInput)
		fails(t, err, want)
	}
}

func FuzzOrientation(f *testing.F) {
	const tiff = "MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00"
	f.Add([]byte("\xff\xd8\xff\xe1\x00\x1eExif\x00\x00" + tiff))
	f.Add([]byte("\x89PNG\r\n\x1a\n\x00\x00\x00\x16eXIf" + tiff + "1234"))
	f.Add([]byte("RIFF\x22\x00\x00\x00WEBPEXIF\x16\x00\x00\x00" + tiff))
	f.Fuzz(func(t *testing.T, contents []byte) {
		for kind := range exifFinders {
			if got := upright(image.NewRGBA(image.Rect(0, 0, 2, 3)), orientation(kind, contents)); len(got.Pix) != 24 {
				t.Errorf("got a picture of %v", got.Rect)
			}
		}
	})
}
