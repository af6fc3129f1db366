package graph

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pith/backend/protocol"
)

// net is a list of layers in the making. Each has as many MACs as its index.
type net struct{ layers []Layer }

func newNet() *net {
	n := &net{}
	n.add(KindInput)
	return n
}

func (n *net) add(kind string, inputs ...int) int {
	i := len(n.layers)
	l := Layer{Name: fmt.Sprint(kind, i), Kind: kind, Inputs: inputs, Figures: Absent()}
	l.Op, l.Output, l.MACs = kind, "8×4×4", float64(i)
	n.layers = append(n.layers, l)
	return i
}

func (n *net) unit(x int) int { return n.add("relu", n.add("batch_norm", n.add("conv", x))) }

func (n *net) output() protocol.Output {
	return protocol.Output{Kind: protocol.KindGraph, Table: Table(n.layers)}
}

// nested adds a random block of shortcuts and parallel branches, which may hold more of them.
func (n *net) nested(r *rand.Rand, x, depth int) int {
	switch choice := r.IntN(4); {
	case depth == 0:
		return n.unit(x)
	case choice == 0:
		return n.nested(r, n.nested(r, x, depth-1), depth-1)
	case choice == 1:
		return n.add("add", n.nested(r, n.unit(x), depth-1), x)
	}
	var ends []int
	for range 2 + r.IntN(2) {
		ends = append(ends, n.nested(r, n.unit(x), depth-1))
	}
	return n.add("concat", ends...)
}

// denseBlock adds layers that each read all the earlier ones.
func (n *net) denseBlock(x, count int) int {
	features := []int{x, n.unit(x)}
	for range count {
		features = append(features, n.unit(n.add("concat", slices.Clone(features)...)))
	}
	return n.add("concat", features...)
}

func TestFolding(t *testing.T) {
	n := newNet()
	x := n.add("quantizer", n.unit(n.add("quantizer", 0)))
	shared := n.add("conv", x) // a second reader needs its output as it is
	sum := n.add("add", n.add("relu", n.add("batch_norm", shared)), shared)
	n.add("batch_norm", n.add("relu", sum))
	var got []string
	for _, node := range New(n.output()).nodes {
		var kinds []string
		for _, l := range node.layers {
			kinds = append(kinds, l.Kind)
		}
		got = append(got, fmt.Sprint(kinds, node.inputs))
	}
	want := []string{
		"[input quantizer] []", "[conv batch_norm relu quantizer] [0]", "[conv] [1]", "[batch_norm relu] [2]", "[add relu] [2 3]", "[batch_norm] [4]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the nodes are %q", got)
	}
}

// checkLanes fails if an input has no edge, if an edge runs through a node, or if two tracks overlap.
func checkLanes(t *testing.T, g *Graph) {
	t.Helper()
	inputs, used := make([][]int, len(g.nodes)), map[[2]int]*track{}
	for _, e := range g.edges {
		inputs[e.to] = append(inputs[e.to], e.from)
		for row := e.from + 1; row < e.to; row++ {
			place := [2]int{row, e.track.lane}
			if other := used[place]; g.nodes[row].lane == e.track.lane || other != nil && other != e.track {
				t.Fatalf("the edge from %d to %d meets something in row %d", e.from, e.to, row)
			}
			used[place] = e.track
		}
	}
	for row, n := range g.nodes {
		if !slices.Equal(inputs[row], n.inputs) {
			t.Fatalf("row %d reads %v, but has edges from %v", row, n.inputs, inputs[row])
		}
	}
}

// crossings counts the pairs of edges that change sides between one half row and the next.
func crossings(g *Graph) (count int) {
	lane := func(e edge, half int) int {
		if half == 2*e.from || half == 2*e.to {
			return g.nodes[half/2].lane
		}
		return e.track.lane
	}
	for i, a := range g.edges {
		for _, b := range g.edges[:i] {
			for half := 2 * max(a.from, b.from); half < 2*min(a.to, b.to); half++ {
				if (lane(a, half)-lane(b, half))*(lane(a, half+1)-lane(b, half+1)) < 0 {
					count++
				}
			}
		}
	}
	return count
}

