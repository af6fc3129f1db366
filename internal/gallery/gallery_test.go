package gallery

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"image"
	"image/color/palette"
	"image/png"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pith/backend/protocol"
)

// element is a tag of some HTML, with all the text inside it.
type element struct {
	name, text string
	attributes map[string]string
}

// parse returns the elements of some HTML in their order. It fails on unbalanced tags, and on any tag or attribute that
// the package has no reason to write.
func parse(t testing.TB, text string) (all []*element) {
	t.Helper()
	tags := strings.Fields("div span bdi p b i strong code header footer img svg rect button dialog details summary table thead tbody tr th td dl dt dd ol li")
	attributes := strings.Fields("class title alt src width height role tabindex scope name open disabled aria-label aria-live aria-hidden " +
		"aria-current data-picture data-cell data-page data-step data-arrows")
	// XML, unlike HTML, refuses control characters.
	decoder := xml.NewDecoder(strings.NewReader(strings.Map(func(r rune) rune {
		if r < ' ' || r == 0xfffe || r == 0xffff {
			return ' '
		}
		return r
	}, text)))
	decoder.Strict = false
	var open []*element
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) && len(open) == 0 {
			return all
		} else if err != nil {
			t.Fatalf("%v in %.2000s", err, text)
		}
		switch token := token.(type) {
		case xml.StartElement:
			e := &element{name: token.Name.Local, attributes: map[string]string{}}
			for _, a := range token.Attr {
				if e.attributes[a.Name.Local] = a.Value; !slices.Contains(attributes, a.Name.Local) {
					t.Fatalf("there is the attribute %s in %.2000s", a.Name.Local, text)
				}
			}
			if src, ok := e.attributes["src"]; !slices.Contains(tags, e.name) || ok && !strings.HasPrefix(src, "data:image/png;base64,") {
				t.Fatalf("there is %+v in %.2000s", e, text)
			}
			if all = append(all, e); e.name != "img" {
				open = append(open, e)
			}
		case xml.EndElement:
			if len(open) == 0 || open[len(open)-1].name != token.Name.Local {
				t.Fatalf("%s ends out of turn in %.2000s", token.Name.Local, text)
			}
			open = open[:len(open)-1]
		case xml.CharData:
			for _, e := range open {
				e.text += string(token)
			}
		}
	}
}

// find returns the elements that have a name or a class.
func find(t testing.TB, text, what string) []*element {
	t.Helper()
	return slices.DeleteFunc(parse(t, text), func(e *element) bool {
		return e.name != what && !slices.Contains(strings.Fields(e.attributes["class"]), what)
	})
}

