package raster

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"testing"

	"pith/internal/plot"
)

func TestShapesLandWhereTheSceneSays(t *testing.T) {
	blue, half := plot.Paint{Colour: plot.Colour{RGB: 0x0000ff}}, plot.Paint{Fade: 0.5}
	at := func(xy ...float64) (points []plot.Point) {
		for i := 0; i < len(xy); i += 2 {
			points = append(points, plot.Point{X: xy[i], Y: xy[i+1]})
		}
		return points
	}
	file, err := PNG(plot.Scene{Width: 200, Height: 100, Shapes: []plot.Shape{
		plot.Line{Paint: blue, Points: at(10, 90, 10, 10, 10, 90, 60, 90), Width: 2}, // a spike goes back over itself
		plot.Line{Paint: blue, Points: at(20, 5, 60, 5), Width: 2, Dash: 4},
		plot.Area{Paint: half, Polygons: [][]plot.Point{at(20, 20, 40, 20, 40, 40, 20, 40), at(-50, -50, 3, -50, 3, 3, -50, 3)}},
		plot.Marks{Paint: blue, Points: at(30, 30), Marker: 1, Radius: 3},
		plot.Text{Paint: blue, Text: "O", At: plot.Point{X: 150, Y: 80}, Align: 0.5, Size: 80},
	}})
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(file))
	if err != nil || picture.Bounds() != image.Rect(0, 0, 400, 200) {
		t.Fatal(err)
	}
	inked, white, grey := color.RGBA{0, 0, 255, 255}, color.RGBA{255, 255, 255, 255}, color.RGBA{128, 128, 128, 255}
	for what, c := range map[string]struct {
		x, y int
		want color.RGBA
	}{
		"the spike": {10, 11, inked}, "the corner": {10, 90, inked}, "beside the line": {13, 50, white}, "a dash": {22, 5, inked}, "a gap": {26, 5, white},
		"the area": {22, 22, grey}, "an area off the edge": {1, 1, grey}, "the mark": {30, 30, inked}, "its rim": {33, 30, white},
		"the letter": {126, 51, inked}, "its hole": {150, 51, white},
	} {
		got := color.RGBAModel.Convert(picture.At(c.x*scale+1, c.y*scale)).(color.RGBA)
		if got != c.want {
			t.Errorf("%s is %v, not %v", what, got, c.want)
		}
	}
}
