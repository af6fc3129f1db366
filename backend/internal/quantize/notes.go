package quantize

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// notes says what the search did to make a candidate from a model. choseRanges is false if a table had them all.
func (s *search) notes(m *model.Model, c *candidate, choseRanges bool) (notes []string) {
	var shared, repairs []string
	for _, l := range m.Layers {
		if l.Shared != 0 {
			shared = append(shared, l.Name)
		}
	}
	if len(shared) > 0 {
		notes = append(notes, "the weights of "+abridge(shared)+" no longer share centres: each filter is scaled and rounded on its own")
	}
	if s.Budget != 0 {
		notes = append(notes, s.budgetNote(c))
	}
	if s.Method == Auto && choseRanges {
		notes = append(notes, fmt.Sprintf("chose method=%q: of %s, it changed the model's answers least on %d calibration images",
			c.method, strings.Join(methodNames(), ", "), s.judge.images.Count()))
	}
	if s.equalized > 0 {
		repairs = append(repairs, fmt.Sprintf("equalized the channels of %d layers", s.equalized))
	} else if s.Equalize == On {
		notes = append(notes, "equalized nothing: no channels that can be rescaled exactly would gain by it")
	}
	if s.Adapt == ByMethod && s.Method == Auto {
		repairs = append(repairs, "rounded the weights adaptively")
	}
	if s.CorrectBias == ByMethod && s.Method == Auto {
		repairs = append(repairs, "corrected the biases")
	}
	if len(repairs) > 0 {
		notes = append(notes, strings.Join(repairs, ", "))
	}
	if s.OneScale {
		notes = append(notes, drownedNote(c)...)
	}
	return notes
}

// budgetNote gives the widths as the argument that would set them.
func (s *search) budgetNote(c *candidate) string {
	var entries []string
	bits, count := 0, 0
	for _, l := range c.plan.integers() {
		size := c.Weights[l.Name+model.Weight].Len()
		if bits, count = bits+size*s.widths[l.Name], count+size; s.widths[l.Name] == narrow {
			entries = append(entries, fmt.Sprintf("%q: %d", l.Name, narrow))
		}
	}
	return fmt.Sprintf("chose weight_bits={%s}, and %d bits for the %d layers that need them most or fit best: a mean of %.2f",
		strings.Join(entries, ", "), wide, len(s.widths)-len(entries), float64(bits)/float64(count))
}

// drownedNote names the layers in which a shared scale leaves some filter far fewer steps than its own would, worst first.
func drownedNote(c *candidate) []string {
	// A filter that is a sixteenth of the largest has lost 4 of its bits.
	const mostLost = 4
	var hurt []string
	lost := map[string]float64{}
	for _, l := range c.plan.integers() {
		f := newFilters(c.plan.graph, l, wide, false)
		for _, scale := range f.scales {
			if scale > minScale {
				lost[l.Name] = max(lost[l.Name], math.Log2(float64(slices.Max(f.scales)/scale)))
			}
		}
		if lost[l.Name] >= mostLost {
			hurt = append(hurt, l.Name)
		}
	}
	if len(hurt) == 0 {
		return nil
	}
	slices.SortStableFunc(hurt, func(a, b string) int { return cmp.Compare(lost[b], lost[a]) })
	return []string{fmt.Sprintf("one scale for a whole layer hurts %s: the smallest filter of %s is 1/%.0f of the largest, "+
		"so it keeps few of its steps or none; per_channel=True avoids that", abridge(hurt), hurt[0], math.Exp2(lost[hurt[0]]))}
}
