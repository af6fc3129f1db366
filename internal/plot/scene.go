package plot

import (
	"fmt"
	"math"
)

// Scene is a picture as shapes, from the back to the front. Its unit is a CSS pixel, and y grows downwards.
type Scene struct {
	Width, Height float64
	// Title names the picture for those who cannot see it.
	Title  string
	Shapes []Shape
}

func (s *Scene) add(shapes ...Shape) { s.Shapes = append(s.Shapes, shapes...) }

// Point is a position in a scene.
type Point struct{ X, Y float64 }

// Shape is a Line, an Area, Marks or a Text.
type Shape interface{ write(w *writer) }

// Paint is what every shape has.
type Paint struct {
	// Class says what the shape is, for the style sheet.
	Class  string
	Colour Colour
	// Fade is how much shows through, from 0 to 1.
	Fade float64
}

// Line joins points. A Dash above zero is the length of its dashes, and of the gaps between them.
type Line struct {
	Paint
	Points      []Point
	Width, Dash float64
}

// Area fills polygons.
type Area struct {
	Paint
	Polygons [][]Point
}

// Marks puts a marker on each of some points, with a rim of the background's colour.
type Marks struct {
	Paint
	Points []Point
	Marker Marker
	Radius float64
	// Tip is shown when the pointer rests there, in a picture that has no script.
	Tip string
}

// Text is one line of text, whose baseline passes through At.
type Text struct {
	Paint
	Text string
	At   Point
	// Align is the share of the text that lies before At: 0, 0.5 or 1.
	Align, Size float64
	// Tilt turns the text anticlockwise about At, in degrees.
	Tilt float64
	// Halo clears the background around the letters.
	Bold, Halo bool
}

// Rim is the width of the rim of a mark, and of the halo of a text.
const Rim = 1.5

// Colour is a colour on white. On a page, the style sheet gives its class the colour of the theme.
type Colour struct {
	class string
	RGB   uint32
}

var (
	ink   = Colour{"tone-ink", 0x1d2528}
	soft  = Colour{"tone-soft", 0x5f6b70}
	faint = Colour{"tone-faint", 0x8a9599}
	rule  = Colour{"tone-rule", 0xe0e3de}
)

// palette has four colours of Okabe and Ito's and two of Paul Tol's: those that stand out from white.
var palette = [...]uint32{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0x332288, 0x555555}

// Class returns the CSS class that colours the series with that number.
func Class(series int) string { return fmt.Sprint("series-", series%len(palette)) }

func colourOf(series int) Colour { return Colour{Class(series), palette[series%len(palette)]} }

// Marker is the shape of a mark, so that series differ without their colours.
type Marker int

// markers describes each as a regular polygon, or as a star whose every other corner is drawn in. There is one more of
// them than of colours, so a pair comes again only after 42 series.
var markers = [...]struct {
	corners           int
	turn, size, inner float64
}{
	{16, 0, 1, 1}, {4, 45, 1.25, 1}, {3, 0, 1.45, 1}, {4, 0, 1.3, 1}, {3, 180, 1.45, 1}, {10, 0, 1.55, 0.5}, {8, 45, 1.55, 0.45},
}

func markerOf(series int) Marker { return Marker(series % len(markers)) }

// Outline returns the corners of a marker, clockwise. Markers of one radius have about the same area.
func (m Marker) Outline(at Point, radius float64) []Point {
	shape := markers[m]
	corners := make([]Point, shape.corners)
	for i := range corners {
		reach := radius * shape.size
		if i%2 == 1 {
			reach *= shape.inner
		}
		sin, cos := math.Sincos((shape.turn/360 + float64(i)/float64(shape.corners)) * 2 * math.Pi)
		corners[i] = Point{at.X + reach*sin, at.Y - reach*cos}
	}
	return corners
}

// box is an upright rectangle.
type box struct{ left, top, right, bottom float64 }

func (b box) width() float64 { return b.right - b.left }

func (b box) corners() []Point {
	return []Point{{b.left, b.top}, {b.right, b.top}, {b.right, b.bottom}, {b.left, b.bottom}}
}

func (b box) overlaps(other box) bool {
	return b.left < other.right && other.left < b.right && b.top < other.bottom && other.top < b.bottom
}

func around(at Point, reach float64) box {
	return box{at.X - reach, at.Y - reach, at.X + reach, at.Y + reach}
}
