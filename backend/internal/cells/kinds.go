package cells

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/array"
	"pith/backend/internal/lang"
	"pith/backend/protocol"
)

// kind is a set of values that a parameter takes.
type kind struct {
	// wants finishes the sentence "it must be ...".
	wants string
	// convert returns the Go form of a value of the kind.
	convert func(v starlark.Value) (any, bool)
	// choices lists the strings among the values, for suggestions.
	choices []string
}

func (k kind) check(name string, v starlark.Value) (any, error) {
	converted, ok := k.convert(v)
	if ok {
		return converted, nil
	}
	message := fmt.Sprintf("%s must be %s, not %s", name, k.wants, brief(v))
	switch v := v.(type) {
	case starlark.String:
		message += lang.Suggest(string(v), k.choices)
	case *starlark.Builtin:
		message += fmt.Sprintf("; call it, as in %s()", v.Name())
	}
	return nil, errors.New(message)
}

// brief returns a value's text if that is short, and otherwise its type.
func brief(v starlark.Value) string {
	if starlark.Len(v) > 100 || len(v.String()) > 100 {
		return "this " + v.Type()
	}
	return v.String()
}

// is takes the Starlark values of one Go type, as they are.
func is[T starlark.Value](wants string) kind {
	return kind{wants: wants, convert: func(v starlark.Value) (any, bool) {
		_, ok := v.(T)
		return v, ok
	}}
}

// instance takes the objects of one class, and gives their subjects.
func instance[T subject](wants string) kind {
	return kind{wants: wants, convert: func(v starlark.Value) (any, bool) {
		if o, ok := v.(interface{ self() subject }); ok {
			s, ok := o.self().(T)
			return s, ok
		}
		return nil, false
	}}
}

var (
	anything = is[starlark.Value]("any value")
	none     = kind{wants: "None", convert: func(v starlark.Value) (any, bool) { return nil, v == starlark.None }}
	boolean  = kind{wants: "True or False", convert: func(v starlark.Value) (any, bool) {
		b, ok := v.(starlark.Bool)
		return bool(b), ok
	}}
	seedKind = whole(0, math.MaxInt64)
)

// text takes any string but the empty one.
func text(wants string) kind {
	return kind{wants: wants, convert: func(v starlark.Value) (any, bool) {
		s, ok := v.(starlark.String)
		return string(s), ok && s != ""
	}}
}

// oneOf takes the given strings.
func oneOf(choices ...string) kind {
	quoted := make([]string, len(choices))
	for i, choice := range choices {
		quoted[i] = strconv.Quote(choice)
	}
	return kind{wants: series(quoted), choices: choices, convert: func(v starlark.Value) (any, bool) {
		s, ok := v.(starlark.String)
		return string(s), ok && slices.Contains(choices, string(s))
	}}
}

// whole takes the ints from low to high.
func whole(low, high int) kind {
	wants := fmt.Sprintf("a whole number from %d to %s", low, protocol.Count(float64(high)))
	if high == math.MaxInt64 {
		wants = fmt.Sprintf("a whole number of at least %d", low)
	}
	return kind{wants: wants, convert: func(v starlark.Value) (any, bool) {
		var n int
		err := starlark.AsInt(v, &n)
		return n, err == nil && n >= low && n <= high
	}}
}

// number takes the ints and floats that meet a condition and that a float32 can hold, and gives a float64.
func number(wants string, holds func(float64) bool) kind {
	return kind{wants: wants, convert: func(v starlark.Value) (any, bool) {
		x, ok := starlark.AsFloat(v)
		return x, ok && math.Abs(x) <= math.MaxFloat32 && holds(x)
	}}
}

var (
	anyNumber   = number("a number", func(float64) bool { return true })
	positive    = number("a number above 0", func(x float64) bool { return x > 0 })
	nonNegative = number("a number of at least 0", func(x float64) bool { return x >= 0 })
	belowOne    = number("a number from 0 up to, but not including, 1", func(x float64) bool { return x >= 0 && x < 1 })
)

// listOf takes a list or tuple of at least some number of items of a kind, and gives a []any.
func listOf(wants string, item kind, atLeast int) kind {
	return kind{wants: wants, convert: func(v starlark.Value) (any, bool) {
		if t := v.Type(); t != "list" && t != "tuple" && t != "range" || starlark.Len(v) > array.Limit {
			return nil, false
		}
		items := []any{}
		for element := range starlark.Elements(v.(starlark.Iterable)) {
			converted, ok := item.convert(element)
			if !ok {
				return nil, false
			}
			items = append(items, converted)
		}
		return items, len(items) >= atLeast
	}}
}

// either takes what any of the kinds takes.
func either(kinds ...kind) kind {
	var all kind
	var wants []string
	for _, k := range kinds {
		wants, all.choices = append(wants, k.wants), append(all.choices, k.choices...)
	}
	all.wants = strings.Join(wants, ", or ")
	all.convert = func(v starlark.Value) (any, bool) {
		for _, k := range kinds {
			if converted, ok := k.convert(v); ok {
				return converted, true
			}
		}
		return nil, false
	}
	return all
}

func optional(k kind) kind { return either(k, none) }

// series joins words as a sentence does: "a, b or c".
func series(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}
