package raster

import (
	"math"
	"slices"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"

	"pith/internal/plot"
)

// em is the size at which letters are read from the font, before they are scaled.
const em = 1024

// typesetter turns text into polygons.
type typesetter struct {
	regular, bold *sfnt.Font
	buffer        sfnt.Buffer
}

func (t *typesetter) font(bold bool) (_ *sfnt.Font, err error) {
	parsed, file := &t.regular, goregular.TTF
	if bold {
		parsed, file = &t.bold, gobold.TTF
	}
	if *parsed == nil {
		*parsed, err = sfnt.Parse(file)
	}
	return *parsed, err
}

// outlines returns the letters of a text, in their place. One that the font lacks is a box.
func (t *typesetter) outlines(text plot.Text) ([]polygon, error) {
	f, err := t.font(text.Bold)
	if err != nil {
		return nil, err
	}
	var letters []polygon
	var pen fixed.Int26_6
	for _, r := range text.Text {
		glyph, err := f.GlyphIndex(&t.buffer, max(r, ' '))
		if err != nil {
			return nil, err
		}
		segments, err := f.LoadGlyph(&t.buffer, glyph, fixed.I(em), nil)
		if err != nil {
			return nil, err
		}
		letters = append(letters, flatten(segments, pen)...)
		advance, err := f.GlyphAdvance(&t.buffer, glyph, fixed.I(em), font.HintingNone)
		if err != nil {
			return nil, err
		}
		pen += advance
	}
	sin, cos := math.Sincos(-text.Tilt * math.Pi / 180)
	size := text.Size / float64(fixed.I(em))
	for _, corners := range letters {
		for i, p := range corners {
			x, y := (p.X-text.Align*float64(pen))*size, p.Y*size
			corners[i] = plot.Point{X: text.At.X + x*cos - y*sin, Y: text.At.Y + x*sin + y*cos}
		}
	}
	return letters, nil
}

// flatten returns a letter's contours, moved to the pen, with each Bézier curve as a few straight pieces.
func flatten(segments sfnt.Segments, pen fixed.Int26_6) (contours []polygon) {
	const pieces = 4
	for _, s := range segments {
		var controls []plot.Point
		for _, p := range s.Args[:max(int(s.Op), 1)] { // An op's number is its degree.
			controls = append(controls, plot.Point{X: float64(pen + p.X), Y: float64(p.Y)})
		}
		if s.Op == sfnt.SegmentOpMoveTo {
			contours = append(contours, controls)
			continue
		}
		contour := &contours[len(contours)-1]
		controls = slices.Insert(controls, 0, (*contour)[len(*contour)-1])
		for piece := 1.0; piece <= pieces; piece++ {
			points := slices.Clone(controls)
			for n := len(points) - 1; n > 0; n-- { // de Casteljau's rule
				for i := range n {
					points[i] = between(points[i], points[i+1], piece/pieces)
				}
			}
			*contour = append(*contour, points[0])
		}
	}
	return contours
}
