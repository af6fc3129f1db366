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

func numbers(name string, values ...float64) protocol.Column {
	return protocol.Column{Name: name, Format: protocol.FormatGeneral, Numbers: values}
}

func texts(name string, values ...string) protocol.Column {
	return protocol.Column{Name: name, Format: protocol.FormatText, Texts: values}
}

func tableOf(columns ...protocol.Column) *protocol.Table { return &protocol.Table{Columns: columns} }

func counting(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(i)
	}
	return values
}

// curve draws y against x.
var curve = protocol.Chart{X: "x", Y: []string{"y"}}

func explore(chart protocol.Chart, columns ...protocol.Column) *Explorer {
	e := NewExplorer(chart)
	e.Update(tableOf(columns...), 416, 260)
	return e
}

// shapes returns those of a type and a class.
func shapes[S interface{ paint() Paint }](e *Explorer, class string) (found []S) {
	for _, shape := range e.drawing().Shapes {
		if s, ok := shape.(S); ok && s.paint().Class == class {
			found = append(found, s)
		}
	}
	return found
}

func (p Paint) paint() Paint { return p }

// values reads positions back through the axes, to three digits.
func values(e *Explorer, points []Point) string {
	var pairs []string
	for _, p := range points {
		d := e.drawing()
		pairs = append(pairs, fmt.Sprintf("%.3g,%.3g", math.Round(d.x.value(p.X)*1e6)/1e6+0, math.Round(d.y.value(p.Y)*1e6)/1e6+0))
	}
	return strings.Join(pairs, " ")
}

func read(e *Explorer) string {
	if d := e.drawing(); e.cursor != nil {
		return d.reading(*e.cursor).String()
	}
	return ""
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAMillionPointsKeepAOneStepSpikeInEveryView(t *testing.T) {
	y := slices.Repeat([]float64{5}, 1_000_000)
	y[250_001], y[750_001], y[750_002] = 10, -1, 0.5
	e := explore(curve, numbers("x", counting(len(y))...), numbers("y", y...))
	for _, c := range []struct {
		view       View
		class, low string
	}{
		{View{}, "curve", "7.5e+05,-1"}, {View{From: 249_000.5, To: 760_000}, "curve", "7.5e+05,-1"},
		{View{Log: true}, "curve", "7.5e+05,0.5"}, {View{Smooth: 0.999}, "raw", "7.5e+05,-1"},
	} {
		e.View = c.view
		line := shapes[Line](e, c.class)[0].Points
		if drawn := strings.Fields(values(e, line)); len(line) > 2*416+4 || !slices.Contains(drawn, "2.5e+05,10") || !slices.Contains(drawn, c.low) {
			t.Errorf("%+v draws %d points, and lacks a spike", c.view, len(line))
		}
		e.Move(Point{e.drawing().x.position(250_001) + 3, 0})
		equal(t, read(e), "x 250,001: y 10")
	}
}

func TestAnSVGFileHasEveryPoint(t *testing.T) {
	const n = 250_000
	e := explore(curve, numbers("x", counting(n)...), numbers("y", counting(n)...))
	e.View.Smooth = 0.5
	var file struct {
		Lines []struct {
			Class  string `xml:"class,attr"`
			Points string `xml:"points,attr"`
		} `xml:"polyline"`
	}
	if err := xml.Unmarshal(e.Sheet(EveryPoint).SVG(), &file); err != nil {
		t.Fatal(err)
	}
	segments := map[string]int{}
	for _, line := range file.Lines {
		segments[strings.Fields(line.Class)[0]] += len(strings.Fields(line.Points)) - 1
	}
	equal(t, []int{segments["curve"], segments["raw"]}, []int{n - 1, n - 1})
}

func TestExtremesAgreeWithReadingEveryValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var grown track
		for range 3 {
			grown.values = append(grown.values, rapid.SliceOfN(rapid.Float64Range(-9, 9), 100, 300).Draw(t, "values")...)
			from := rapid.IntRange(0, len(grown.values)-1).Draw(t, "from")
			to := rapid.IntRange(from+1, len(grown.values)).Draw(t, "to")
			e, part := grown.extremes(from, to), grown.values[from:to]
			above := slices.DeleteFunc(slices.Clone(part), func(v float64) bool { return v <= 0 })
			if grown.values[e.low] != slices.Min(part) || grown.values[e.high] != slices.Max(part) ||
				(e.positive < 0) != (len(above) == 0) || len(above) > 0 && grown.values[e.positive] != slices.Min(above) {
				t.Fatalf("got %+v", e)
			}
		}
	})
}

