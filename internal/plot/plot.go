// Package plot draws the charts of an output. It knows nothing of browsers.
//
// A figure reads a table into series, and reads only the new rows when the table grows. Drawing it under a View gives a
// Scene, a list of plain shapes, which is written as SVG here and as PNG by package raster. An Explorer holds what a
// person does to one chart with the pointer and the keys.
//
// A curve is thinned to the lowest and highest point in each column of the picture, so no spike is lost. Those are
// found in summaries of blocks of points, so a redraw reads a small part of a long curve. A value that is NaN or
// infinite has no point.
package plot

import (
	"math"
	"strconv"
	"strings"
	"unicode"

	"pith/backend/protocol"
)

// View is how a chart is being looked at.
type View struct {
	// From and To are the ends of the x axis, if From is less than To.
	From, To float64
	Log      bool
	// Smooth is the weight of the past in a moving average, from 0 up to 1.
	Smooth float64
	// Hidden has a bit for each series that is left out.
	Hidden uint64

	detail Detail
}

// firstView returns the view that a chart opens with.
func firstView(chart protocol.Chart) View {
	v := View{Log: chart.Log}
	if chart.Smooth > 0 && chart.Smooth < 1 {
		v.Smooth = chart.Smooth
	}
	return v
}

// Zoomed reports whether the view has a range of x of its own.
func (v View) Zoomed() bool { return v.From < v.To }

// Shows reports whether the series with that number is drawn.
func (v View) Shows(series int) bool { return v.Hidden>>series&1 == 0 }

// drawable is false for NaN, for infinities, and for values whose differences would be infinite.
func drawable(v float64) bool { return v > -1e300 && v < 1e300 }

// exact writes a number to nine digits, which is all that a float32 has, and a whole number in full.
func exact(v float64) string {
	switch {
	case v == math.Trunc(v) && math.Abs(v) < 1e15:
		return protocol.Count(v)
	case float64(float32(v)) == v && math.Abs(v) < 1e4:
		return strconv.FormatFloat(v, 'g', -1, 32)
	}
	return strconv.FormatFloat(v, 'g', 9, 64)
}

// brief writes a number to four digits.
func brief(v float64) string { return (&protocol.Column{Numbers: []float64{v}}).Cell(0) }

// letterWidth returns a letter's width, in ems, in the widest of the usual fonts.
func letterWidth(r rune) float64 {
	switch {
	case strings.ContainsRune("ijlftI .,:;|!'()[]/-", r):
		return 0.39
	case r > unicode.MaxLatin1 || strings.ContainsRune("mwMW@%", r):
		return 1
	case unicode.IsUpper(r) || strings.ContainsRune("#&+<=>^~±", r):
		return 0.82
	}
	return 0.64
}

func textWidth(text string, size float64) (width float64) {
	for _, r := range text {
		width += letterWidth(r) * size
	}
	return width
}

// fit cuts a text to a width. It takes out the middle, because the names of layers and runs differ at either end.
func fit(text string, size, width float64) string {
	if textWidth(text, size) <= width {
		return text
	}
	letters, room := []rune(text), width/size-1
	head, tail := 0, len(letters)
	for head < tail {
		if room -= letterWidth(letters[tail-1]); room < 0 {
			break
		}
		tail--
		if room -= letterWidth(letters[head]); room < 0 {
			break
		}
		head++
	}
	return string(letters[:head]) + "…" + string(letters[tail:])
}

// fitName fits a name at an axis. A layer's is first cut to the initials of its parts, which keeps their numbers:
// "features.12.block.1.conv" becomes "f.12.b.1.conv".
func fitName(name string, width float64) string {
	const mostParts = 12
	parts := strings.SplitN(name, ".", mostParts)
	for i := 0; i < len(parts)-1 && textWidth(name, textSize) > width; i++ {
		if word := strings.TrimRight(parts[i], "0123456789"); word != "" && !strings.Contains(word, " ") {
			parts[i] = string([]rune(word)[0]) + parts[i][len(word):]
			name = strings.Join(parts, ".")
		}
	}
	return fit(name, textSize, width)
}