func TestNestedBranchesNeverCross(t *testing.T) {
	for seed := range uint64(100) {
		n, r := newNet(), rand.New(rand.NewPCG(seed, 1))
		n.nested(r, n.nested(r, 0, 2), 2)
		g := New(n.output())
		if checkLanes(t, g); crossings(g) > 0 {
			t.Fatalf("seed %d gives %d crossings", seed, crossings(g))
		}
	}
}

func TestEdgesOfAnyGraphKeepClearOfNodes(t *testing.T) {
	for seed := range uint64(300) {
		n, r := newNet(), rand.New(rand.NewPCG(seed, 2))
		for i := 1; i < 14; i++ {
			n.add("conv", r.Perm(i)[:min(i, 1+r.IntN(3))]...)
		}
		checkLanes(t, New(n.output()))
	}
}

func TestLanesAreFew(t *testing.T) {
	chain, residual, dense := newNet(), newNet(), newNet()
	for x, y, i := 0, 0, 0; i < 16; i++ {
		x, y = chain.unit(x), residual.add("add", residual.unit(residual.unit(y)), y)
	}
	dense.denseBlock(dense.denseBlock(0, 24), 16)
	for want, n := range []*net{chain, residual, dense} {
		g := New(n.output())
		if checkLanes(t, g); g.lanes > want+1 || crossings(g) > 0 {
			t.Errorf("net %d takes %d lanes, with %d crossings", want, g.lanes, crossings(g))
		}
	}
}

func TestTotalsRanksAndSearches(t *testing.T) {
	n := newNet()
	n.add("dense", n.unit(n.unit(0))) // the nodes have 0, 1+2+3, 4+5+6 and 7 MACs
	g := New(n.output())
	m := g.Measures()[g.FirstMeasure()]
	if sum, _ := g.Total(m); sum != "28" || len(g.Measures()) != 3 || !slices.Equal(g.Ranked(m), []int{2, 3, 1}) {
		t.Errorf("the total is %s, and the order %v", sum, g.Ranked(m))
	}
	if got := fmt.Sprint(g.Find(" RELU6"), g.Find("conv"), g.Find(""), g.Input(0), g.Input(2), g.Reader(2), g.Reader(3)); got != "[2] [1 2] [] 0 1 3 3" {
		t.Errorf("got %s", got)
	}

	for i := range n.layers {
		l := &n.layers[i]
		l.Bytes, l.Change, l.Moved = 1000, Changed, math.NaN()
		l.Before = l.Figures
		l.Before.Bytes, l.Before.Output = 4000, "12×4×4"
	}
	g = New(n.output())
	m = g.Measures()[g.FirstMeasure()]
	if sum, change := g.Total(m); m.Name != weights || sum != "32.0 kB → 8.00 kB" || change != "−75%" || !strings.Contains(g.List(m), "12 → <b>8</b>×4×4") {
		t.Errorf("%s are %s, %s, in %s", m.Name, sum, change, g.List(m))
	}
}

func TestNumbers(t *testing.T) {
	got := []string{
		count(999), count(999.6), count(4_089_184_256), size(0), size(99_960), size(999_700), duration(0.01234), duration(0.9999), duration(1234.5),
		percent(0), percent(0.01), percent(9.96), percent(99.7), percent(100), growth(4, 5), growth(2, 25), growth(3, 0),
	}
	if want := "999|1.00 k|4.09 G|0 B|100 kB|1.00 MB|12.3 µs|1.00 ms|1234 ms|0%|<0.1%|10%|99.7%|100%|+25%|12.5×|−100%"; strings.Join(got, "|") != want {
		t.Errorf("got %s", strings.Join(got, "|"))
	}
}

