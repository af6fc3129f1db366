package inspect

import (
	"image"
	"image/color"
	"image/png"
	"math"
	"strings"
)

// Scale turns numbers into colours. Its palette has a clear colour for gaps, and then the shades from low to high.
type Scale struct {
	// Words says how to read it.
	Words   string
	palette color.Palette
	signed  bool
}

// shades is odd, so that a signed scale has one for zero.
const shades = 255

func newScale(words string, signed bool, stops ...color.NRGBA) Scale {
	s := Scale{Words: words, palette: color.Palette{color.NRGBA{}}, signed: signed}
	for shade := range shades {
		at := float64(shade) / (shades - 1) * float64(len(stops)-1)
		stop := min(int(at), len(stops)-2)
		a, b := stops[stop], stops[stop+1]
		blend := func(a, b uint8) uint8 {
			return uint8(math.Round(float64(a) + (at-float64(stop))*(float64(b)-float64(a))))
		}
		s.palette = append(s.palette, color.NRGBA{blend(a.R, b.R), blend(a.G, b.G), blend(a.B, b.B), blend(a.A, b.A)})
	}
	return s
}

// Diverging is for numbers of both signs. Blue and orange stay apart in every common kind of colour blindness.
func Diverging() Scale {
	return newScale("blue is negative, white is zero and orange is positive", true,
		color.NRGBA{13, 60, 130, 255}, color.NRGBA{90, 155, 212, 255}, color.NRGBA{240, 240, 238, 255}, color.NRGBA{240, 160, 70, 255}, color.NRGBA{160, 62, 0, 255})
}

// Sequential is for numbers that are never negative. It grows steadily lighter, so it needs no sense of hue at all.
func Sequential() Scale {
	return newScale("dark blue is zero and yellow is the largest", false,
		color.NRGBA{24, 22, 66, 255}, color.NRGBA{48, 88, 140, 255}, color.NRGBA{36, 150, 140, 255}, color.NRGBA{130, 205, 90, 255}, color.NRGBA{252, 235, 80, 255})
}

// Binary tells zeros from the rest. They let the page show through, so they recede on a light one and on a dark one.
func Binary() Scale {
	return newScale("green is a weight and grey is a zero", false, color.NRGBA{128, 128, 128, 56}, color.NRGBA{13, 148, 136, 255})
}

// canvas returns a clear picture.
func (s Scale) canvas(width, height int) *image.Paletted {
	return image.NewPaletted(image.Rect(0, 0, width, height), s.palette)
}

// paint fills a square with the shade of x, where peak is the end of the scale.
func (s Scale) paint(canvas *image.Paletted, left, top, side int, x, peak float32) {
	share := 0.0
	if peak > 0 {
		share = float64(x) / float64(peak)
	}
	if s.signed {
		share = (share + 1) / 2
	}
	for i := range side * side {
		canvas.SetColorIndex(left+i%side, top+i/side, 1+uint8(math.Round(share*(shades-1))))
	}
}

// encode returns a picture's PNG file.
func encode(picture image.Image) string {
	var file strings.Builder
	_ = png.Encode(&file, picture) // a builder takes anything, and no picture here is empty
	return file.String()
}
