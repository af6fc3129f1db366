package picture

import (
	"image"
	"image/draw"

	"pith/backend/internal/model"
)

// flatten returns the bytes of a decoded image, laid on a white canvas.
func flatten(decoded image.Image, canvas image.Rectangle) Picture {
	w, h := canvas.Dx(), canvas.Dy()
	if decoded.Bounds() == canvas {
		switch planes := decoded.(type) {
		case *image.Gray:
			p := Picture{model.Shape{C: 1, H: h, W: w}, make([]uint8, w*h)}
			for y := range h {
				copy(p.Pixels[y*w:][:w], planes.Pix[y*planes.Stride:])
			}
			return p
		case *image.YCbCr:
			if halved, ok := halvings[planes.SubsampleRatio]; ok {
				return fromYCbCr(planes, halved)
			}
		}
	}
	rgba := image.NewRGBA(canvas)
	draw.Draw(rgba, canvas, image.White, image.Point{}, draw.Src)
	draw.Draw(rgba, canvas, decoded, image.Point{}, draw.Over)
	pixels := rgba.Pix
	for i := range w * h {
		pixels[3*i], pixels[3*i+1], pixels[3*i+2] = pixels[4*i], pixels[4*i+1], pixels[4*i+2]
	}
	return Picture{model.Shape{C: 3, H: h, W: w}, pixels[:3*w*h]}
}

// halvings says, with a 1, along which axes the chroma planes have half the samples.
var halvings = map[image.YCbCrSubsampleRatio]image.Point{
	image.YCbCrSubsampleRatio444: {0, 0},
	image.YCbCrSubsampleRatio422: {1, 0},
	image.YCbCrSubsampleRatio440: {0, 1},
	image.YCbCrSubsampleRatio420: {1, 1},
}

// fromYCbCr converts to RGB as libjpeg does: a pixel's chroma is three parts of the nearest sample and one of the next
// nearest, along each axis. Go's own conversion repeats the nearest, which leaves steps at coloured edges.
func fromYCbCr(planes *image.YCbCr, halved image.Point) Picture {
	w, h := planes.Rect.Dx(), planes.Rect.Dy()
	nearest := func(i, side, halved int) (near, far int) {
		near = i >> halved
		return near, min(max(near+halved*(2*(i&1)-1), 0), (side-1)>>halved)
	}
	p := Picture{model.Shape{C: 3, H: h, W: w}, make([]uint8, 3*w*h)}
	samples := (w-1)>>halved.X + 1
	blues, reds := make([]int32, samples), make([]int32, samples)
	for y := range h {
		near, far := nearest(y, h, halved.Y)
		near, far = near*planes.CStride, far*planes.CStride
		for x := range samples {
			blues[x] = 3*int32(planes.Cb[near+x]) + int32(planes.Cb[far+x])
			reds[x] = 3*int32(planes.Cr[near+x]) + int32(planes.Cr[far+x])
		}
		row := p.Pixels[3*y*w:]
		for x, luma := range planes.Y[y*planes.YStride:][:w] {
			near, far := nearest(x, w, halved.X)
			half := int32(8 - x&1) // rounding alternates, so that it has no bias
			cb, cr := (3*blues[near]+blues[far]+half)>>4-128, (3*reds[near]+reds[far]+half)>>4-128
			grey := int32(luma)<<16 + 1<<15
			row[3*x], row[3*x+1], row[3*x+2] = clamp((grey+91881*cr)>>16), clamp((grey-22554*cb-46802*cr)>>16), clamp((grey+116130*cb)>>16)
		}
	}
	return p
}

func clamp(v int32) uint8 { return uint8(min(max(v, 0), 255)) }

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

// greyed returns the picture in one channel if that loses nothing.
func (p Picture) greyed() Picture {
	for i := 0; p.Shape.C == 3 && i < len(p.Pixels); i += 3 {
		if p.Pixels[i] != p.Pixels[i+1] || p.Pixels[i] != p.Pixels[i+2] {
			return p
		}
	}
	return p.recolour(1, false)
}

// recolour returns a picture of one or three channels in that many, with red and blue swapped if bgr is set.
func (p Picture) recolour(channels int, bgr bool) Picture {
	from := p.Shape.C
	if from == channels && !bgr {
		return p
	}
	area := p.Shape.H * p.Shape.W
	out := Picture{model.Shape{C: channels, H: p.Shape.H, W: p.Shape.W}, make([]uint8, 0, channels*area)}
	for i := range area {
		pixel := p.Pixels[i*from:]
		r, g, b := pixel[0], pixel[from/2], pixel[from-1]
		switch {
		case channels == 1: // ITU-R 601 luma, in 16-bit fixed point
			out.Pixels = append(out.Pixels, uint8((19595*int(r)+38470*int(g)+7471*int(b)+1<<15)>>16))
		case bgr:
			out.Pixels = append(out.Pixels, b, g, r)
		default:
			out.Pixels = append(out.Pixels, r, g, b)
		}
	}
	return out
}
