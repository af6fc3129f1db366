package gallery

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"pith/backend/protocol"
)

// FileColumn is an optional text column of both kinds of output: the name of each picture's file. Like every column's
// name, it is stored, and never changes.
const FileColumn = "file"

// Guesses is how many of a model's guesses a picture can have beside it.
const Guesses = 5

// GuessColumns names the optional columns of a KindPictures output that hold the class and the confidence, in percent,
// of the guess at a rank from 0. Pictures that have guesses are drawn as cards.
func GuessColumns(rank int) (class, confidence string) {
	return "guess_" + strconv.Itoa(rank+1), "confidence_" + strconv.Itoa(rank+1)
}

// picture is a PNG file with its words. Where the file is missing or unfit to draw, its sides are zero.
type picture struct {
	png           string
	width, height int
	// photograph says that it is scaled smoothly. The pixels of any other picture are the point, and stay square.
	photograph                 bool
	label, detail, group, file string
	guesses                    []guess
}

type guess struct {
	class      string
	confidence float64
}

const (
	pngStart = "\x89PNG\r\n\x1a\n\x00\x00\x00\x0dIHDR"
	// paletted is the colour type of a PNG file that has a palette.
	paletted = 3
	// mostPixels bounds what a browser is asked to decode, since a tiny file can claim any size.
	mostPixels = 1 << 22
	// A photograph has sides of at least leastPhotograph, and a strip is more than stripAspect times as wide as high.
	leastPhotograph, stripAspect = 48, 2.5
)

// newPicture reads the header of a PNG file.
func newPicture(png string) picture {
	header, ok := strings.CutPrefix(png, pngStart)
	if !ok || len(header) < 10 {
		return picture{}
	}
	width, height := uint64(binary.BigEndian.Uint32([]byte(header[:4]))), uint64(binary.BigEndian.Uint32([]byte(header[4:8])))
	if width*height == 0 || width*height > mostPixels {
		return picture{}
	}
	p := picture{png: png, width: int(width), height: int(height)}
	p.photograph = header[9] != paletted && min(p.width, p.height) >= leastPhotograph && !p.strip()
	return p
}

func readPictures(t *protocol.Table) []picture {
	png, file := texts(t, protocol.PictureColumn), texts(t, FileColumn)
	label, detail, group := texts(t, protocol.LabelColumn), texts(t, protocol.DetailColumn), texts(t, protocol.GroupColumn)
	pictures := make([]picture, t.Rows())
	for row := range pictures {
		p := newPicture(png(row))
		p.label, p.detail, p.group, p.file = label(row), detail(row), group(row), file(row)
		pictures[row] = p
	}
	for rank := range Guesses {
		classColumn, confidenceColumn := GuessColumns(rank)
		class, confidence := texts(t, classColumn), numbers(t, confidenceColumn)
		for row := range pictures {
			if Percent(confidence(row)) != "" {
				pictures[row].guesses = append(pictures[row].guesses, guess{class(row), confidence(row)})
			}
		}
	}
	return pictures
}

func (p picture) strip() bool { return float64(p.width) > stripAspect*float64(p.height) }

// within returns the size at which the picture is drawn in a box. A picture whose pixels stay square grows by a whole
// factor, so that they all have one size.
func (p picture) within(width, height int) (int, int) {
	if p.width == 0 {
		return min(width, height), min(width, height)
	}
	scale := min(float64(width)/float64(p.width), float64(height)/float64(p.height))
	if scale > 1 && !p.photograph {
		scale = float64(int(scale))
	}
	return max(int(scale*float64(p.width)+0.5), 1), max(int(scale*float64(p.height)+0.5), 1)
}

// image writes the picture at a size.
func (p picture) image(m *markup, width, height int, alt string) {
	if p.width == 0 {
		m.add(`<svg class="gallery-missing" width="%d" height="%d" role="img" aria-label="No picture"></svg>`, width, height)
		return
	}
	m.add(`<img%s width="%d" height="%d" alt="%s" src="data:image/png;base64,%s">`, when(!p.photograph && width >= p.width, ` class="gallery-pixels"`),
		width, height, alt, trusted(base64.StdEncoding.EncodeToString([]byte(p.png))))
}

// name returns all of the picture's words, or else its place in its list.
func (p picture) name(index int) string {
	words := slices.DeleteFunc([]string{p.group, p.label, p.detail, p.file}, func(text string) bool { return text == "" })
	if len(words) == 0 {
		return "Picture " + count(index+1)
	}
	return strings.Join(words, " · ")
}

// viewer is the dialog in which a picture is shown large. Its buttons have data-step, which is 0 for the one that closes it.
const viewer = `<dialog class="gallery-viewer" aria-label="Picture"><div class="gallery-frame">` +
	`<div class="gallery-large" aria-live="polite"></div><div class="gallery-steps">` +
	`<button class="tool gallery-back" data-step="-1" aria-label="Previous picture" title="Previous picture (←)"><span class="icon icon-up"></span></button>` +
	`<button class="tool gallery-on" data-step="1" aria-label="Next picture" title="Next picture (→)"><span class="icon icon-up"></span></button>` +
	`<button class="tool" data-step="0" aria-label="Close the picture" title="Close (Escape)"><span class="icon icon-cross"></span></button>` +
	`</div></div></dialog>`

// Count returns the number of pictures that Large can show.
func (v *View) Count() int { return len(v.pictures) }

// Large returns the contents of the element .gallery-large for a picture of the grid, or of the open cell.
func (v *View) Large(index int) string {
	const side, stripWidth = 448, 1120
	if index < 0 || index >= len(v.pictures) {
		return ""
	}
	var m markup
	p := v.pictures[index]
	width, height := p.within(side, side)
	if p.strip() || !p.photograph && max(p.width, p.height) > side/2 {
		width, height = p.within(stripWidth, max(side, p.height))
	}
	m.add(`<header><strong>%s</strong><span>%s of %s</span></header><div class="gallery-stage">`, p.group, count(index+1), count(len(v.pictures)))
	p.image(&m, width, height, p.name(index))
	m.add(`</div><footer><strong>%s</strong><span>%s</span><code>%s</code></footer>`, p.label, p.detail, p.file)
	return m.String()
}
