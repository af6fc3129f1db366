package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// Request says what to load, and what may be touched to do so.
type Request struct {
	// Source is the name of a set, or a file or folder. Without it, Val alone gives data for evaluation.
	Source string
	// Val and Test are names or paths too. Of a source that has a test part, they take that part.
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
	// Cache is the folder that downloads go to. Empty means pith/data in the user's cache.
	Cache string
	// Offline forbids downloads.
	Offline bool
	// Resolve returns the real place of a path, or an error if it may not be read. It is asked before every look at
	// a file or folder that Source, Val, Test or Folders leads to, with that path or one joined to it. Only the
	// fixed places of named sets, in the cache and among the system's packages, are read without it.
	// Nil permits everything, and starts relative paths at the working folder.
	Resolve func(path string) (string, error)
	// Progress, if set, hears how many bytes of a file have been read or downloaded.
	Progress func(what string, done, total int64)
}

// defaultSize is the size of photographs where a request gives none.
var defaultSize = [2]int{224, 224}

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
	case r.Resize != "" && placements[r.Resize] == nil:
		return fmt.Errorf("resize must be crop, stretch or pad, not %q", r.Resize)
	}
	return nil
}

// source is what one name or path holds. At least one of its parts is there.
type source struct {
	train, test *Images
	// noTrain is the error to give if a missing train is needed.
	noTrain error
	classes []string
	// set is the name of the set that the contents show it to be, if they do.
	set             string
	notes, problems []string
}

// Load reads the data that the request names.
func Load(ctx context.Context, r Request) (*Data, error) {
	if err := r.validate(); err != nil {
		return nil, err
	}
	l := &loader{ctx: ctx, Request: r}
	d := &Data{Name: cmp.Or(r.Source, r.Val), Resize: r.Resize, Seed: r.Seed}
	var main *source
	var err error
	if r.Source != "" {
		if main, err = l.include(d, r.Source); err != nil {
			return nil, err
		}
		if main.train == nil {
			return nil, fmt.Errorf("%w; to evaluate on what is there, use load_data(val=%q)", main.noTrain, r.Source)
		}
		d.Train, d.Classes = main.train, main.classes
	}
	if d.Val, err = l.heldOut(d, r.Val); err != nil {
		return nil, fmt.Errorf("val: %w", err)
	}
	if d.Test, err = l.heldOut(d, r.Test); err != nil {
		return nil, fmt.Errorf("test: %w", err)
	}
	if d.Val == nil {
		if err := d.chooseVal(main, r.ValFraction); err != nil {
			return nil, fmt.Errorf("%s: %w", d.Name, err)
		}
	}
	d.review(r.Size)
	return d, nil
}

// include opens a name or a path, and passes what it has to say on to d.
func (l *loader) include(d *Data, name string) (*source, error) {
	s, err := l.open(name)
	if err != nil {
		return nil, err
	}
	d.Notes, d.Problems = appendNew(d.Notes, s.notes), appendNew(d.Problems, s.problems)
	return s, nil
}

func appendNew(list, more []string) []string {
	for _, text := range more {
		if !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}

// heldOut loads the images for val= or test=, numbered by d's classes. The first to be loaded gives d its classes.
func (l *loader) heldOut(d *Data, name string) (*Images, error) {
	if name == "" {
		return nil, nil
	}
	s, err := l.include(d, name)
	if err != nil {
		return nil, err
	}
	images := cmp.Or(s.test, s.train)
	if s.test != nil && s.train != nil {
		d.note("of %s, only the test part serves", name)
	}
	if d.Classes == nil {
		d.Classes = s.classes
		return images, nil
	}
	if images.Shape != d.Shape() {
		return nil, fmt.Errorf("the images of %s have the shape %v, but those of %s have %v", name, images.Shape, d.Name, d.Shape())
	}
	labels, missing := matchClasses(s.classes, d.Classes, images)
	if missing != "" {
		return nil, fmt.Errorf("%s has the class %q, which %s lacks", name, missing, d.Name)
	}
	return images.relabel(labels), nil
}

// chooseVal gives d a validation part where no path names one.
func (d *Data) chooseVal(main *source, fraction float64) error {
	why := ""
	switch {
	case fraction != 0:
	case main.test == nil:
		fraction, why = 0.1, "the source has no test part, so "
	case d.Test != nil && d.Test.Hash() == main.test.Hash():
		fraction, why = 0.1, "the source's test part is kept for testing, so "
	default:
		d.Val = main.test
		d.note("validating on the source's own test part (%d images)", d.Val.Count())
		return nil
	}
	var err error
	if d.Train, d.Val, err = main.train.split(fraction, d.Seed); err != nil {
		return err
	}
	share := "tenth"
	if fraction != 0.1 {
		share = fmt.Sprintf("%.4g%%", 100*fraction)
	}
	d.note("%svalidating on a stratified %s of the training images (%d of %d, seed %d)", why, share, d.Val.Count(), main.train.Count(), d.Seed)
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
	if have := len(d.Train.byClass()); d.Train != nil && have < len(d.Classes) {
		d.note("only %d of the %d classes have training images", have, len(d.Classes))
	}
	if s := d.Shape(); !slices.Contains([][2]int{{}, defaultSize, {s.H, s.W}}, size) {
		d.note("size is for photographs; these images keep their own, %dx%d", s.H, s.W)
	}
}
