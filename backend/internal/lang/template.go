package lang

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// template is a string on the left of % or .format. It lives only until that operation is done.
type template struct{ text string }

func newTemplate(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	if s, ok := args[0].(starlark.String); ok {
		return template{string(s)}, nil
	}
	return args[0], nil
}

func (t template) String() string        { return strconv.Quote(t.text) }
func (t template) Type() string          { return "string" }
func (t template) Freeze()               {}
func (t template) Truth() starlark.Bool  { return t.text != "" }
func (t template) Hash() (uint32, error) { return starlark.String(t.text).Hash() }
func (t template) AttrNames() []string   { return []string{"format"} }

func (t template) Attr(name string) (starlark.Value, error) {
	return starlark.NewBuiltin(name, t.format), nil
}

// replace rewrites each match of a pattern, given its groups, and stops at the first error.
func (t template) replace(pattern *regexp.Regexp, with func(groups []string) (string, error)) (starlark.Value, error) {
	var err error
	text := pattern.ReplaceAllStringFunc(t.text, func(match string) (s string) {
		if err == nil {
			s, err = with(pattern.FindStringSubmatch(match))
		}
		return s
	})
	return starlark.String(text), err
}

// percentPattern is a conversion: its key, flags, width, precision and type.
var percentPattern = regexp.MustCompile(`(?s)%(?:\(([^)]*)\))?([-+ 0]*)(\d*)(\.\d+)?(.?)`)

// Binary is template % values.
func (t template) Binary(_ syntax.Token, values starlark.Value, _ starlark.Side) (starlark.Value, error) {
	rest, ok := values.(starlark.Tuple)
	if !ok {
		rest = starlark.Tuple{values}
	}
	mapping, _ := values.(starlark.Mapping)
	text, err := t.replace(percentPattern, func(groups []string) (string, error) {
		var v starlark.Value
		switch key := groups[1]; {
		case groups[0] == "%%":
			return "%", nil
		case !strings.ContainsAny(groups[5], "srcdioxXeEfFgG"):
			return "", fmt.Errorf("%q is not a conversion; write %%%% for a percent sign", groups[0])
		case key != "":
			if mapping != nil {
				v, _, _ = mapping.Get(starlark.String(key))
			}
			if v == nil {
				return "", fmt.Errorf("%s needs a dict with the key %q", groups[0], key)
			}
		case len(rest) == 0:
			return "", errors.New("not enough arguments for format string")
		default:
			v, rest = rest[0], rest[1:]
		}
		return convert(v, groups[2], groups[3], groups[4], groups[5])
	})
	if err == nil && len(rest) > 0 && mapping == nil {
		err = errors.New("too many arguments for format string")
	}
	return text, err
}

// convert does one % conversion by translating it to a format specification.
func convert(v starlark.Value, flags, width, precision, verb string) (text string, err error) {
	align, sign := ">", ""
	switch verb {
	case "s", "r", "c":
		if v, err = starlark.Binary(syntax.PERCENT, starlark.String("%"+verb), starlark.Tuple{v}); err != nil {
			return "", err
		}
		verb = "s"
	case "d", "i", "o", "x", "X":
		if v, err = starlark.NumberToInt(v); err != nil {
			return "", fmt.Errorf("%%%s needs a number: %w", verb, err)
		}
		verb = strings.Replace(verb, "i", "d", 1)
	}
	if strings.Contains(flags, "-") {
		align = "<"
	} else if strings.Contains(flags, "0") && verb != "s" {
		align = "0="
	}
	if strings.Contains(flags, "+") {
		sign = "+"
	} else if strings.Contains(flags, " ") {
		sign = " "
	}
	return formatValue(v, align+sign+width+precision+verb)
}

// fieldPattern is a field with its name, conversion and specification, or else a doubled or a stray brace.
var fieldPattern = regexp.MustCompile(`\{\{|\}\}|\{([^{}!:]*)(?:!([rs]))?(?::([^{}]*))?\}|[{}]`)

// format is template.format(...).
func (t template) format(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	fields, next := map[string]starlark.Value{}, 0
	for i, v := range args {
		fields[strconv.Itoa(i)] = v
	}
	for _, pair := range kwargs {
		fields[Text(pair[0])] = pair[1]
	}
	return t.replace(fieldPattern, func(groups []string) (string, error) {
		name := groups[1]
		switch match := groups[0]; {
		case match == "{{" || match == "}}":
			return match[:1], nil
		case len(match) == 1:
			return "", fmt.Errorf("format: a stray %s; write it twice for a brace", match)
		case name == "":
			name, next = strconv.Itoa(next), next+1
		}
		v, ok := fields[name]
		if !ok {
			return "", fmt.Errorf("format: no argument for the field {%s}", name)
		}
		switch groups[2] {
		case "r":
			v = starlark.String(v.String())
		case "s":
			v = starlark.String(Text(v))
		}
		return formatValue(v, groups[3])
	})
}
