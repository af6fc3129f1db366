package graph

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Measure is a figure that the bars can show.
type Measure struct {
	Name string
	// Meaning is a sentence that says what it counts.
	Meaning string
	of      func(*Figures) float64
	write   func(float64) string
	// ofOutput says that a node's figure is that of its last layer, and not the sum of its layers'.
	ofOutput bool
}

// The names of the measures.
const (
	macs        = "MACs"
	weights     = "Weights"
	activations = "Activations"
	timed       = "Time"
)

// Measures returns the measures that the graph has figures for.
func (g *Graph) Measures() []Measure {
	all := []Measure{
		{macs, "MACs are the multiply-adds for one image.", func(f *Figures) float64 { return f.MACs }, count, false},
		{
			weights, "Weights are the bytes of each layer's weights, biases, scales and statistics.",
			func(f *Figures) float64 { return f.Bytes }, size, false,
		},
		{
			activations, "Activations are the bytes of each row's output for one image. They are not all in memory at once.",
			func(f *Figures) float64 { return f.Activation }, size, true,
		},
		{
			timed, "Time is for one batch, op by op. A layer that is fused into another has none of its own.",
			func(f *Figures) float64 { return f.Milliseconds }, duration, false,
		},
	}
	return slices.DeleteFunc(all, func(m Measure) bool { return m.Name == timed && g.total(m, after) == 0 })
}

// FirstMeasure returns the index of the measure to start with: time if it was measured, or else the first that the two
// models of a difference do not agree in.
func (g *Graph) FirstMeasure() int {
	all := g.Measures()
	if last := len(all) - 1; all[last].Name == timed {
		return last
	}
	return max(0, slices.IndexFunc(all, func(m Measure) bool { return g.difference && g.total(m, before) != g.total(m, after) }))
}

// value returns a node's figure in one model. What is unknown counts as zero.
func (m Measure) value(n *node, in side) (sum float64) {
	if m.ofOutput {
		return orZero(m.of(n.end(in)))
	}
	for i := range n.layers {
		sum += orZero(m.of(in(&n.layers[i])))
	}
	return sum
}

// larger returns the greater of a node's figures in the two models.
func (m Measure) larger(n *node) float64 { return max(m.value(n, before), m.value(n, after)) }

func orZero(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return x
}

func (g *Graph) total(m Measure, in side) (sum float64) {
	for i := range g.nodes {
		sum += m.value(&g.nodes[i], in)
	}
	return sum
}

// peak returns the figure that a whole bar stands for. It is above zero.
func (g *Graph) peak(m Measure) float64 {
	peak := math.SmallestNonzeroFloat64
	for i := range g.nodes {
		peak = max(peak, m.larger(&g.nodes[i]))
	}
	return peak
}

// Total writes the sum over the model, or the sums over both models and the change between them.
func (g *Graph) Total(m Measure) (sum, change string) {
	was, is := g.total(m, before), g.total(m, after)
	if !g.difference {
		return m.write(is), ""
	}
	return transition(m.write(was), m.write(is)), growth(was, is)
}

// Ranked returns the nodes that have any of a measure, the largest first.
func (g *Graph) Ranked(m Measure) (rows []int) {
	values := make([]float64, len(g.nodes))
	for row := range g.nodes {
		if values[row] = m.larger(&g.nodes[row]); values[row] > 0 {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	return rows
}

// transition writes what something was and is, or only one of them if they agree or the other is empty.
func transition(was, is string) string {
	if was == is || was == "" || is == "" {
		return cmp.Or(is, was)
	}
	return was + " → " + is
}

// growth writes a relative change, as in "−61%" or "12×".
func growth(was, is float64) string {
	switch {
	case was == is || was == 0:
		return ""
	case is >= 2*was:
		return digits(is/was) + "×"
	case is > was:
		return "+" + percent(100*(is/was-1))
	}
	return "−" + percent(100*(1-is/was))
}

func percent(x float64) string {
	switch {
	case math.IsNaN(x):
		return ""
	case x > 0 && x < 0.05:
		return "<0.1%"
	case x > 0 && x < 9.95, x >= 99.5 && x < 99.95:
		return strconv.FormatFloat(x, 'f', 1, 64) + "%"
	}
	return strconv.FormatFloat(x, 'f', 0, 64) + "%"
}

// digits writes a number to three significant digits, or more if it is a thousand or above.
func digits(x float64) string {
	decimals := 0
	for limit := 99.95; x < limit && x > 0 && decimals < 3; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}

// scaled writes a whole number with a decimal prefix before its unit.
func scaled(x float64, unit string) string {
	if x < 999.5 {
		return strings.TrimSpace(strconv.FormatFloat(x, 'f', 0, 64) + " " + unit)
	}
	prefixes := "kMGTPE"
	for x /= 1000; x >= 999.5 && len(prefixes) > 1; prefixes = prefixes[1:] {
		x /= 1000
	}
	return digits(x) + " " + prefixes[:1] + unit
}

func count(x float64) string { return scaled(x, "") }
func size(x float64) string  { return scaled(x, "B") }

func duration(milliseconds float64) string {
	if milliseconds < 0.9995 {
		return digits(1000*milliseconds) + " µs"
	}
	return digits(milliseconds) + " ms"
}