// checkMarkup draws everything that can be drawn of an output, and fails on an element or attribute that is not the package's own.
func checkMarkup(t *testing.T, o protocol.Output) {
	t.Helper()
	g, page := New(o), HTML(o)
	for _, m := range g.Measures() {
		page += g.List(m) + g.Overview(m, g.Len()-1, g.Ranked(m))
	}
	for row := range min(g.Len(), 20) {
		page += g.Details(row) + g.Highlights(row, g.Find("a"))
	}
	elements := strings.Fields("div span i b s em p code dl dt dd bdi label input svg g path rect circle")
	attributes := strings.Fields("class title type role tabindex hidden aria-label aria-hidden data-row viewBox preserveAspectRatio transform d x y r rx width height")
	decoder := xml.NewDecoder(strings.NewReader(strings.Map(func(r rune) rune { return min(max(r, ' '), 0x7fff) }, page))) // XML has fewer characters
	decoder.Strict, decoder.AutoClose = false, []string{"input"}
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		if e, ok := token.(xml.StartElement); ok {
			if !slices.Contains(elements, e.Name.Local) || slices.ContainsFunc(e.Attr, func(a xml.Attr) bool {
				return !slices.Contains(attributes, a.Name.Local) || a.Name.Local != "title" && strings.Contains(a.Value, "NaN")
			}) {
				t.Fatalf("the page has %v", e)
			}
		}
	}
}

// filled returns a difference whose every text and number is the given one, and whose rows have the given inputs.
func filled(text, inputs string, x float64, rows int) protocol.Output {
	table := Table([]Layer{{Change: Same}})
	for i := range table.Columns {
		if c := &table.Columns[i]; c.Name == "inputs" {
			c.Texts = slices.Repeat([]string{inputs}, rows)
		} else if c.Format == protocol.FormatText {
			c.Texts = slices.Repeat([]string{text}, rows)
		} else {
			c.Numbers = slices.Repeat([]float64{x}, rows)
		}
	}
	return protocol.Output{Table: table}
}

func TestOddTablesAreDrawn(t *testing.T) {
	mistyped, ragged := filled("a", "0", 1, 3), filled("a", "0", 1, 3)
	for i := range mistyped.Table.Columns {
		c := &mistyped.Table.Columns[i]
		c.Texts, c.Numbers = slices.Repeat([]string{"x"}, len(c.Numbers)), make([]float64, len(c.Texts))
	}
	ragged.Table.Columns[2].Texts, ragged.Table.Columns[9].Numbers = nil, []float64{1}
	for _, o := range []protocol.Output{{}, {Table: &protocol.Table{}}, mistyped, ragged} {
		checkMarkup(t, o)
	}
	huge := New(filled("a", "0 1 2 3 4 5 6 7 8 9", 1, mostLayers+5))
	if legend := huge.Legend(huge.Measures()[0], ""); huge.Len() != mostLayers || len(huge.edges) > mostEdges || !strings.Contains(legend, "last 5 layers") {
		t.Errorf("%d rows are drawn, and the legend is %s", huge.Len(), legend)
	}
}

func FuzzHTML(f *testing.F) {
	f.Add(`"><script>alert(1)</script><img src=x onerror='y'>`, "0 0 1 5 -1 x 99999999999999999999", math.Inf(1), uint8(20))
	f.Add(`a" onclick="b×<u>`, "0", 5e-324, uint8(17))
	f.Add("relu", "0 1", math.NaN(), uint8(3))
	f.Add("added", "", -1.0, uint8(1))
	f.Add("\xff", "1", 9e17, uint8(40))
	f.Fuzz(func(t *testing.T, text, inputs string, x float64, rows uint8) {
		checkMarkup(t, filled(text, inputs, x, int(rows)))
	})
}

func BenchmarkHTML(b *testing.B) {
	n := newNet()
	for x := 0; len(n.layers) < 700; {
		x = n.denseBlock(x, 24)
	}
	o := n.output()
	for b.Loop() {
		HTML(o)
	}
}
