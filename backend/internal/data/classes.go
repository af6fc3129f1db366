package data

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// readClassNames reads a name from each line that is not blank. The text is UTF-8, or what its byte-order mark says.
func readClassNames(f *folder, file string) ([]string, error) {
	contents, err := f.read(file)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(contents))
	if err != nil || strings.ContainsAny(text, "\x00"+string(utf8.RuneError)) {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", f.show(file))
	}
	var names []string
	seen := map[string]bool{}
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		// macOS spells an accented letter as two characters, and classes match by name.
		name := norm.NFC.String(strings.TrimSpace(line))
		if name == "" {
			continue
		}
		if seen[name] {
			return nil, fmt.Errorf("%s names the class %q twice; give each class a name of its own", f.show(file), name)
		}
		seen[name], names = true, append(names, name)
	}
	if names == nil {
		return nil, fmt.Errorf("%s: the file is empty; write a class name on each line, or remove it to number the classes", f.show(file))
	}
	return names, nil
}

// matchByIndex reports whether two lists of classes can be matched only by their order: one of them is unnamed, and
// the other does not hold its numbers as names.
func matchByIndex(a, b []string) bool {
	if unnamed(a) && unnamed(b) {
		return true
	}
	if unnamed(b) {
		a, b = b, a
	}
	return unnamed(a) && slices.ContainsFunc(a, func(number string) bool { return !slices.Contains(b, number) })
}

// matchClasses returns the place in to of each class of from, by name if that can be and otherwise by index.
// Only classes that have images need a place, and missing is the first that has none.
func matchClasses(from, to []string, parts ...*Images) (places []int32, missing string) {
	byIndex := matchByIndex(from, to) || slices.Equal(from, to)
	places = make([]int32, len(from))
	for _, part := range parts {
		for _, members := range part.byClass() {
			label := int(part.Labels[members[0]])
			place := label
			if !byIndex {
				place = slices.Index(to, from[label])
			}
			if place < 0 || place >= len(to) {
				return nil, from[label]
			}
			places[label] = int32(place)
		}
	}
	return places, ""
}

// relabel gives each image the label places[label]. It returns s itself if that changes nothing.
func (s *Images) relabel(places []int32) *Images {
	if s == nil {
		return nil
	}
	labels := make([]int32, s.Count())
	for i, label := range s.Labels {
		labels[i] = places[label]
	}
	if slices.Equal(labels, s.Labels) {
		return s
	}
	return &Images{Shape: s.Shape, Pixels: s.Pixels, Labels: labels}
}