func TestSmoothingIsAWeightedMeanOverRows(t *testing.T) {
	nan := math.NaN()
	e := explore(protocol.Chart{X: "x", Y: []string{"y", "sparse"}, Smooth: 0.5}, numbers("x", 0, 1), numbers("y", 7, 1), numbers("sparse", nan, 10))
	e.drawing()
	e.figure.table.Append(tableOf(numbers("x", 2, 3), numbers("y", 10, 13.125), numbers("sparse", nan, 0)))
	e.Update(e.figure.table, 416, 260)
	// The third is (7/4 + 1/2 + 10) / (1/4 + 1/2 + 1). The sparse column's past is two rows old, and weighs a quarter.
	curves := shapes[Line](e, "curve")
	equal(t, values(e, curves[0].Points), "0,7 1,3 2,7 3,10.3")
	equal(t, values(e, curves[1].Points), "1,10 3,2")
	equal(t, values(e, shapes[Line](e, "raw")[0].Points), "0,7 1,1 2,10 3,13.1")
	equal(t, []float64{Smoothing(0), Smoothing(3), Smoothing(10), Smoothing(23), Smoothing(40)}, []float64{0, 0.5, 0.9, 0.995, 0.9999})
}

func TestASparseSeriesIsJoinedAndMarked(t *testing.T) {
	e := explore(protocol.Chart{X: "x", Y: []string{"val", "absent"}, XMax: 8},
		numbers("x", 0, 1, 2, 3, 4, 5), numbers("val", math.NaN(), 0, math.NaN(), math.Inf(1), 10, math.NaN()))
	equal(t, values(e, shapes[Line](e, "curve")[0].Points), "1,0 4,10")
	equal(t, values(e, shapes[Marks](e, "mark")[0].Points), "1,0 4,10")
	_, latest := e.Legend()
	equal(t, latest, []string{"10", ""})
}

func TestMarksNeedRoom(t *testing.T) {
	for _, c := range []struct {
		points int
		xMax   float64
		marked bool
	}{{1, 1000, true}, {2, 1000, false}, {20, 1000, false}, {3, 20, true}, {20, 20, true}, {40, 40, false}} {
		e := explore(protocol.Chart{X: "x", Y: []string{"x"}, XMax: c.xMax}, numbers("x", counting(c.points)...))
		if marks := shapes[Marks](e, "mark"); (marks != nil) != c.marked {
			t.Errorf("%d points out of %g have the marks %v", c.points, c.xMax, marks)
		}
	}
}

func TestAMeanIsOfItsOwnGroup(t *testing.T) {
	chart := protocol.Chart{X: "x", Y: []string{"y"}, By: "g", Spread: protocol.SpreadStd}
	columns := []protocol.Column{texts("g", "a", "a", "b", "a", "a", "a", "b"), numbers("x", 2, 1, 1, 1, 2, 1, 2), numbers("y", 6, 1, 50, 3, 6, 5, 60)}
	e := explore(chart, columns...)
	for _, e.View.Hidden = range []uint64{0, 2} {
		equal(t, values(e, shapes[Line](e, "curve")[0].Points), "1,3 2,6")
		equal(t, values(e, shapes[Area](e, "band")[0].Polygons[0]), "1,5 2,6 2,6 1,1")
	}
	equal(t, e.drawing().note(), "Mean ± 1 standard deviation of 2 to 3 values.")

	chart.Spread, columns[2].Numbers[5] = protocol.SpreadRange, 8
	e = explore(chart, columns...)
	equal(t, values(e, shapes[Area](e, "band")[0].Polygons[0]), "1,8 2,6 2,6 1,1")
	e.Key("Home", false)
	equal(t, read(e), "x 1: a 4, b 50")
}

