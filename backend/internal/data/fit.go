package data

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"pith/backend/internal/data/cache"
	"pith/backend/internal/data/picture"
	"pith/backend/internal/model"
)

// Watch can stop slow work on images, and hears how far it is. Its zero value does neither.
type Watch struct {
	Context context.Context
	// Progress is called from one goroutine at a time. The last call for a piece of work has done equal to total.
	Progress func(what string, done, total int64)
}

func (w Watch) context() context.Context { return cmp.Or(w.Context, context.Background()) }

// For returns the data as a valid model takes it: images in its shape and order of colours, and labels that count
// its outputs. Classes match by name, or by index where the source numbers them. Parts that need no change are
// shared, and Notes gains a line for each assumption.
func (d *Data) For(m *model.Model) (*Data, error) { return Watch{}.For(d, m) }

// For is Data.For, watched. So is a later call of Fit or ForCropping on a list that it fitted.
func (w Watch) For(d *Data, m *model.Model) (*Data, error) {
	out := d.clone()
	places, err := out.adoptClasses(m)
	if err != nil {
		return nil, err
	}
	for _, part := range []**Images{&out.Train, &out.Val, &out.Test} {
		if *part, err = w.Fit((*part).relabel(places), m.Input); err != nil {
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

// Fit returns the images in the input's shape and order of colours, made from their originals. It returns s itself if
// that changes nothing.
func (s *Images) Fit(in model.Input) (*Images, error) { return Watch{}.Fit(s, in) }

// Fit is Images.Fit, watched.
func (w Watch) Fit(s *Images, in model.Input) (*Images, error) { return w.fit(s, picture.FrameOf(in)) }

// ForCropping returns every whole picture in the input's channels and order of colours, for random crops to be cut
// from. Photographs are stretched to the input's size divided by 0.875, and Aspects has their true proportions.
// Pictures that all have one size keep it, with nil Aspects, unless they are photographs that are larger than that.
func (s *Images) ForCropping(in model.Input) (*Images, error) { return Watch{}.ForCropping(s, in) }

// ForCropping is Images.ForCropping, watched.
func (w Watch) ForCropping(s *Images, in model.Input) (*Images, error) {
	if s == nil {
		return nil, nil
	}
	return w.PartForCropping(s, s, in)
}

// PartForCropping returns some of a list's images as ForCropping gives them for the whole list, and fits no others.
func (w Watch) PartForCropping(s, whole *Images, in model.Input) (*Images, error) {
	frame := picture.FrameOf(in).Whole()
	own, same := cmp.Or(whole.original, whole).Shape, true
	if whole.photos != nil {
		own, same = commonShape(whole.photos)
		same = same && own.H <= frame.Shape.H && own.W <= frame.Shape.W
	}
	if same {
		frame.Shape.H, frame.Shape.W = own.H, own.W
		return w.fit(s, frame)
	}
	out, err := w.fit(s, frame)
	if err != nil {
		return nil, err
	}
	for _, p := range out.photos {
		out.Aspects = append(out.Aspects, float32(p.Shape.W)/float32(p.Shape.H))
	}
	return out, nil
}

// fit returns a list with Pixels. For photographs it is always a new one, without Aspects.
func (w Watch) fit(s *Images, frame picture.Frame) (*Images, error) {
	if s == nil {
		return nil, nil
	}
	if w.Context == nil {
		w = s.watch
	}
	out := &Images{Shape: frame.Shape, Labels: s.Labels, names: s.names, photos: s.photos, frame: frame, cache: s.cache, watch: w}
	// source has the wanted pixels if ready is set, and otherwise is what they are made from.
	source, ready := s, s.frame == frame
	if s.photos == nil {
		out.original = cmp.Or(s.original, s)
		if !ready {
			source, ready = out.original, frame.Keeps(out.original.Shape)
		}
	}
	switch {
	case ready && source.rows == nil && source == s && s.photos == nil:
		return s, nil
	case ready && source.rows == nil:
		out.Pixels, out.file = source.Pixels, source.file
		return out, nil
	case !ready:
		if err := frame.Check(source.Shape); err != nil {
			return nil, err
		}
	}
	blob, err := w.makePixels(source, frame, ready)
	if err != nil {
		return nil, err
	}
	return out.hold(blob), nil
}

// makePixels returns a list's images in a frame, from the cache if they are there. If ready is set it only gathers them.
func (w Watch) makePixels(s *Images, frame picture.Frame, ready bool) (*cache.Blob, error) {
	size := int64(s.Count()) * int64(frame.Shape.Len())
	// What is small and quick to make again is not worth a file.
	key, decodes := "", s.photos != nil && !ready
	if decodes {
		key = photoKey(s.photos, frame)
	} else if s.cache.Large(size) {
		key = cache.Key("fitted", s.pixelKey(), frame, ready)
	}
	if blob, ok := s.cache.Recall(w.context(), key, new(bool)); ok && blob.Len() == size {
		return blob, nil
	}
	writer := s.cache.NewWriter()
	defer writer.Discard()
	if err := writer.Expect(size); err != nil {
		return nil, fmt.Errorf("%d images of the shape %v: %w; or use data.sample(train=N, val=N)", s.Count(), frame.Shape, err)
	}
	err := inOrder(w, fmt.Sprintf("fitting images to %v", frame.Shape), s.Count(), func(i int) ([]uint8, error) {
		if decodes {
			return s.photos[i].fit(frame)
		}
		pixels := make([]uint8, s.Shape.Len())
		if err := s.Read(pixels, []int32{int32(i)}); err != nil || ready {
			return pixels, err
		}
		return frame.Fit(picture.Picture{Shape: s.Shape, Pixels: pixels}), nil
	}, func(pixels []uint8) error {
		_, err := writer.Write(pixels)
		return err
	})
	if err != nil {
		return nil, err
	}
	blob, err := writer.Finish(key != "")
	if err == nil && key != "" {
		s.cache.Remember(key, blob, true)
	}
	return blob, err
}

// inOrder does count pieces of work on all cores, and passes their results to use in order. Only a few wait at a time.
func inOrder[T any](w Watch, what string, count int, work func(i int) (T, error), use func(T) error) error {
	type result struct {
		value T
		err   error
	}
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	ctx, cancel := context.WithCancel(w.context())
	defer cancel()
	start := func(i int) chan result {
		done := make(chan result, 1)
		go func() {
			cores <- struct{}{}
			defer func() { <-cores }()
			r := result{err: ctx.Err()}
			if r.err == nil {
				r.value, r.err = work(i)
			}
			done <- r
		}()
		return done
	}
	if w.Progress != nil {
		defer w.Progress(what, int64(count), int64(count))
	}
	var waiting []chan result
	for i := range count {
		for len(waiting) < 8*cap(cores) && i+len(waiting) < count {
			waiting = append(waiting, start(i+len(waiting)))
		}
		r := <-waiting[0]
		if waiting = slices.Delete(waiting, 0, 1); r.err == nil {
			r.err = use(r.value)
		}
		if r.err != nil {
			return r.err
		}
		if w.Progress != nil {
			w.Progress(what, int64(i), int64(count))
		}
	}
	return nil
}

// ReadImage decodes a picture as picture.Decode does, and returns it as a list of one image that the input takes, with
// the label 0. The caller adds the file's name to an error.
func ReadImage(contents []byte, in model.Input) (*Images, error) {
	p, err := picture.Decode(contents)
	if err != nil {
		return nil, err
	}
	return FitPicture(p, in)
}

// FitPicture is ReadImage for a picture that is decoded already.
func FitPicture(p picture.Picture, in model.Input) (*Images, error) {
	frame := picture.FrameOf(in)
	if err := frame.Check(p.Shape); err != nil {
		return nil, err
	}
	return &Images{Shape: in.Shape, Pixels: frame.Fit(p), Labels: []int32{0}}, nil
}
