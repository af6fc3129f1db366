package plot

import (
	"io/fs"
	"math"
	"regexp"
	"strconv"
	"testing"

	"pith/static"
)

type (
	vector [3]float64
	matrix [3]vector
)

func (m matrix) times(v vector) (product vector) {
	for i, row := range m {
		product[i] = min(max(row[0]*v[0]+row[1]*v[1]+row[2]*v[2], 0), 1)
	}
	return product
}

// visions holds the matrices of Machado, Oliveira and Fernandes (2009) at full severity, for linear RGB.
var visions = map[string]matrix{
	"normal vision": {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}},
	"protanopia":    {{0.152286, 1.052583, -0.204868}, {0.114503, 0.786281, 0.099216}, {-0.003882, -0.048116, 1.051998}},
	"deuteranopia":  {{0.367322, 0.860646, -0.227968}, {0.280085, 0.672501, 0.047413}, {-0.011820, 0.042940, 0.968881}},
	"tritanopia":    {{1.255528, -0.076749, -0.178779}, {-0.078411, 0.930809, 0.147602}, {0.004733, 0.691367, 0.303900}},
}

// toXYZ gives shares of the white point.
var toXYZ = matrix{{0.4339, 0.3762, 0.1899}, {0.2126, 0.7152, 0.0722}, {0.0177, 0.1095, 0.8728}}

func linear(rgb uint32) (v vector) {
	for i := range v {
		if c := float64(rgb>>(16-8*i)&0xff) / 255; c > 0.04045 {
			v[i] = math.Pow((c+0.055)/1.055, 2.4)
		} else {
			v[i] = c / 12.92
		}
	}
	return v
}

// difference is CIE76's, in which 2.3 can just be seen.
func difference(a, b vector) float64 {
	var d vector
	for sign, colour := range map[float64]vector{1: a, -1: b} {
		for i, v := range toXYZ.times(colour) {
			if v > 0.008856 {
				d[i] += sign * math.Cbrt(v)
			} else {
				d[i] += sign * (7.787*v + 16.0/116)
			}
		}
	}
	return math.Hypot(116*d[1], math.Hypot(500*(d[0]-d[1]), 200*(d[1]-d[2])))
}

// themed returns the light and the dark values of a variable, wherever a style sheet sets it.
func themed(t *testing.T, sheet, variable string) (colours [2][]uint32) {
	css, err := fs.ReadFile(static.FS, "css/"+sheet)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(variable+`: light-dark\(#(\w{6}), #(\w{6})\)`).FindAllStringSubmatch(string(css), -1) {
		for theme := range colours {
			rgb, _ := strconv.ParseUint(match[1+theme], 16, 32)
			colours[theme] = append(colours[theme], uint32(rgb))
		}
	}
	return colours
}

func TestSeriesCanBeToldApartByEveryone(t *testing.T) {
	series, cards := themed(t, "charts.css", "--series"), themed(t, "base.css", "--card")
	equal(t, series[0], palette[:])
	for theme, colours := range series {
		for i, colour := range colours {
			a, b := toXYZ.times(linear(colour))[1]+0.05, toXYZ.times(linear(cards[theme][0]))[1]+0.05
			if contrast := max(a/b, b/a); contrast < 3 {
				t.Errorf("#%06x has a contrast of %.2f with #%06x, and WCAG asks for 3", colour, contrast, cards[theme][0])
			}
			for _, other := range colours[:i] {
				for name, vision := range visions {
					if d := difference(vision.times(linear(colour)), vision.times(linear(other))); d < 15 {
						t.Errorf("with %s, #%06x and #%06x differ by %.1f", name, colour, other, d)
					}
				}
			}
		}
	}
	// The simulation does catch a usual mistake.
	if v := visions["deuteranopia"]; difference(v.times(linear(0xd62728)), v.times(linear(0x2ca02c))) >= 15 {
		t.Error("red and green pass")
	}
}

func TestCrowdedCurvesHaveMarkersOfTheirOwn(t *testing.T) {
	chart := curve
	chart.Y = []string{"x", "x", "x", "x", "x", "x", "x"}
	seen := map[Marker]bool{}
	for _, marks := range shapes[Marks](explore(chart, numbers("x", counting(5000)...)), "mark") {
		seen[marks.Marker] = seen[marks.Marker] || len(marks.Points) > 2
	}
	equal(t, seen, map[Marker]bool{0: true, 1: true, 2: true, 3: true, 4: true, 5: true, 6: true})
}
