package data

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"pith/backend/internal/data/cache"
	"pith/backend/internal/data/format"
	"pith/backend/internal/data/picture"
	"pith/backend/internal/model"
)

// photo is an encoded picture that has been decoded once.
type photo struct {
	file *format.File
	facts
}

// facts is what decoding a file showed.
type facts struct {
	// Stamp is the SHA-256 of the file's stamp, and Sum that of its contents.
	Stamp, Sum [sha256.Size]byte
	Shape      model.Shape
	// Problem says why it cannot be decoded.
	Problem string
}

func stampOf(file *format.File) [sha256.Size]byte { return sha256.Sum256([]byte(file.Stamp())) }

// examine decodes a file in full, since a header says nothing of the rest.
func examine(file *format.File) (f facts, p picture.Picture) {
	contents, err := file.ReadPicture()
	// Without a stamp it is tried again next time: a permission can change while the file does not.
	if err == nil || errors.Is(err, picture.ErrFormat) {
		f.Stamp = stampOf(file)
	}
	if err == nil {
		p, err = picture.Decode(contents)
	}
	if f.Sum, f.Shape = sha256.Sum256(contents), p.Shape; err != nil {
		f.Problem = err.Error()
	}
	return f, p
}

// fit decodes the photograph again, for another frame.
func (p photo) fit(frame picture.Frame) ([]uint8, error) {
	now, decoded := examine(p.file)
	if now.Sum != p.Sum || now.Problem != "" {
		return nil, fmt.Errorf("%s has changed since it was loaded (%s); run load_data again", p.file.Name, cmp.Or(now.Problem, "it is another picture"))
	}
	return frame.Fit(decoded), nil
}

// photoKey identifies the pixels that photographs give in a frame, by their contents.
func photoKey(photos []photo, frame picture.Frame) string {
	h := sha256.New()
	for i := range photos {
		h.Write(photos[i].Sum[:])
	}
	return cache.Key("photos", h.Sum(nil), frame)
}

// commonShape returns the size of the first photograph with the most channels of any, and whether all have that size.
func commonShape(photos []photo) (shape model.Shape, same bool) {
	for _, p := range photos {
		if shape.C == 0 {
			shape, same = p.Shape, true
		}
		shape.C, same = max(shape.C, p.Shape.C), same && p.Shape.H == shape.H && p.Shape.W == shape.W
	}
	return shape, same
}

// defaultSize is the size of photographs where a request gives none.
var defaultSize = [2]int{224, 224}

// frameFor returns the frame of a model that is built on some pictures. Small ones of a single size, such as MNIST's
// saved as PNG files, keep it unless the request gives another.
func (r Request) frameFor(photos []photo) picture.Frame {
	size := cmp.Or(r.Size, defaultSize)
	frame := picture.Frame{Shape: model.Shape{C: 3, H: size[0], W: size[1]}, Resize: cmp.Or(r.Resize, "crop")}
	own, same := commonShape(photos)
	if same && (size == [2]int{own.H, own.W} || r.Size == [2]int{} && own.H <= size[0] && own.W <= size[1]) {
		frame.Shape = own
	}
	return frame
}

// survey is what the cache remembers of a part's files. Its blob holds the readable ones in the frame.
type survey struct {
	Frame picture.Frame
	Files []facts
}

