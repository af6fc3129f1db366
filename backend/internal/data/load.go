package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"pith/backend/internal/data/cache"
	"pith/backend/internal/data/format"
	"pith/backend/internal/data/picture"
)

// Request says what to load, and what may be touched to do so.
type Request struct {
	// Source is the name of a set, or a file or folder. Without it, Val alone gives data for evaluation.
	Source string
	// Val and Test are names or paths too. Each takes its own part of a source, or else the other's.
	Val, Test string
	// ValFraction, in place of Val, sets that share of the training images aside.
	ValFraction float64
	// Size (height, width) and Resize are what a model built on photographs will take. Zero values mean the defaults.
	Size   [2]int
	Resize string
	// Seed decides which images are set aside, and which Data.Sample draws.
	Seed int64

	// Folders are searched for a named set, in order, ahead of the cache.
	Folders []string
	// Cache is the folder that downloads and decoded images go to. Empty means pith/data in the user's cache.
	Cache string
	// Offline forbids downloads.
	Offline bool
	// Resolve returns the real place of a path, or an error if it may not be read. It is asked before every look at
	// a file or folder that Source, Val, Test or Folders leads to, with that path or one joined to it. Only the
	// fixed places of named sets, in the cache and among the system's packages, are read without it.
	// Nil permits everything, and starts relative paths at the working folder.
	Resolve func(path string) (string, error)
	// Progress, if set, hears how many bytes of a file have been read or downloaded, or how many pictures decoded.
	Progress func(what string, done, total int64)
}

func (r Request) validate() error {
	switch {
	case r.Source == "" && r.Val == "":
		return fmt.Errorf("give a source: a file, a folder or one of %s; or val= alone, to evaluate", setNames())
	case r.ValFraction != 0 && r.Val != "":
		return errors.New("val is a path or a fraction, not both")
	case !(r.ValFraction >= 0 && r.ValFraction < 1):
		return fmt.Errorf("val must be a path, or a fraction between 0 and 1, not %g", r.ValFraction)
	case r.Size != [2]int{} && min(r.Size[0], r.Size[1]) < 1:
		return fmt.Errorf("size must be at least 1 pixel each way, not %dx%d", r.Size[0], r.Size[1])
	}
	frame := r.frameFor(nil)
	return frame.Check(frame.Shape)
}

// inMemory is the size of the largest list that is not mapped. Zero leaves it to package cache.
var inMemory int64

// loader serves one request.
type loader struct {
	Request
	watch Watch
	disk  *format.Disk
	// data is being filled. told holds its notes and problems, since a source may be opened twice.
	data *Data
	told map[string]bool
	// first names the first part. The others are fitted to its frame.
	first string
	frame picture.Frame
}

// Load reads the data that the request names.
func Load(ctx context.Context, r Request) (*Data, error) {
	if err := r.validate(); err != nil {
		return nil, err
	}
	l := &loader{
		Request: r, watch: Watch{ctx, r.Progress}, told: map[string]bool{},
		disk: &format.Disk{Context: ctx, Resolve: r.Resolve, Progress: r.Progress, Cache: cache.Cache{Memory: inMemory}},
		data: &Data{Name: cmp.Or(r.Source, r.Val), Resize: r.Resize, Seed: r.Seed},
	}
	if r.Cache != "" {
		l.disk.Cache.Folder = filepath.Join(r.Cache, "decoded")
	}
	// After cancelling, files seem to be missing.
	if err := l.load(); err != nil || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	l.data.review(r.Size)
	return l.data, nil
}

func (l *loader) load() (err error) {
	d := l.data
	var main *format.Source
	if l.Source != "" {
		if main, err = l.include(l.Source); err != nil {
			return err
		}
		if main.Train == nil {
			return fmt.Errorf("%w; to evaluate on what is there, use load_data(val=%q)", main.NoTrain, l.Source)
		}
		if d.Train, err = l.images(main.Train); err != nil {
			return err
		}
	}
	if d.Val, err = l.heldOut(l.Val, false); err != nil {
		return fmt.Errorf("val: %w", err)
	}
	if d.Test, err = l.heldOut(l.Test, true); err != nil {
		return fmt.Errorf("test: %w", err)
	}
	if d.Val == nil {
		return l.chooseVal(main)
	}
	return nil
}

// include opens a name or a path, and passes on what it has to say.
func (l *loader) include(name string) (*format.Source, error) {
	s, err := l.open(name)
	if err == nil {
		l.tell(s.Notes, s.Problems)
	}
	return s, err
}

func (l *loader) tell(notes, problems []string) {
	for list, texts := range map[*[]string][]string{&l.data.Notes: notes, &l.data.Problems: problems} {
		for _, text := range texts {
			if !l.told[text] {
				l.told[text], *list = true, append(*list, text)
			}
		}
	}
}

// heldOut loads the images for val= or test=.
func (l *loader) heldOut(name string, forTest bool) (*Images, error) {
	if name == "" {
		return nil, nil
	}
	s, err := l.include(name)
	if err != nil {
		return nil, err
	}
	part := cmp.Or(s.Val, s.Test, s.Train)
	if forTest {
		part = cmp.Or(s.Test, part)
	}
	if len(s.Parts()) > 1 {
		l.data.note("of %s, only the %s part serves", name, partName(s, part))
	}
	return l.images(part)
}