func TestBarsAndHistograms(t *testing.T) {
	e := explore(protocol.Chart{Form: protocol.FormBars, X: "name", Y: []string{"y"}}, texts("name", "a", "b", "a"), numbers("y", 4, -2, 3))
	for _, want := range []string{"a: y 4", "b: y -2", "a: y 3"} {
		e.Key("ArrowRight", false)
		equal(t, read(e), want)
	}

	chart := protocol.Chart{Form: protocol.FormHistogram, X: "x", Y: []string{"y"}, By: "of", Where: "w", Range: []float64{-1, 3}}
	e = explore(chart, texts("of", "v", "w", "w", "w"), numbers("x", 90, 1, 3, 5), numbers("y", 7, 1e6, 0, 1), numbers("unused", 0, 0, 0, 0))
	bars := shapes[Area](e, "bars")[0].Polygons
	if len(bars) != 2 || bars[1][2].Y-bars[1][0].Y < 1 || len(shapes[Line](e, "limit")) != 2 {
		t.Errorf("one value beside a million, or the range, does not show: %v", bars)
	}
	e.Key("End", false)
	equal(t, read(e), "4 to 6: y 1")
	equal(t, Data(e.figure.table, chart), tableOf(texts("of", "w", "w", "w"), numbers("x", 1, 3, 5), numbers("y", 1e6, 0, 1)))
}

func TestATradeOffHasItsFrontierBudgetAndChoice(t *testing.T) {
	e := explore(protocol.Chart{
		X: "x", Y: []string{"y"}, Label: "name", Frontier: true, Budget: &protocol.Budget{MaxDrop: 3, MaxX: 70}, Mark: &protocol.Mark{Text: "chosen", Last: "led"},
	}, texts("name", "whole", "good", "beaten", "tiny", "tied"), numbers("x", 95, 40, 60, 10, 50), numbers("y", 90, 88, 87, 80, 88), numbers("led", 1, 1, 0, 0, 0))
	equal(t, values(e, shapes[Line](e, "frontier")[0].Points), "10,80 40,80 40,88 95,88 95,90 100,90")
	equal(t, e.drawing().note(), "The line is the Pareto frontier. Budget (unshaded): y ≥ 87, x ≤ 70.")
	equal(t, shapes[Text](e, "label")[0].Text, "chosen: good")
	e.Move(Point{e.drawing().x.position(59), e.drawing().y.position(86.5)})
	equal(t, read(e), "beaten: y 87, x 60")
}

func TestLabelsNeverOverlapAndEveryPointCanBeRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(2, 150).Draw(t, "points")
		place := rapid.SliceOfN(rapid.Float64Range(1, 9), n, n)
		names := texts("name")
		for i := range n {
			names.Texts = append(names.Texts, fmt.Sprint("m", i))
		}
		e := explore(protocol.Chart{X: "x", Y: []string{"y"}, Label: "name"}, names, numbers("x", place.Draw(t, "x")...), numbers("y", place.Draw(t, "y")...))
		var boxes []box
		for _, l := range shapes[Text](e, "label") {
			width := textWidth(l.Text, l.Size)
			b := box{l.At.X - l.Align*width, l.At.Y - 10, l.At.X + (1-l.Align)*width, l.At.Y + 3}
			if slices.ContainsFunc(boxes, b.overlaps) {
				t.Fatalf("%s covers another label", l.Text)
			}
			boxes = append(boxes, b)
		}
		seen := map[string]bool{}
		for range n {
			e.Key("ArrowRight", false)
			seen[read(e)] = true
		}
		if len(boxes) == 0 || len(seen) != n {
			t.Fatalf("%d labels, and %d of %d points were read", len(boxes), len(seen), n)
		}
	})
}

