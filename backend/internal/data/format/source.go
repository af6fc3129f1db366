package format

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pith/backend/internal/data/cache"
	"pith/backend/internal/model"
)

// Source is what one path holds. At least one of its parts is there.
type Source struct {
	Train, Val, Test *Part
	// NoTrain is the error to give if a missing Train is needed.
	NoTrain error
	// Set is the name of the published set that has this layout, if only one has.
	Set string
	// Checksum, for IDX, is that of the first part's labels, as IDXChecksums gives it.
	Checksum string
	// Notes says what was assumed, and Problems which files were skipped, apart from those of each part.
	Notes, Problems []string
}

// Part is a list of labelled images. It has either Pixels or Pictures.
type Part struct {
	// Name is the file or folder that it is from.
	Name   string
	Labels []int32
	// Classes has a name for each label. Where the source has none, they are "0", "1" and so on.
	Classes []string
	// Named is set if the source gives each image a name, and not a number. The order of Classes then means nothing.
	Named bool
	// Pixels is (count,H,W,C).
	Shape  model.Shape
	Pixels *cache.Blob
	// Pictures are still encoded, and may turn out to be unreadable.
	Pictures        []File
	Notes, Problems []string
}

// Count returns the number of images. A nil part has none.
func (p *Part) Count() int {
	if p == nil {
		return 0
	}
	return len(p.Labels)
}

// Parts returns the parts that are there, from training to test.
func (s *Source) Parts() []*Part {
	return slices.DeleteFunc([]*Part{s.Train, s.Val, s.Test}, func(p *Part) bool { return p == nil })
}

func (s *Source) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// labelCount returns how many classes the labels of all parts imply.
func (s *Source) labelCount() int {
	count := 0
	for _, p := range s.Parts() {
		count = max(count, int(slices.Max(p.Labels))+1)
	}
	return count
}

// nameClasses gives names to the labels of each part that has none.
func (s *Source) nameClasses(names []string) {
	for _, p := range s.Parts() {
		if p.Classes == nil {
			p.Classes = names
		}
	}
}

// settled numbers the classes that have no names.
func settled(s *Source, err error) (*Source, error) {
	if err != nil {
		return nil, err
	}
	s.nameClasses(Numbers(s.labelCount()))
	return s, nil
}

// Numbers returns the names of classes that have none.
func Numbers(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

// role is what a part is for.
type role int

const (
	training role = iota
	validation
	testPart
	noPart
)

var (
	letters = regexp.MustCompile(`t10k|\pL+`)
	roles   = map[string]role{
		"train": training, "training": training, "trainset": training,
		"val": validation, "valid": validation, "validation": validation, "valset": validation, "dev": validation, "eval": validation,
		"test": testPart, "testing": testPart, "testset": testPart, "t10k": testPart, "publictest": validation, "privatetest": testPart,
	}
)

// partOf returns the role that the last telling word of a name gives it, as in seg_train or test-00000.parquet.
func partOf(name string) role {
	for _, word := range slices.Backward(letters.FindAllString(strings.ToLower(name), -1)) {
		if r, ok := roles[word]; ok {
			return r
		}
	}
	return noPart
}

// namesPart narrows a test of names to those that give a role.
func namesPart(wanted func(string) bool) func(string) bool {
	return func(name string) bool { return wanted(name) && partOf(name) != noPart }
}

func (s *Source) part(r role) **Part { return []**Part{&s.Train, &s.Val, &s.Test}[r] }

// byRole groups names by the part that each is for. If none gives a role, all are for training.
func byRole(names []string) (groups [noPart + 1][]string) {
	for _, name := range names {
		groups[partOf(name)] = append(groups[partOf(name)], name)
	}
	if len(groups[noPart]) == len(names) {
		groups[training], groups[noPart] = names, nil
	}
	return groups
}

// readParts gives read the names that belong to each part. A part without labels is left out, unless it is for
// training or there is no other.
func (f *Folder) readParts(groups [noPart + 1][]string, read func(names []string) (*Part, error)) (*Source, error) {
	s := &Source{NoTrain: fmt.Errorf("%s has no training part", f.Path)}
	for _, name := range groups[noPart] {
		s.Problems = append(s.Problems, Skipped(f.Show(name), "its name does not say train, val or test"))
	}
	var unlabelled error
	for r := range noPart {
		if groups[r] == nil {
			continue
		}
		part, err := read(groups[r])
		if errors.Is(err, errUnlabelled) && r != training {
			s.note("passed over %v", err)
			unlabelled = err
		} else if err != nil {
			return nil, err
		}
		*s.part(r) = part
	}
	if len(s.Parts()) == 0 {
		return nil, unlabelled
	}
	return s, nil
}

// claimed groups the files that a format claims, or returns the one called only, if that is set, for training.
func (f *Folder) claimed(only string, claims func(string) bool) [noPart + 1][]string {
	if only != "" {
		return [noPart + 1][]string{training: {only}}
	}
	return byRole(slices.SortedStableFunc(slices.Values(those(f.Files, claims)), compareNaturally))
}

// one adapts a reader of one file or folder to readParts.
func (f *Folder) one(read func(name string) (*Part, error)) func([]string) (*Part, error) {
	return func(names []string) (*Part, error) {
		if len(names) > 1 {
			return nil, f.twice(names[0], names[1])
		}
		return read(names[0])
	}
}

func (f *Folder) twice(a, b string) error {
	return fmt.Errorf("%s holds both %s and %s; name the one to train on, and give val= the one to validate on", f.Path, a, b)
}
