package data

import (
	"fmt"
	"image"
	"math"
	"slices"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"

	"pith/backend/internal/model"
)

// For returns the data as a valid model takes it: images in its shape and order of colours, and labels that count
// its outputs. Classes match by name, or by index where the model or the source has no names. Parts that need no
// change are shared, and Notes gains a line for each assumption.
func (d *Data) For(m *model.Model) (*Data, error) {
	out := d.clone()
	places, err := out.adoptClasses(m)
	if err != nil {
		return nil, err
	}
	for _, part := range []**Images{&out.Train, &out.Val, &out.Test} {
		if *part, err = (*part).relabel(places).Fit(m.Input); err != nil {
			return nil, err
		}
	}
	if from, to := d.Shape(), m.Input.Shape; from != to {
		how := ""
		if from.H != to.H || from.W != to.W {
			how = fmt.Sprintf(", with resize=%q", m.Input.Resize)
		}
		out.note("the images are fitted from %v to the model's %v%s", from, to, how)
	}
	return out, nil
}

// adoptClasses gives d the model's classes, and returns the new label for each old one.
func (d *Data) adoptClasses(m *model.Model) ([]int32, error) {
	const wayOut = "use load_model(..., head_for=data) for a new one"
	have, want := d.Classes, m.Classes
	if len(want) == 0 {
		want = numbers(m.Outputs())
	}
	byIndex := matchByIndex(have, want)
	// Labels with no names show only how many classes there are at least: an evaluation set may lack the last ones.
	mayBeShort := d.Train == nil && unnamed(have)
	places, missing := matchClasses(have, want, d.Train, d.Val, d.Test)
	switch {
	case len(have) != len(want) && (missing != "" || byIndex && !mayBeShort):
		return nil, fmt.Errorf("data has %d classes, but the model's head has %d; %s", len(have), len(want), wayOut)
	case missing != "":
		return nil, fmt.Errorf("data has the class %q, but the model's head has no output of that name; %s, or classes= to rename its outputs", missing, wayOut)
	case slices.Equal(have, want):
	case byIndex && unnamed(have):
		d.note("the data's %d classes have no names, so they match the model's %d outputs by index", len(have), len(want))
	case byIndex:
		d.note("the model's outputs have no names, so they match the data's classes by index")
		return places, nil
	case len(have) < len(want):
		d.note("the data has %d of the model's %d classes, matched by name", len(have), len(want))
	}
	d.Classes = want
	return places, nil
}

// Fit returns the images in the input's shape and order of colours. It returns s itself if that changes nothing.
func (s *Images) Fit(in model.Input) (*Images, error) {
	if s == nil || s.Shape == in.Shape && (in.Shape.C != 3 || in.Color != "bgr") {
		return s, nil
	}
	if err := canFit(s.Shape, in); err != nil {
		return nil, err
	}
	if err := fitsMemory(s.Count(), in.Shape); err != nil {
		return nil, fmt.Errorf("the model takes larger images than the data has: %w; use data.sample(train=N, val=N)", err)
	}
	out := &Images{Shape: in.Shape, Pixels: make([]uint8, 0, s.Count()*in.Shape.Len()), Labels: s.Labels, original: s}
	picture := image.NewRGBA(image.Rect(0, 0, s.Shape.W, s.Shape.H))
	for i := range s.Count() {
		pixels, channels := s.image(i), s.Shape.C
		for p := range s.Shape.H * s.Shape.W {
			pixel := pixels[p*channels:]
			copy(picture.Pix[4*p:], []uint8{pixel[0], pixel[1%channels], pixel[2%channels], 255})
		}
		out.Pixels = appendFitted(out.Pixels, picture, in)
	}
	return out, nil
}

func canFit(from model.Shape, in model.Input) error {
	for _, channels := range []int{from.C, in.Shape.C} {
		if channels != 1 && channels != 3 {
			return fmt.Errorf("images of the shape %v cannot be fitted to the model's %v: only grey and colour images can be converted", from, in.Shape)
		}
	}
	if placements[in.Resize] == nil {
		return fmt.Errorf("resize must be crop, stretch or pad, not %q", in.Resize)
	}
	return nil
}

// centralShare is the part of a picture's shorter side that "crop" keeps: 224 of 256, as on ImageNet.
const centralShare = 0.875

// placements says how much each way of resizing scales a picture, given the scales that would make each of its sides
// fit exactly. The scaled picture is then centred on a black frame.
var placements = map[string]func(across, down float64) (float64, float64){
	"stretch": func(across, down float64) (float64, float64) { return across, down },
	"pad":     func(across, down float64) (float64, float64) { return min(across, down), min(across, down) },
	"crop": func(across, down float64) (float64, float64) {
		scale := max(across, down) / centralShare
		return scale, scale
	},
}

// appendFitted adds an opaque picture to pixels, as the input takes it.
func appendFitted(pixels []uint8, picture *image.RGBA, in model.Input) []uint8 {
	if frame := image.Rect(0, 0, in.Shape.W, in.Shape.H); picture.Rect != frame {
		picture = resample(picture, frame, in.Resize)
	}
	for p := 0; p < len(picture.Pix); p += 4 {
		r, g, b := picture.Pix[p], picture.Pix[p+1], picture.Pix[p+2]
		switch {
		case in.Shape.C == 1: // ITU-R 601 luma, in 16-bit fixed point
			pixels = append(pixels, uint8((19595*int(r)+38470*int(g)+7471*int(b)+1<<15)>>16))
		case in.Color == "bgr":
			pixels = append(pixels, b, g, r)
		default:
			pixels = append(pixels, r, g, b)
		}
	}
	return pixels
}

// resample scales with a triangle filter that widens as the picture shrinks, so that every pixel counts. Sizes and
// offsets are whole pixels, rounded as torchvision's Resize and CenterCrop round them.
func resample(picture *image.RGBA, frame image.Rectangle, resize string) *image.RGBA {
	place := func(side, frameSide int, scale float64) (exact, offset float64) {
		scaled := max(math.Floor(float64(side)*scale+1e-6), 1)
		return scaled / float64(side), math.RoundToEven((float64(frameSide) - scaled) / 2)
	}
	w, h := picture.Rect.Dx(), picture.Rect.Dy()
	across, down := placements[resize](float64(frame.Dx())/float64(w), float64(frame.Dy())/float64(h))
	across, left := place(w, frame.Dx(), across)
	down, top := place(h, frame.Dy(), down)
	out := image.NewRGBA(frame)
	draw.BiLinear.Transform(out, f64.Aff3{across, 0, left, 0, down, top}, picture, picture.Rect, draw.Src, nil)
	return out
}