func TestTheViewSurvivesGrowth(t *testing.T) {
	e := explore(curve, numbers("x", 0, 10, 20), numbers("y", 0, 100, 0))
	at := func(x float64) Point { return Point{e.drawing().x.position(x), 50} }
	e.Press(at(5))
	e.Move(Point{at(5).X + 2, 50})
	e.Release()
	equal(t, e.View.Zoomed(), false)
	e.Press(at(12))
	e.Move(at(5))
	e.Release()
	equal(t, values(e, shapes[Line](e, "curve")[0].Points), "5,50 10,100 12,80")

	e.figure.table.Append(tableOf(numbers("x", 30, 40), numbers("y", 900, 1)))
	e.Update(e.figure.table, 600, 260)
	equal(t, values(e, shapes[Line](e, "curve")[0].Points), "5,50 10,100 12,80")
	for range 12 {
		e.Key("ArrowRight", false)
	}
	equal(t, read(e), "x 30: y 900")
	e.Key("0", false)
	equal(t, values(e, shapes[Line](e, "curve")[0].Points), "0,0 10,100 20,0 30,900 40,1")
}

func TestLongNamesKeepWhatTellsThemApart(t *testing.T) {
	equal(t, fitName("features.12.block.1.conv", nameRoom), "f.12.b.1.conv")
	equal(t, fitName("layer1.0.conv1", nameRoom), "layer1.0.conv1")
	equal(t, fitName("a rather long class, no. 7", nameRoom), "a rathe…, no. 7")
}

func TestALongAverageFollowsItsDefinition(t *testing.T) {
	var grown track
	for n := range 300 {
		grown.values = append(grown.values, float64(n*n%17))
		if n%7 > 0 {
			continue
		}
		var sum, total float64
		for i, v := range grown.values {
			sum, total = sum+v*math.Pow(0.6, float64(n-i)), total+math.Pow(0.6, float64(n-i))
		}
		if got := grown.smoothed(0.6).values[n]; math.Abs(got-sum/total) > 1e-8 {
			t.Fatalf("value %d is %g, not %g", n, got, sum/total)
		}
	}
}

func TestTicks(t *testing.T) {
	for _, c := range []struct {
		span
		log  bool
		want string
	}{
		{span{}, false, "[0 0.2 0.4 0.6 0.8 1.0]"},
		{span{0.31, 2.3, true}, false, "[0 0.5 1.0 1.5 2.0 2.5]"},
		{span{88.93, 89.04, true}, false, "[88.92 88.94 88.96 88.98 89.00 89.02 89.04]"},
		{span{61_000, 248_000, true}, false, "[50k 100k 150k 200k 250k]"},
		{span{654_320, 654_323, true}, false, "[654320.0 654320.5 654321.0 654321.5 654322.0 654322.5 654323.0]"},
		{span{654_300, 654_340, true}, false, "[654,300 654,310 654,320 654,330 654,340]"},
		{span{-3e-5, 1e-5, true}, false, "[-3e-05 -2e-05 -1e-05 0 1e-05]"},
		{span{0.04, 2.3, true}, true, "[0.05 0.1 0.2 0.5 1 2]"},
		{span{1e-5, 1e6, true}, true, "[0.0001 0.01 1 100 10k 1M]"},
		{span{60, 90, true}, true, "[60 70 80 90]"},
	} {
		var got []string
		for _, tick := range newAxis(c.span, c.log, 0, 6, 1, true).ticks() {
			got = append(got, tick.label)
		}
		equal(t, fmt.Sprint(got), c.want)
	}
}

const hostile = "\"'><script>alert(1)</script><img src=x onerror=alert(1)>&\x00\xff\uffff%s"

