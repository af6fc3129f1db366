package prune

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// notes says what was removed, and what was left alone and why.
func (h *chooser) notes(pruned *model.Model) []string {
	_, before := h.Costs()
	_, after := pruned.Costs()
	gone, open := h.channels()
	how := map[string]string{Global: "across all layers", Layer: "within each layer"}[h.Scope]
	if h.RoundTo > 1 {
		how += fmt.Sprintf(", to multiples of %d", h.RoundTo)
	}
	notes := []string{fmt.Sprintf("removed %d of %d channels (%s) by %s %s, which leaves %s of the MACs and %s of the parameters",
		gone, open, percent(gone, open), h.method.name, how, percent(after.MACs, before.MACs), percent(after.Params, before.Params))}
	if h.Only == "" {
		notes = append(notes, h.spared()...)
	}

	var least, broken []string
	for _, i := range h.counted {
		if t := h.values[i]; t.left < t.size && t.left == 1 {
			least = append(least, h.Layers[i].Name)
		}
	}
	if least != nil {
		notes = append(notes, "only one channel is left in "+list(least))
	}
	if asked := shareOf(h.Ratio, open); h.KeepMACs == 0 && gone < asked {
		notes = append(notes, fmt.Sprintf("ratio=%g comes to %d channels, but %s", h.Ratio, asked, h.limits()))
	}
	for _, l := range h.Layers {
		if l.Masked && twoOfFour(h.Weights[l.Name+model.Mask]) && !twoOfFour(pruned.Weights[l.Name+model.Mask]) {
			broken = append(broken, l.Name)
		}
	}
	if broken != nil {
		notes = append(notes, "the masks of "+list(broken)+" are kept, but are no longer 2:4; prune first, and then sparsify")
	}
	return notes
}

// limits says why a ratio may not be met exactly.
func (h *chooser) limits() string {
	text := "every layer keeps a channel, and tied channels go together"
	if h.RoundTo > 1 {
		text = fmt.Sprintf("widths stay multiples of %d, and tied channels go together", h.RoundTo)
	}
	if h.Scope == Layer {
		return "each layer's share is rounded down, " + text
	}
	return text
}

// spared has a note for each reason why layers keep their filters, or some of them.
func (h *chooser) spared() (notes []string) {
	var reasons []string
	layers := map[string][]string{}
	for i, l := range h.Layers {
		if reason, name := h.whySpared(i), l.Name; reason != "" {
			if layers[reason] == nil {
				reasons = append(reasons, reason)
			}
			if h.open[i] > 0 && h.open[i] < l.Channels {
				name += " (in part)"
			}
			layers[reason] = append(layers[reason], name)
		}
	}
	for _, reason := range reasons {
		notes = append(notes, fmt.Sprintf("the filters of %s stay: %s", list(layers[reason]), reason))
	}
	return notes
}

func (h *chooser) whySpared(i int) string {
	l, m := &h.Layers[i], h.method
	pinned := slices.IndexFunc(h.unitAt[i], func(u *unit) bool { return u.pinned != "" })
	switch {
	case !l.HasFilters():
		return ""
	case pinned >= 0:
		return h.unitAt[i][pinned].pinned
	case h.open[i] < l.Channels && m.norms:
		return m.name + " needs a batch norm after them"
	case h.open[i] < l.Channels:
		return fmt.Sprintf("%s prunes only %s layers", m.name, m.kind)
	case h.RoundTo > 1 && h.mixes(i) && l.Channels <= h.RoundTo:
		return fmt.Sprintf("they are no more than round_to=%d", h.RoundTo)
	}
	return ""
}

func (h *chooser) nothingToPrune() error {
	why := strings.Join(h.spared(), "; ")
	if m := h.method; (m.norms || m.kind != "") && slices.ContainsFunc(h.units, func(u *unit) bool { return u.pinned == "" && u.filters != nil }) {
		why += `; the method "auto" prunes any layer`
	}
	if h.Only != "" {
		why = fmt.Sprintf("the filters of %s stay: %s", h.Only, h.whySpared(slices.IndexFunc(h.Layers, func(l model.Layer) bool { return l.Name == h.Only })))
	} else if why == "" {
		why = "the model has no conv or dense layer"
	}
	return fmt.Errorf("%w: %s", ErrNothing, why)
}

func (h *chooser) unreachable() error {
	_, before := h.Costs()
	// The share is rounded up, so that asking for it succeeds.
	least := float64(h.now) / float64(before.MACs)
	scale := math.Pow(10, 2-math.Floor(math.Log10(least)))
	way := fmt.Sprintf("ask for keep_macs=%.3g or more", math.Ceil(least*scale)/scale)
	if h.RoundTo > 1 {
		way += fmt.Sprintf(", or for a round_to below %d", h.RoundTo)
	}
	return fmt.Errorf("keep_macs=%g is %w; %s", h.KeepMACs, ErrUnreachable, strings.Join(append([]string{way}, h.spared()...), "; "))
}

// twoOfFour reports whether a mask keeps at most two of every four neighbouring input channels.
func twoOfFour(mask *model.Tensor) bool {
	if mask.Shape[1]%4 != 0 {
		return false
	}
	run := len(mask.I8) / mask.Shape[0] / mask.Shape[1]
	for four := range slices.Chunk(mask.I8, 4*run) {
		for i := range run {
			if four[i]+four[run+i]+four[2*run+i]+four[3*run+i] > 2 {
				return false
			}
		}
	}
	return true
}

func percent[N int | int64](part, whole N) string {
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(whole, 1)))
}

// list names the first few layers.
func list(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}
