package cells

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/plain"
	"pith/backend/protocol"
)

const (
	// mostValues is how many of a cell's values are listed.
	mostValues = 200
	// summaryLength is the most characters in the summary of one.
	summaryLength = 120
)

// Summarize describes the values that a cell defined, in the order of their names. It measures nothing, and its cost
// does not grow with their size.
func Summarize(values starlark.StringDict) (all []protocol.Value) {
	for _, name := range values.Keys()[:min(len(values), mostValues)] {
		text := []rune(plain.Line(valueSummary(values[name])))
		if len(text) > summaryLength {
			text = append(text[:summaryLength-1], '…')
		}
		all = append(all, protocol.Value{Name: name, Type: values[name].Type(), Summary: string(text)})
	}
	return all
}

func valueSummary(v starlark.Value) string {
	switch v := v.(type) {
	case interface{ self() subject }:
		return subjectSummary(v.self())
	case *starlark.Function:
		names := make([]string, v.NumParams())
		for i := range names {
			names[i], _ = v.Param(i)
		}
		return v.Name() + "(" + strings.Join(names, ", ") + ")"
	}
	var s excerpt
	s.value(v)
	if _, several := v.(starlark.Iterable); several && s.Len() > summaryLength && starlark.Len(v) >= 0 {
		return countOf(starlark.Len(v), "item") + ": " + s.String()
	}
	return s.String()
}

// subjectSummary calls String only where that is known to be quick.
func subjectSummary(s subject) string {
	switch s := s.(type) {
	case *tableValue:
		return countOf(s.table.Rows(), "row") + ", " + countOf(len(s.table.Columns), "column")
	case *tensorValue:
		return "shape " + toTuple(s.Shape()...).String()
	case *benchmark:
		if s.measure == nil {
			return caption(s)
		}
	case *modelValue, *dataValue, *evaluation, *prediction, interface{ settingCall() string }:
		return caption(s)
	}
	return ""
}

func (s setting) settingCall() string { return s.call }

func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return protocol.Count(float64(n)) + " " + noun
}

// excerpt writes the start of a value as Starlark would, but stops once it has more than a summary shows.
type excerpt struct{ strings.Builder }

func (s *excerpt) full() bool { return s.Len() > 4*summaryLength }

func (s *excerpt) value(v starlark.Value) {
	switch v := v.(type) {
	case starlark.String:
		s.WriteString(v[:min(len(v), 4*summaryLength)].String())
	case starlark.Bytes:
		s.WriteString(v[:min(len(v), summaryLength)].String())
	case starlark.Int:
		if _, small := v.Int64(); small {
			s.WriteString(v.String())
		} else {
			fmt.Fprintf(s, "%.6g", float64(v.Float()))
		}
	case starlark.NoneType, starlark.Bool, starlark.Float:
		s.WriteString(v.String())
	case *starlark.List:
		s.items("[", v, "]")
	case starlark.Tuple:
		s.items("(", v, ")")
	case *starlark.Set:
		s.items("set([", v, "])")
	case *starlark.Dict:
		s.items("{", v, "}")
	default:
		if v.Type() == "range" {
			s.WriteString(v.String())
		} else {
			s.WriteString("<" + v.Type() + ">")
		}
	}
}

func (s *excerpt) items(opening string, all starlark.Iterable, closing string) {
	s.WriteString(opening)
	separator := ""
	for item := range starlark.Elements(all) {
		if s.full() {
			break
		}
		s.WriteString(separator)
		s.value(item)
		if dict, ok := all.(*starlark.Dict); ok {
			value, _, _ := dict.Get(item)
			s.WriteString(": ")
			s.value(value)
		}
		separator = ", "
	}
	s.WriteString(closing)
}
