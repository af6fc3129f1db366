// Package raster paints a plot's scene as a PNG file, with no browser. Every shape becomes polygons: a line is a
// rectangle for each of its pieces and a disc for each joint, and a text is the outlines of its letters in the Go font.
//
// It is apart from package plot to keep the fonts out of the page.
package raster

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"math"

	"golang.org/x/image/vector"

	"pith/internal/plot"
)

// scale is the pixels of the file for each unit of the scene, so that it is sharp on a dense screen and on paper.
const scale = 2

type polygon = []plot.Point

// canvas is a picture being painted.
type canvas struct {
	*image.RGBA
	rasterizer vector.Rasterizer
	typesetter
}

// PNG returns a scene on white.
func PNG(scene plot.Scene) ([]byte, error) {
	c := canvas{RGBA: image.NewRGBA(image.Rect(0, 0, int(scene.Width*scale), int(scene.Height*scale)))}
	draw.Draw(c.RGBA, c.Rect, image.White, image.Point{}, draw.Src)
	paper := plot.Paint{Colour: plot.Colour{RGB: 0xffffff}}
	for _, shape := range scene.Shapes {
		switch s := shape.(type) {
		case plot.Line:
			c.fill(s.Paint, stroke(dashes(s.Points, s.Dash), s.Width))
		case plot.Area:
			c.fill(s.Paint, s.Polygons)
		case plot.Marks:
			var marks []polygon
			for _, at := range s.Points {
				marks = append(marks, s.Marker.Outline(at, s.Radius))
			}
			c.fill(paper, rims(marks))
			c.fill(s.Paint, marks)
		case plot.Text:
			letters, err := c.outlines(s)
			if err != nil {
				return nil, err
			}
			if s.Halo {
				c.fill(paper, rims(letters))
			}
			c.fill(s.Paint, letters)
		}
	}
	var file bytes.Buffer
	err := png.Encode(&file, c.RGBA)
	return file.Bytes(), err
}

// fill paints the union of polygons that wind the same way. One that winds the other way is a hole.
func (c *canvas) fill(paint plot.Paint, polygons []polygon) {
	var bounds image.Rectangle
	for _, corners := range polygons {
		for _, p := range corners {
			x, y := int(p.X*scale), int(p.Y*scale)
			bounds = bounds.Union(image.Rect(x-1, y-1, x+2, y+2))
		}
	}
	if bounds = bounds.Intersect(c.Rect); bounds.Empty() {
		return
	}
	r := &c.rasterizer
	r.Reset(bounds.Dx(), bounds.Dy())
	for _, corners := range polygons {
		for i, p := range corners {
			if x, y := float32(p.X*scale-float64(bounds.Min.X)), float32(p.Y*scale-float64(bounds.Min.Y)); i == 0 {
				r.MoveTo(x, y)
			} else {
				r.LineTo(x, y)
			}
		}
		r.ClosePath()
	}
	rgb := paint.Colour.RGB
	r.Draw(c.RGBA, bounds, image.NewUniform(color.NRGBA{uint8(rgb >> 16), uint8(rgb >> 8), uint8(rgb), uint8(255 * (1 - paint.Fade))}), image.Point{})
}

// stroke returns the polygons that cover some lines, all clockwise.
func stroke(lines [][]plot.Point, width float64) (polygons []polygon) {
	for _, line := range lines {
		for i := 1; i < len(line); i++ {
			a, b := line[i-1], line[i]
			if length := math.Hypot(b.X-a.X, b.Y-a.Y); length > 0 {
				x, y := (b.Y-a.Y)/length*width/2, (a.X-b.X)/length*width/2
				polygons = append(polygons, polygon{{X: a.X + x, Y: a.Y + y}, {X: b.X + x, Y: b.Y + y}, {X: b.X - x, Y: b.Y - y}, {X: a.X - x, Y: a.Y - y}})
			}
			if i > 1 {
				polygons = append(polygons, plot.Marker(0).Outline(a, width/2))
			}
		}
	}
	return polygons
}

// rims returns the polygons that cover the edges of others.
func rims(polygons []polygon) []polygon {
	var edges [][]plot.Point
	for _, p := range polygons {
		if len(p) > 1 {
			edges = append(edges, append(p[:len(p):len(p)], p[0], p[1]))
		}
	}
	return stroke(edges, 2*plot.Rim)
}

// dashes cuts each piece of a line into dashes of a length, unless that is zero.
func dashes(line []plot.Point, dash float64) (cut [][]plot.Point) {
	if dash == 0 {
		return [][]plot.Point{line}
	}
	for i := 1; i < len(line); i++ {
		a, b := line[i-1], line[i]
		length := math.Hypot(b.X-a.X, b.Y-a.Y)
		for start := 0.0; start < length; start += 2 * dash {
			cut = append(cut, []plot.Point{between(a, b, start/length), between(a, b, min(start+dash, length)/length)})
		}
	}
	return cut
}

func between(a, b plot.Point, share float64) plot.Point {
	return plot.Point{X: a.X + (b.X-a.X)*share, Y: a.Y + (b.Y-a.Y)*share}
}
