package plot

import (
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"pith/backend/protocol"
)

// drawing is what an XML parser finds in a chart.
type drawing struct {
	Curves []struct {
		Points string `xml:"points,attr"`
	} `xml:"polyline"`
	Marks []string `xml:"circle>title"`
	Texts []struct {
		Class string  `xml:"class,attr"`
		Y     float64 `xml:"y,attr"`
		Text  string  `xml:",chardata"`
	} `xml:"text"`
}

func draw(t interface{ Fatalf(string, ...any) }, chart protocol.Chart, columns ...protocol.Column) drawing {
	svg := SVG(chart, &protocol.Table{Columns: columns})
	var d drawing
	if err := xml.Unmarshal([]byte(svg), &d); err != nil || strings.Contains(svg, "NaN") || strings.Contains(svg, "Inf") {
		t.Fatalf("%v in %s", err, svg)
	}
	return d
}

func numbers(name string, values ...float64) protocol.Column {
	return protocol.Column{Name: name, Format: protocol.FormatGeneral, Numbers: values}
}

func TestALongCurveKeepsItsSpikes(t *testing.T) {
	x, y := make([]float64, 100_000), slices.Repeat([]float64{5}, 100_000)
	for i := range x {
		x[i] = float64(i)
	}
	y[25_001], y[75_001] = 10, 0
	d := draw(t, protocol.Chart{X: "x", Y: []string{"y"}, XMax: 100_000}, numbers("x", x...), numbers("y", y...))
	drawn := strings.Fields(d.Curves[0].Points)
	if len(drawn) > 2*width || len(d.Marks) > 0 {
		t.Errorf("%d points and %d marks are drawn", len(drawn), len(d.Marks))
	}
	// The frame runs from 46 to 406 across, and from 202 up to 10.
	for _, want := range []string{"46.0,106.0", "136.0,10.0", "316.0,202.0", "406.0,106.0"} {
		if !slices.Contains(drawn, want) {
			t.Errorf("the point %s is missing", want)
		}
	}
}

func TestASparseSeriesIsJoinedAndMarked(t *testing.T) {
	val := numbers("val", math.NaN(), 0, math.NaN(), math.Inf(1), 10, math.NaN())
	d := draw(t, protocol.Chart{X: "x", Y: []string{"val", "absent"}, XMax: 8}, numbers("x", 0, 1, 2, 3, 4, 5), val)
	if got, want := d.Curves[0].Points, "91.0,202.0 226.0,10.0 "; got != want {
		t.Errorf("the curve is %q, not %q", got, want)
	}
	if diff := cmp.Diff([]string{"x 1, val 0", "x 4, val 10"}, d.Marks); diff != "" || Latest(&val) != "10" {
		t.Error(diff, Latest(&val))
	}
}

func TestMarksNeedRoom(t *testing.T) {
	for _, c := range []struct {
		points int
		xMax   float64
		marks  int
	}{{1, 1000, 1}, {2, 1000, 0}, {20, 1000, 0}, {3, 20, 3}, {20, 20, 20}, {40, 40, 0}} {
		x := make([]float64, c.points)
		for i := range x {
			x[i] = float64(i + 1)
		}
		if d := draw(t, protocol.Chart{X: "x", Y: []string{"x"}, XMax: c.xMax}, numbers("x", x...)); len(d.Marks) != c.marks {
			t.Errorf("%d points out of %g have %d marks", c.points, c.xMax, len(d.Marks))
		}
	}
}

func TestLabelsStayTextAndApart(t *testing.T) {
	names := []string{`<script>"a"</script>`, "b & c"}
	d := draw(t, protocol.Chart{Title: `"><`, X: "x", Y: []string{"y"}, Label: "name"},
		numbers("x", 1, 1), numbers("y", 2, 2), protocol.Column{Name: "name", Format: protocol.FormatText, Texts: names})
	labels := d.Texts[len(d.Texts)-2:]
	if labels[0].Text != names[0] || labels[1].Text != names[1] || math.Abs(labels[0].Y-labels[1].Y) < 11 || len(d.Curves) > 0 {
		t.Errorf("got %+v", d)
	}
}

func TestTicks(t *testing.T) {
	for s, want := range map[span]string{
		{}:                      "[0 0.2 0.4 0.6 0.8 1.0]",
		{0.31, 2.3, true}:       "[0 0.5 1.0 1.5 2.0 2.5]",
		{88.93, 89.04, true}:    "[88.92 88.94 88.96 88.98 89.00 89.02 89.04]",
		{61_000, 248_000, true}: "[50k 100k 150k 200k 250k]",
		{-3e-5, 1e-5, true}:     "[-3e-05 -2e-05 -1e-05 0 1e-05]",
	} {
		a := newAxis(s, 0, 1, true)
		var got []string
		for _, tick := range a.ticks() {
			got = append(got, a.label(tick))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%v has the ticks %v, not %v", s, got, want)
		}
	}
}

func TestAnyNumbersDraw(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), 1, 1 + 1e-15})), 3, 3)
		chart := protocol.Chart{X: "x", Y: []string{"y"}, Label: rapid.SampledFrom([]string{"", "x"}).Draw(t, "label")}
		d := draw(t, chart, numbers("x", values.Draw(t, "x")...), numbers("y", values.Draw(t, "y")...))
		if len(d.Texts) < 5 || len(d.Texts) > 24 {
			t.Fatalf("%d texts: %v", len(d.Texts), d.Texts)
		}
	})
}