func encode(t testing.TB, picture image.Image) string {
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func grey(t testing.TB, width, height int) string {
	return encode(t, image.NewGray(image.Rect(0, 0, width, height)))
}

func grid(pngs, labels, groups []string) protocol.Output {
	return protocol.Output{Kind: protocol.KindPictures, Table: &protocol.Table{Columns: []protocol.Column{
		{Name: protocol.PictureColumn, Format: protocol.FormatPNG, Texts: pngs},
		{Name: protocol.LabelColumn, Format: protocol.FormatText, Texts: labels},
		{Name: protocol.GroupColumn, Format: protocol.FormatText, Texts: groups},
	}}}
}

func TestPixelsGrowByWholeFactorsAndPhotographsSmoothly(t *testing.T) {
	for _, c := range []struct{ png, want string }{
		{grey(t, 3, 3), "45 45 gallery-pixels"},
		{grey(t, 28, 28), "56 56 gallery-pixels"},
		{grey(t, 150, 16), "750 80 gallery-pixels"},
		{grey(t, 1680, 10), "840 5 "},
		{grey(t, 64, 48), "96 72 "},
		{grey(t, 224, 224), "96 96 "},
		{encode(t, image.NewPaletted(image.Rect(0, 0, 120, 84), palette.Plan9)), "120 84 gallery-pixels"},
	} {
		a := find(t, HTML(grid([]string{c.png}, nil, nil)), "img")[0].attributes
		if got := a["width"] + " " + a["height"] + " " + a["class"]; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestPagesHoldEveryPictureOnce(t *testing.T) {
	const pictures = 900
	var labels, groups []string
	for i := range pictures {
		labels, groups = append(labels, strconv.Itoa(i)), append(groups, fmt.Sprint("group ", min(i, 300)/6))
	}
	o := grid(slices.Repeat([]string{grey(t, 28, 28)}, pictures), labels, groups)
	v := NewView(o)
	var paged, static []string
	for page := range v.PageOf(pictures-1) + 1 {
		if first := len(paged); first < 300 && first%6 != 0 || v.PageOf(first) != page {
			t.Errorf("page %d starts at %d", page, first)
		}
		for _, e := range find(t, v.Page(page), "gallery-label") {
			paged = append(paged, e.text)
		}
	}
	for _, e := range find(t, HTML(o), "gallery-label") {
		static = append(static, e.text)
	}
	if !slices.Equal(paged, labels) || !slices.Equal(static, labels) {
		t.Errorf("the pages have %v, and without a script %v", paged, static)
	}
	if first := len(find(t, v.HTML(), "img")); first < 60 || first > 200 || len(find(t, HTML(o), "button")) > 0 {
		t.Errorf("the first page has %d pictures, or the form without a script has buttons", first)
	}
}

// confusionOf makes a matrix whose pictures' files are named after their places.
func confusionOf(t testing.TB, classes []string, answers []Answer, room int) protocol.Output {
	picture := grey(t, 4, 4)
	table, err := ConfusionTable(classes, answers, room, func(images []int) (pngs, files []string, err error) {
		for _, i := range images {
			pngs, files = append(pngs, picture), append(files, fmt.Sprint(i, ".png"))
		}
		if len(images) > room {
			t.Errorf("%d pictures were asked for, with room for %d", len(images), room)
		}
		return pngs, files, nil
	})
	if err == nil { // as it is stored
		var stream []byte
		if stream, err = table.Arrow(); err == nil {
			table, err = protocol.ReadArrow(stream)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return protocol.Output{Kind: protocol.KindConfusion, Table: table}
}

func TestACellKeepsItsSurestMistakes(t *testing.T) {
	var answers []Answer
	for i := range 85 {
		answers = append(answers, Answer{0, 1, float64(i)})
	}
	for i := range 2000 {
		answers = append(answers, Answer{1, 1, 100 - float64(i)/100})
	}
	o := confusionOf(t, []string{"cat", "dog", "unused"}, append(answers, Answer{1, 0, 50}), 100)
	v := NewView(o)
	var cells []string
	for _, e := range find(t, v.HTML(), "confusion-cell") {
		cells = append(cells, e.attributes["aria-label"]+"/"+strings.Fields(e.attributes["class"])[1])
	}
	if want := []string{
		"cat, recognised: 0 images/confusion-empty", "cat taken for dog: 85 images/confusion-5",
		"dog taken for cat: 1 image/confusion-1", "dog, recognised: 2,000 images/confusion-right",
	}; !slices.Equal(cells, want) {
		t.Errorf("the cells are %q", cells)
	}
	for cell, want := range map[int][3]string{
		0: {"12 of 85 images, the most confident first", "84.0% · 84.png", "73.0% · 73.png"},
		2: {"12 of 2,000 images, the least confident first", "80.0% · 2084.png", "80.1% · 2073.png"},
	} {
		opened := v.Open(cell)
		tiles := find(t, opened, "gallery-tile")
		if got := [3]string{find(t, opened, "p")[0].text, tiles[0].attributes["title"], tiles[11].attributes["title"]}; got != want {
			t.Errorf("cell %d shows %q", cell, got)
		}
	}
	if static := HTML(o); len(find(t, static, "details")) != 3 || len(find(t, static, "img")) != 25 || len(find(t, static, "button")) > 0 {
		t.Errorf("without a script it is %s", static)
	}
}

func TestCountsAreCompleteForAnyNumberOfClasses(t *testing.T) {
	for _, n := range []int{2, 10, 100, 1000} {
		classes, want := make([]string, n), map[string]int{}
		for i := range classes {
			classes[i] = fmt.Sprint("class ", i)
		}
		var answers []Answer
		for i := range 3000 {
			a := Answer{i % n, i * i / 7 % n, 50}
			if answers = append(answers, a); a.Actual != a.Guess {
				want[classes[a.Actual]+" taken for "+classes[a.Guess]]++
			}
		}
		v, control, pages := NewView(confusionOf(t, classes, answers, 200)), "confusion-cell", []string(nil)
		if pages = append(pages, v.HTML()); n > mostClasses {
			for control = "confusion-pair"; len(pages)*pairsOfPage < len(want); {
				pages = append(pages, v.Page(len(pages)))
			}
		}
		before := math.MaxInt
		for _, e := range find(t, strings.Join(pages, ""), control) {
			title, images, _ := strings.Cut(e.attributes["aria-label"], ": ")
			if strings.HasSuffix(title, "recognised") {
				continue
			}
			if images != Counted(want[title], "image") || n > mostClasses && want[title] > before {
				t.Fatalf("of %d classes, %s has %s and not %d, after one with %d", n, title, images, want[title], before)
			}
			before = want[title]
			delete(want, title)
		}
		if len(want) > 0 || len(find(t, v.Open(0), "img")) < 2 {
			t.Errorf("of %d classes, %d pairs are missing, and the first shows %s", n, len(want), v.Open(0))
		}
	}
}

// draw calls everything that the page may, with numbers in and out of range.
func draw(o protocol.Output) string {
	v := NewView(o)
	text := HTML(o) + v.HTML()
	for _, i := range []int{-1, 0, 1, 5, 1 << 40} {
		text += v.Page(i) + v.Open(i) + v.Large(i) + v.Large(0)
	}
	return text
}

const hostile = `"'><script>alert(1)</script><img src=x onerror=alert(1)> &amp; %s %!d`

func TestTextStaysText(t *testing.T) {
	class, confidence := GuessColumns(0)
	cards := grid([]string{grey(t, 2, 2)}, []string{hostile}, nil)
	cards.Table.Columns = append(cards.Table.Columns, protocol.Column{Name: class, Texts: []string{hostile}}, protocol.Column{Name: confidence, Numbers: []float64{62.5}})
	var many []Answer
	for i := range 30 {
		many = append(many, Answer{i, 0, 1})
	}
	for _, o := range []protocol.Output{
		grid([]string{grey(t, 2, 2), hostile}, []string{hostile, hostile}, []string{hostile, ""}), grid([]string{""}, []string{hostile}, nil), cards,
		confusionOf(t, []string{hostile, "b"}, many[:2], 5), confusionOf(t, slices.Repeat([]string{hostile}, 30), many, 5),
	} {
		if !slices.ContainsFunc(parse(t, draw(o)), func(e *element) bool { return e.text == hostile }) {
			t.Errorf("the text is not in %s", draw(o))
		}
	}
	for _, kind := range []protocol.OutputKind{protocol.KindPictures, protocol.KindConfusion} {
		if text := draw(protocol.Output{Kind: kind}); !strings.Contains(find(t, text, "p")[0].text, "There are no") {
			t.Errorf("a missing table gives %s", text)
		}
	}
}

func FuzzAnyTable(f *testing.F) {
	huge := []byte(grey(f, 2, 2))
	copy(huge[len(pngStart):], "\xff\xff\xff\xff\xff\xff\xff\xff")
	f.Add(hostile, grey(f, 2, 2), 1.0, uint16(0))
	f.Add("\xff\x00", string(huge), math.NaN(), uint16(0x1234))
	f.Add(strings.Repeat("é", 999), pngStart, -3.0, uint16(0xffff))
	f.Add("", grey(f, 900, 1), 1e300, uint16(0x0421))
	class, confidence := GuessColumns(0)
	f.Fuzz(func(t *testing.T, text, png string, number float64, damage uint16) {
		table := &protocol.Table{}
		for i, name := range []string{
			imagesColumn, actualColumn, guessColumn, confidenceColumn, classColumn, FileColumn, class, confidence,
			protocol.PictureColumn, protocol.LabelColumn, protocol.DetailColumn, protocol.GroupColumn,
		} {
			column := protocol.Column{Name: name, Numbers: []float64{0, 0, 1, number, 1}, Texts: []string{text, png, png, text, ""}}
			if damage>>i&1 == 1 {
				column.Numbers, column.Texts = column.Numbers[damage>>14:], column.Texts[:damage>>12&3]
			}
			table.Columns = append(table.Columns, column)
		}
		parse(t, draw(protocol.Output{Kind: protocol.KindPictures, Table: table})+draw(protocol.Output{Kind: protocol.KindConfusion, Table: table}))
	})
}

func TestArrowsFollowTheLayout(t *testing.T) {
	// 0 1 2
	// 3 4 5
	// 6
	place := func(i int) (x, y float64) { return float64(i % 3 * 60), float64(i/3*60) + float64(i%2)/4 }
	for _, c := range []struct {
		key      string
		from, to int
		wrap     bool
	}{
		{"ArrowDown", 1, 4, false}, {"ArrowDown", 5, 6, false}, {"ArrowDown", 6, 6, false}, {"ArrowUp", 5, 2, false}, {"ArrowUp", 1, 1, false},
		{"ArrowRight", 2, 2, false}, {"ArrowRight", 2, 3, true}, {"ArrowLeft", 4, 3, false}, {"ArrowLeft", 0, 0, true}, {"Home", 4, 0, false}, {"End", 4, 6, false},
	} {
		if to, moves := Step(c.key, c.from, 7, c.wrap, place); to != c.to || !moves {
			t.Errorf("%+v leads to %d", c, to)
		}
	}
	if _, moves := Step("Tab", 0, 7, true, place); moves {
		t.Error("Tab moves")
	}
}