// decode returns the readable pictures of a part in a frame, and a problem for each of the others. A zero frame leaves
// the choice to frameFor. One pass both checks and fits them, and it reads only the files that have changed.
func (l *loader) decode(part *format.Part, frame picture.Frame) (*Images, []string, error) {
	key, free := cache.Key("survey", part.Name, part.Pictures[0].Folder(), frame), frame == picture.Frame{}
	if free {
		key = cache.Key(key, l.Size, l.frameFor(nil))
	}
	var last survey
	blob, ok := l.disk.Cache.Recall(l.watch.Context, key, &last)
	if !ok {
		if last = (survey{Frame: frame}); free {
			last.Frame = l.guessFrame(part.Pictures)
		}
	}
	found := last
	changed := !slices.EqualFunc(last.Files, part.Pictures, func(f facts, file format.File) bool { return f.Stamp == stampOf(&file) })
	if changed {
		var err error
		if found, blob, err = l.update(last, blob, part); err != nil {
			return nil, nil, err
		}
	}
	s := (&Images{Shape: found.Frame.Shape, frame: found.Frame, cache: l.disk.Cache}).hold(blob)
	var problems []string
	for i, f := range found.Files {
		if f.Problem != "" {
			problems = append(problems, format.Skipped(part.Pictures[i].Name, f.Problem))
		} else {
			s.photos, s.Labels = append(s.photos, photo{&part.Pictures[i], f}), append(s.Labels, part.Labels[i])
			s.names = append(s.names, part.Pictures[i].Name)
		}
	}
	if s.Count() == 0 {
		return nil, nil, format.NoneReadable(part.Name, problems)
	}
	if right := l.frameFor(s.photos); free && right != found.Frame {
		var err error
		if blob, err = l.watch.makePixels(s, right, false); err != nil {
			return nil, nil, err
		}
		found.Frame, s.frame, s.Shape, changed = right, right, right.Shape, true
		s.hold(blob)
	}
	if changed {
		l.disk.Cache.Remember(key, blob, found)
	}
	// Where the frame changed nothing, its pixels are as good as the files.
	if own, same := commonShape(s.photos); same && !s.frame.Scales(own) && own.C <= s.Shape.C {
		s.photos, s.frame = nil, picture.Frame{}
	}
	return s, problems, nil
}

// guessFrame goes by a few of the files. A wrong guess costs a second pass.
func (l *loader) guessFrame(files []format.File) picture.Frame {
	const enough = 8
	var photos []photo
	for i := 0; i < len(files) && (photos == nil || l.frameFor(photos) != l.frameFor(nil)); i += 1 + len(files)/enough {
		if f, _ := examine(&files[i]); f.Problem == "" {
			photos = append(photos, photo{facts: f})
		}
	}
	return l.frameFor(photos)
}

// update surveys a part's files, and takes what it can from the last survey and its pixels.
func (l *loader) update(last survey, pixels *cache.Blob, part *format.Part) (survey, *cache.Blob, error) {
	type known struct {
		facts
		offset int64
	}
	size := last.Frame.Shape.Len()
	earlier, offset := map[[sha256.Size]byte]known{}, int64(0)
	for _, f := range last.Files {
		if earlier[f.Stamp] = (known{f, offset}); f.Problem == "" {
			offset += int64(size)
		}
	}
	writer := l.disk.Cache.NewWriter()
	defer writer.Discard()
	if err := writer.Expect(int64(len(part.Pictures)) * int64(size)); err != nil {
		return survey{}, nil, fmt.Errorf("%s: %w; or give a smaller size", part.Name, err)
	}
	type fitted struct {
		facts
		pixels []uint8
	}
	found := survey{Frame: last.Frame}
	err := inOrder(l.watch, "decoding "+part.Name, len(part.Pictures), func(i int) (out fitted, err error) {
		if k, ok := earlier[stampOf(&part.Pictures[i])]; ok {
			if out.facts = k.facts; k.Problem == "" {
				out.pixels = make([]uint8, size)
				_, err = pixels.ReadAt(out.pixels, k.offset)
			}
			return out, err
		}
		var p picture.Picture
		if out.facts, p = examine(&part.Pictures[i]); out.Problem == "" {
			out.pixels = last.Frame.Fit(p)
		}
		return out, nil
	}, func(f fitted) error {
		found.Files = append(found.Files, f.facts)
		_, err := writer.Write(f.pixels)
		return err
	})
	if err != nil {
		return survey{}, nil, err
	}
	blob, err := writer.Finish(true)
	return found, blob, err
}