// checkMarkup fails unless markup is well-formed XML with no number that is not one, and no script or style.
func checkMarkup(t *testing.T, markup string) {
	t.Helper()
	decoder := xml.NewDecoder(strings.NewReader(markup))
	for decoder.InputOffset() < int64(len(markup)) {
		token, err := decoder.Token()
		if err != nil {
			t.Fatalf("%v in %s", err, markup)
		}
		element, _ := token.(xml.StartElement)
		for _, a := range element.Attr {
			if name := a.Name.Local; name == "style" || name == "id" || name == "onerror" || name != "aria-label" && name != "title" &&
				(strings.Contains(a.Value, "NaN") || strings.Contains(a.Value, "Inf") || strings.Contains(a.Value, "92233720")) {
				t.Fatalf("%s has %s=%s", element.Name.Local, name, a.Value)
			}
		}
		if element.Name.Local == "script" {
			t.Fatalf("there is a script in %s", markup)
		}
	}
}

func FuzzAnyChartDraws(f *testing.F) {
	odd := []float64{0, 1, 1 + 1e-15, -3, math.NaN(), math.Inf(1), 9e299, -9e299, 5e-324, 1e-305, 1e18, math.MaxFloat64}
	for i := range 288 {
		f.Add(uint32(i)*2654435761, odd[i%12], odd[i/12%12], odd[i*7/5%12], hostile)
	}
	f.Fuzz(func(t *testing.T, bits uint32, a, b, c float64, words string) {
		take := func(n uint32) (choice uint32) {
			choice, bits = bits%n, bits/n
			return choice
		}
		name := func() string { return []string{"x", "y", words, "", "short"}[take(5)] }
		chart := protocol.Chart{
			Title: words, Form: []protocol.ChartForm{"", "points", "bars", "histogram"}[take(4)],
			X: []string{"x", "x", words, "short"}[take(4)], Y: []string{"y", name()}, By: name(), Label: []string{"", "", words}[take(3)],
			Spread: []protocol.Spread{"", "std", "range"}[take(3)], Log: take(2) == 1, LogX: take(2) == 1, Smooth: b / 2, XMax: c,
			Frontier: take(2) == 1, Range: []float64{a, c}[:take(3)], Details: []string{words},
			Budget: &protocol.Budget{MaxDrop: b, MaxX: a}, Mark: &protocol.Mark{Text: words, Row: int(take(4)) - 1},
		}
		o := protocol.Output{Text: words, Charts: []protocol.Chart{chart, {}}}
		if take(9) > 0 {
			o.Table = tableOf(numbers("x", a, b, a, c), numbers("y", b, c, a, b), texts(words, words, "", words), protocol.Column{Name: "short", Format: protocol.FormatText})
		}
		checkMarkup(t, HTML(o))
		checkMarkup(t, string(Sheet(o, EveryPoint).SVG()))
		checkMarkup(t, strings.ReplaceAll(Frames(protocol.Output{Charts: []protocol.Chart{{Title: words, Form: "bars"}}}, func(int, string) string { return "" }), " hidden>", ">"))
		Data(o.Table, o.Charts...)
		e := NewExplorer(chart)
		e.Update(o.Table, 300, 200)
		for _, key := range []string{"ArrowLeft", "+", "h", "+", "ArrowRight", "ArrowRight", "-"} {
			e.Key(key, false)
			picture, _, _ := e.Picture()
			overlay, tip, _ := e.Overlay()
			legend, _ := e.Legend()
			checkMarkup(t, picture+overlay+tip+legend)
		}
	})
}

func TestAnOutputCannotAskForEndlessWork(t *testing.T) {
	table := tableOf(numbers("x", counting(100)...))
	o := protocol.Output{Table: table, Charts: make([]protocol.Chart, 100_000)}
	o.Charts[0] = protocol.Chart{X: "x", Y: []string{"x"}, By: "x"}
	page := HTML(o)
	equal(t, strings.Count(page, `class="curve`), MostSeries)
	if !strings.Contains(page, "Only the first 42 series") || !strings.Contains(page, "99760 more charts") {
		t.Error("what is left out is not said")
	}
}
