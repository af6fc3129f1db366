package lang

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
)

// Text returns a value as print writes it.
func Text(v starlark.Value) string {
	if s, ok := starlark.AsString(v); ok {
		return s
	}
	return v.String()
}

// specPattern is Python's format specification: fill, alignment, sign, zero, width, grouping, precision and type.
var specPattern = regexp.MustCompile(`^(?:(.)?([<>^=]))?([-+ ])?(0)?(\d{1,4})?([,_])?(?:\.(\d{1,3}))?([bdoxXeEfFgGs%])?$`)

var bases = map[string]int{"": 10, "d": 10, "b": 2, "o": 8, "x": 16, "X": 16}

// formatValue is Python's format(v, spec).
func formatValue(v starlark.Value, spec string) (string, error) {
	match := specPattern.FindStringSubmatch(spec)
	if match == nil {
		return "", fmt.Errorf("%q is not a format; write one such as \".2f\", \",d\" or \">8\"", spec)
	}
	fill, align, plus, zero, width, group, precision, verb := match[1], match[2], match[3], match[4], match[5], match[6], match[7], match[8]
	digits, err := strconv.Atoi(precision)
	if err != nil {
		digits = -1
	}
	columns, _ := strconv.Atoi(width)

	number, isNumber := starlark.AsFloat(v)
	whole, isInt := v.(starlark.Int)
	var body string
	switch {
	case !isNumber && (verb == "" || verb == "s"):
		body = Text(v)
		if letters := []rune(body); digits >= 0 && digits < len(letters) {
			body = string(letters[:digits])
		}
		return pad("", body, cmp.Or(fill, " "), cmp.Or(align, "<"), columns), nil
	case isInt && bases[verb] != 0 && digits < 0:
		body = whole.BigInt().Text(bases[verb])
	case !isNumber || verb == "s" || verb != "" && bases[verb] != 0:
		return "", fmt.Errorf("the format %q does not suit the %s %s", spec, v.Type(), v)
	default:
		body = formatFloat(number, strings.ToLower(verb), digits)
	}
	if verb != strings.ToLower(verb) {
		body = strings.ToUpper(body)
	}
	sign := strings.TrimPrefix(plus, "-")
	if rest, negative := strings.CutPrefix(body, "-"); negative {
		sign, body = "-", rest
	}
	if group != "" && bases[verb] <= 10 {
		for i := len(body) - len(strings.TrimLeft(body, "0123456789")) - 3; i > 0; i -= 3 {
			body = body[:i] + group + body[i:]
		}
	}
	if zero != "" {
		align = cmp.Or(align, "=")
	}
	return pad(sign, body, cmp.Or(fill, zero, " "), cmp.Or(align, ">"), columns), nil
}

func formatFloat(x float64, verb string, digits int) string {
	switch {
	case verb == "%":
		return formatFloat(100*x, "f", digits) + "%"
	case math.IsNaN(x) || math.IsInf(x, 0):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(x), "+"))
	case verb == "" && digits < 0:
		return starlark.Float(x).String()
	case digits < 0:
		digits = 6
	}
	if verb == "e" || verb == "f" {
		return strconv.FormatFloat(x, verb[0], digits, 64)
	}
	return strconv.FormatFloat(x, 'g', max(digits, 1), 64)
}

func pad(sign, body, fill, align string, columns int) string {
	room := max(0, columns-len(sign)-utf8.RuneCountInString(body))
	if align == "=" {
		return sign + strings.Repeat(fill, room) + body
	}
	before := map[string]int{"<": 0, "^": room / 2, ">": room}[align]
	return strings.Repeat(fill, before) + sign + body + strings.Repeat(fill, room-before)
}