func partName(s *format.Source, part *format.Part) string {
	if part == s.Val {
		return "validation"
	}
	return "test"
}

// images returns a part's images in the data's shape and classes. The first part gives it those.
func (l *loader) images(part *format.Part) (s *Images, err error) {
	d := l.data
	l.tell(part.Notes, part.Problems)
	if d.Classes == nil {
		d.Classes, d.Named, l.first = part.Classes, part.Named, part.Name
	}
	places, byIndex := matchClasses(part.Classes, d.Classes, part.Named)
	if byIndex && unnamed(part.Classes) != unnamed(d.Classes) {
		d.note("the classes of %s match those of %s by index", part.Name, d.Name)
	}
	if err := l.reportStrangers(part, places); err != nil {
		return nil, err
	}
	if part.Pictures == nil {
		s = (&Images{Shape: part.Shape, Labels: part.Labels, cache: l.disk.Cache}).hold(part.Pixels)
	} else {
		var problems []string
		if s, problems, err = l.decode(part, l.frame); err != nil {
			return nil, err
		}
		l.tell(nil, problems)
	}
	switch {
	case l.frame == picture.Frame{}:
		l.frame = picture.Frame{Shape: s.Shape, Resize: cmp.Or(l.Resize, "crop")}
		if part.Pictures != nil && s.photos == nil && l.Size == [2]int{} && s.Shape != l.frameFor(nil).Shape {
			d.note("the pictures all have the shape %v, and keep it; give size= to scale them", s.Shape)
		}
	case s.Shape != l.frame.Shape && cmp.Or(d.Train, d.Val).photos == nil:
		return nil, fmt.Errorf("the images of %s have the shape %v, but those of %s have %v", part.Name, s.Shape, d.Name, l.frame.Shape)
	case s.Shape != l.frame.Shape:
		if s, err = l.watch.fit(s, l.frame); err != nil {
			return nil, err
		}
		s.watch = Watch{}
	}
	s = s.relabel(places)
	if !slices.Contains(s.Labels, unmatched) {
		return s, nil
	}
	known := make([]bool, s.Count())
	for i, label := range s.Labels {
		known[i] = label != unmatched
	}
	if !slices.Contains(known, true) {
		return nil, format.NoneReadable(part.Name, d.Problems)
	}
	return s.filter(known, true), nil
}

// reportStrangers lists the images of classes that the data lacks, which are skipped. Some others must remain.
func (l *loader) reportStrangers(part *format.Part, places []int32) error {
	var strangers []string
	count := 0
	for i, label := range part.Labels {
		if places[label] != unmatched {
			continue
		}
		if count++; !slices.Contains(strangers, part.Classes[label]) {
			strangers = append(strangers, part.Classes[label])
		}
		if part.Pictures != nil {
			l.tell(nil, []string{format.Skipped(part.Pictures[i].Name, fmt.Sprintf("the training images have no class %q", part.Classes[label]))})
		}
	}
	lack := fmt.Sprintf("%s has classes that %s lacks (%s)", part.Name, l.first, firstFew(strangers, strconv.Quote))
	if count == part.Count() {
		return fmt.Errorf("%s, and no others; give their classes the same names", lack)
	}
	if count > 0 {
		l.tell([]string{fmt.Sprintf("%s, so %d of its %d images are left out", lack, count, part.Count())}, nil)
	}
	return nil
}

// chooseVal gives the data a validation part where no path names one.
func (l *loader) chooseVal(main *format.Source) (err error) {
	d, fraction, why := l.data, l.ValFraction, ""
	if own := cmp.Or(main.Val, main.Test); fraction == 0 && own == nil {
		fraction, why = 0.1, "the source has no test part, so "
	} else if fraction == 0 {
		if d.Val, err = l.images(own); err != nil {
			return err
		}
		if d.Test == nil || d.Test.Hash() != d.Val.Hash() {
			d.note("validating on the source's own %s part (%d images)", partName(main, own), d.Val.Count())
			return nil
		}
		fraction, why = 0.1, "the source's test part is kept for testing, so "
	}
	whole := d.Train
	if d.Train, d.Val, err = whole.split(fraction, d.Seed); err != nil {
		return fmt.Errorf("%s: %w", d.Name, err)
	}
	share := "tenth"
	if fraction != 0.1 {
		share = fmt.Sprintf("%.4g%%", 100*fraction)
	}
	d.note("%svalidating on a stratified %s of the training images (%d of %d, seed %d)", why, share, d.Val.Count(), whole.Count(), d.Seed)
	return nil
}

// review notes what would make a result mean less than it seems to.
func (d *Data) review(size [2]int) {
	same := func(a, b *Images) bool { return a != nil && a.Count() == b.Count() && a.Hash() == b.Hash() }
	if same(d.Train, d.Val) || same(d.Train, d.Test) {
		d.note("the held-out images are the training images, so accuracy on them says nothing of new ones")
	}
	if same(d.Val, d.Test) {
		d.note("val and test are the same images, so whatever is tuned on val has seen test")
	}
	d.reviewClasses()
	if s := d.Shape(); !slices.Contains([][2]int{{}, defaultSize, {s.H, s.W}}, size) {
		d.note("size is for photographs; these images keep their own, %dx%d", s.H, s.W)
	}
}
