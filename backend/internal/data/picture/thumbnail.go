package picture

import (
	"bytes"
	"image"
	"image/png"
	"sync"

	"pith/backend/internal/model"
)

// encoders keeps the compressors' memory, which is far more than a small picture's.
type encoders struct{ pool sync.Pool }

func (e *encoders) Get() *png.EncoderBuffer {
	buffer, _ := e.pool.Get().(*png.EncoderBuffer)
	return buffer
}

func (e *encoders) Put(buffer *png.EncoderBuffer) { e.pool.Put(buffer) }

var encoder = png.Encoder{CompressionLevel: png.BestSpeed, BufferPool: &encoders{}}

// Swapped returns a colour picture with red and blue exchanged, and any other as it is.
func (p Picture) Swapped() Picture { return p.recolour(p.Shape.C, p.Shape.C == 3) }

// Thumbnail returns the picture as a PNG file, scaled down if a side is longer than the given one. Of a picture that
// is neither grey nor in three colours, it draws the first channel.
func (p Picture) Thumbnail(side int) ([]byte, error) {
	if channels := p.Shape.C; channels != 1 && channels != 3 {
		first := make([]uint8, p.Shape.H*p.Shape.W)
		for i := range first {
			first[i] = p.Pixels[i*channels]
		}
		p.Shape.C, p.Pixels = 1, first
	}
	if longest := max(p.Shape.H, p.Shape.W); longest > side {
		shape := model.Shape{C: p.Shape.C, H: max(p.Shape.H*side/longest, 1), W: max(p.Shape.W*side/longest, 1)}
		p = Picture{shape, Frame{Shape: shape, Resize: "stretch"}.Fit(p)}
	}
	bounds := image.Rect(0, 0, p.Shape.W, p.Shape.H)
	var drawn image.Image = &image.Gray{Pix: p.Pixels, Stride: p.Shape.W, Rect: bounds}
	if p.Shape.C == 3 {
		colour := image.NewNRGBA(bounds)
		for i := range p.Shape.H * p.Shape.W {
			copy(colour.Pix[4*i:], p.Pixels[3*i:][:3])
			colour.Pix[4*i+3] = 0xff
		}
		drawn = colour
	}
	var file bytes.Buffer
	err := encoder.Encode(&file, drawn)
	return file.Bytes(), err
}
