package data

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"pith/backend/internal/data/format"
	"pith/backend/internal/model"
)

// unnamed reports whether a list of classes says no more than their order.
func unnamed(classes []string) bool { return slices.Equal(classes, format.Numbers(len(classes))) }

// numeric reports whether every name is a number, as with folders called 1, 2 and 10.
func numeric(classes []string) bool {
	return !slices.ContainsFunc(classes, func(name string) bool { return strings.Trim(name, "0123456789") != "" })
}

// unmatched is the place of a class that has none.
const unmatched = -1

// matchClasses returns the place in to of each class of from. They match by name, unless one list is only an order
// and the other has real names. If named is set, the order of from is Pith's own, and means nothing.
func matchClasses(from, to []string, named bool) (places []int32, byIndex bool) {
	byIndex = unnamed(from) && (unnamed(to) || !numeric(to)) || unnamed(to) && !named && !numeric(from)
	byName := map[string]int{}
	for place, name := range slices.Backward(to) {
		byName[norm.NFC.String(name)] = place
	}
	same := slices.Equal(from, to) // a name may be there twice
	for label, name := range from {
		place, ok := byName[name]
		if byIndex || same {
			place, ok = label, label < len(to)
		}
		if !ok {
			place = unmatched
		}
		places = append(places, int32(place))
	}
	return places, byIndex
}

// adoptClasses gives d the model's classes, and returns the new label for each old one.
func (d *Data) adoptClasses(m *model.Model) ([]int32, error) {
	const wayOut = "use load_model(..., head_for=data) for a new one"
	have, want := d.Classes, m.Classes
	if len(want) == 0 {
		want = format.Numbers(m.Outputs())
	}
	places, byIndex := matchClasses(have, want, d.Named)
	// Only a class that has images needs a place.
	missing := ""
	for _, part := range []*Images{d.Test, d.Val, d.Train} {
		for _, members := range slices.Backward(part.byClass()) {
			if label := part.Labels[members[0]]; places[label] == unmatched {
				missing = have[label]
			}
		}
	}
	// Labels with no names show only how many classes there are at least: an evaluation set may lack the last ones.
	mayBeShort := d.Train == nil && unnamed(have)
	switch {
	case d.Named && !unnamed(have) && (len(m.Classes) == 0 || unnamed(want) && missing != ""):
		return nil, fmt.Errorf("the data's %d classes have names (%s), but the model's %d outputs have none; "+
			"use load_model(..., classes=[...]) to name them in order, or load_model(..., head_for=data) for a new head", len(have), firstFew(have, strconv.Quote), len(want))
	case len(have) != len(want) && (missing != "" && !d.Named || byIndex && (missing != "" || !mayBeShort)):
		return nil, fmt.Errorf("data has %d classes, but the model's head has %d; %s", len(have), len(want), wayOut)
	case missing != "":
		return nil, fmt.Errorf("data has the class %q, but none of the model's %d outputs has that name; %s, or classes= to rename its outputs", missing, len(want), wayOut)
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

// Places returns the model's output for each of the data's classes, as For matches them. A class that has no images
// may have none, which is -1.
func (d *Data) Places(m *model.Model) ([]int32, error) { return d.clone().adoptClasses(m) }

// firstFew lists the start of some names, each as show gives it.
func firstFew(names []string, show func(string) string) string {
	const few = 10
	var shown []string
	for _, name := range names[:min(len(names), few)] {
		shown = append(shown, show(name))
	}
	if len(names) > few {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-few))
	}
	return strings.Join(shown, ", ")
}

// reviewClasses shows the labels that Pith gave to names, and names that may have been meant as one.
func (d *Data) reviewClasses() {
	if have := len(d.Train.byClass()); d.Train != nil && have < len(d.Classes) {
		d.note("only %d of the %d classes have training images", have, len(d.Classes))
	}
	if !d.Named || unnamed(d.Classes) {
		return
	}
	d.note("the labels are %s", firstFew(d.Classes, func(name string) string { return fmt.Sprintf("%d for %q", slices.Index(d.Classes, name), name) }))
	spellings := map[string]string{}
	for _, name := range d.Classes {
		if other, ok := spellings[strings.ToLower(name)]; ok {
			d.note("%q and %q are two classes; spell them alike if they are one", other, name)
		}
		spellings[strings.ToLower(name)] = name
	}
}

// relabel gives each image the label places[label]. It returns s itself if that changes nothing.
func (s *Images) relabel(places []int32) *Images {
	if s == nil {
		return nil
	}
	out := *s
	out.Labels = make([]int32, s.Count())
	for i, label := range s.Labels {
		out.Labels[i] = places[label]
	}
	if slices.Equal(out.Labels, s.Labels) {
		return s
	}
	return &out
}
