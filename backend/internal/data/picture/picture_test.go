package picture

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
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/testenv"
)

func TestPicturesMatchPillow(t *testing.T) {
	folder := t.TempDir()
	var cases []struct {
		Frame
		File   string
		Pixels []uint8
		Within int
	}
	err := json.Unmarshal(testenv.Run(t, testenv.Python(t, "PIL", "numpy"), "testdata/pictures.py", folder), &cases)
	if err != nil || len(cases) != 48 {
		t.Fatalf("got %d cases and the error %v", len(cases), err)
	}
	for _, c := range cases {
		contents, _ := os.ReadFile(filepath.Join(folder, c.File))
		p, err := Decode(contents)
		if err != nil {
			t.Errorf("%s: %v", c.File, err)
			continue
		}
		got, worst := c.Fit(p), 0
		for i, want := range c.Pixels {
			worst = max(worst, int(got[i])-int(want), int(want)-int(got[i]))
		}
		if worst > c.Within || len(got) != len(c.Pixels) {
			t.Errorf("%s in %+v: off by %d, want at most %d", c.File, c.Frame, worst, c.Within)
		}
	}
}

// encodings returns a grey picture of 64x64 pixels as PNG, JPEG and GIF.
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
	p, err := Decode(files[0])
	if err != nil || !slices.Equal(Frame{Shape: model.Shape{C: 1, H: 64, W: 64}, Resize: "crop"}.Fit(p), pixels) {
		t.Errorf("the pixels changed, with the error %v", err)
	}
}

func TestJPEGWithoutItsEndMarker(t *testing.T) {
	_, files := encodings()
	want, _ := Decode(files[1])
	got, err := Decode(files[1][:len(files[1])-2])
	if err != nil || !slices.Equal(got.Pixels, want.Pixels) {
		t.Errorf("the pixels changed, with the error %v", err)
	}
}

func TestBadPictures(t *testing.T) {
	fails := func(contents []byte, want string) {
		t.Helper()
		if _, err := Decode(contents); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
	_, files := encodings()
	for _, file := range files {
		for _, length := range []int{12, len(file) / 2, len(file) - 20} {
			fails(file[:length], "the file ends before the image does")
		}
	}
	huge := slices.Clone(files[2])
	copy(huge[6:], "\xff\xff\xff\xff")
	fails(huge, "65535x65535 pixels, and Pith reads from 1 to 120 million")
	fails(nil, "is empty")
	fails([]byte("<html>"), "is not a PNG")
}

func TestExtremeShapesFit(t *testing.T) {
	for _, shape := range []model.Shape{{C: 1, H: 1, W: 1}, {C: 1, H: 1, W: 5000}, {C: 3, H: 5000, W: 2}} {
		p := Picture{shape, slices.Repeat([]uint8{200}, shape.Len())}
		for resize := range placements {
			for filter := range filters {
				got := Frame{Shape: model.Shape{C: 3, H: 9, W: 7}, Resize: resize, Filter: filter}.Fit(p)
				if len(got) != 189 || slices.Max(got) != 200 || resize != "pad" && slices.Min(got) != 200 {
					t.Errorf("%v with %s %s gave %v", shape, resize, filter, got)
				}
			}
		}
	}
}

func FuzzOrientation(f *testing.F) {
	const tiff = "MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00"
	f.Add([]byte("\xff\xd8\xff\xe1\x00\x1eExif\x00\x00" + tiff))
	f.Add([]byte("\x89PNG\r\n\x1a\n\x00\x00\x00\x16eXIf" + tiff + "1234"))
	f.Add([]byte("RIFF\x22\x00\x00\x00WEBPEXIF\x16\x00\x00\x00" + tiff))
	f.Fuzz(func(t *testing.T, contents []byte) {
		p := Picture{model.Shape{C: 1, H: 2, W: 3}, []uint8{1, 2, 3, 4, 5, 6}}
		for kind := range exifFinders {
			if got := p.upright(orientation(kind, contents)); !slices.Equal(slices.Sorted(slices.Values(got.Pixels)), p.Pixels) {
				t.Errorf("got the pixels %v", got.Pixels)
			}
		}
	})
}

func BenchmarkPhotograph(b *testing.B) {
	photo := image.NewRGBA(image.Rect(0, 0, 500, 375))
	for i := range photo.Pix {
		photo.Pix[i] = uint8(i*i>>9&31 + i%4*60)
	}
	var file bytes.Buffer
	_ = jpeg.Encode(&file, photo, nil) // it goes to memory
	p, _ := Decode(file.Bytes())
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			_, _ = Decode(file.Bytes())
		}
	})
	b.Run("fit", func(b *testing.B) {
		for b.Loop() {
			Frame{Shape: model.Shape{C: 3, H: 224, W: 224}, Resize: "crop"}.Fit(p)
		}
	})
}
