package cells

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/lang"
	"pith/backend/protocol"
)

// paramType is a type that a parameter can have.
type paramType struct {
	wants string
	parse func(text string) (starlark.Value, error)
}

// paramTypes is keyed by the Starlark type of the default.
var paramTypes = map[string]paramType{
	"string": {"a string", func(text string) (starlark.Value, error) { return starlark.String(text), nil }},
	"int": {"a whole number", func(text string) (starlark.Value, error) {
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		return starlark.MakeInt64(n), err
	}},
	"float": {"a number", func(text string) (starlark.Value, error) {
		x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if math.IsNaN(x) || math.IsInf(x, 0) {
			err = strconv.ErrRange
		}
		return starlark.Float(x), err
	}},
	"bool": {"true or false", func(text string) (starlark.Value, error) {
		b, err := strconv.ParseBool(strings.TrimSpace(text))
		return starlark.Bool(b), err
	}},
}

func paramFunction() *function {
	simple := kind{wants: "a number, a string, True or False", convert: func(v starlark.Value) (any, bool) {
		_, ok := paramTypes[v.Type()]
		return v, ok
	}}
	return &function{
		name: "param",
		help: "Returns a value that can be chosen from outside the cell: with a form control in the page, " +
			"and with `--set NAME=VALUE` under `pith run`.",
		params: []parameter{
			{"name", text("a string"), "The name of the control."},
			{"default", simple, "The value until another is chosen. A chosen value has the same type, so write `1.0` to allow fractions."},
		},
		options: []parameter{
			{"choices=None", optional(listOf("a list of values", simple, 1)), "The only values allowed."},
			{"min=None", optional(anyNumber), "The lowest value allowed. With `max` too, the control has a slider."},
			{"max=None", optional(anyNumber), "The highest value allowed."},
		},
		run: runParam,
	}
}

func runParam(c *cell, a arguments) (any, error) {
	p, err := declareParam(a)
	if err != nil {
		return nil, err
	}
	chosen, ok := c.Params[p.Name]
	if !ok {
		chosen = p.Default
	}
	v, err := parseParam(p, chosen)
	if c.BadParam = err != nil; !c.BadParam {
		p.Value = paramText(v)
	}
	isFirst := c.first("param " + p.Name)
	if isFirst { // shown even for a bad value, so that the page has a control to mend it with
		c.output(protocol.Output{Kind: protocol.KindParam, Param: p})
	}
	if c.first("param " + p.Name + "=" + p.Default) {
		if other, differs := defaultAbove(c.Above, p); differs {
			c.note("param: %s has the default %s here, but %s in a cell above, "+twoDefaults, p.Name, p.Default, other)
		} else if !isFirst {
			c.note("param: %s has the default %s here, but another earlier in this cell, "+twoDefaults, p.Name, p.Default)
		}
	}
	return v, err
}

const twoDefaults = "so it has two values until one is chosen; call param once, and use what it returns"

// defaultAbove returns another default that one of the cells spells out for a parameter.
func defaultAbove(sources []string, p *protocol.Param) (other string, differs bool) {
	for _, source := range sources {
		if !strings.Contains(source, p.Name) {
			continue
		}
		calls, _ := lang.Calls(source, "param")
		for _, call := range calls {
			if v := argumentOf(call, 1, "default"); paramName(call) == p.Name && v != starlark.None && paramText(v) != p.Default {
				return paramText(v), true
			}
		}
	}
	return "", false
}

func paramText(v starlark.Value) string {
	if b, ok := v.(starlark.Bool); ok {
		return strconv.FormatBool(bool(b))
	}
	return lang.Text(v)
}

func declareParam(a arguments) (*protocol.Param, error) {
	fallback := get[starlark.Value](a, "default")
	p := &protocol.Param{Name: get[string](a, "name"), Type: fallback.Type(), Default: paramText(fallback), Value: paramText(fallback)}
	if strings.Contains(p.Name, "=") {
		return nil, errors.New("name cannot hold an equals sign")
	}
	for name, limit := range map[string]**float64{"min": &p.Min, "max": &p.Max} {
		if !a.isNone(name) {
			*limit = new(get[float64](a, name))
		}
	}
	if _, numeric := starlark.AsFloat(fallback); !numeric && (p.Min != nil || p.Max != nil) {
		return nil, fmt.Errorf("min and max need a default that is a number, not %s", fallback)
	}
	for _, choice := range getList[starlark.Value](a, "choices") {
		if n, ok := choice.(starlark.Int); ok && p.Type == "float" {
			choice = n.Float()
		}
		if choice.Type() != p.Type {
			return nil, fmt.Errorf("each of choices must be %s, as the default is, not %s", paramTypes[p.Type].wants, choice)
		}
		p.Choices = append(p.Choices, paramText(choice))
	}
	if _, err := parseParam(p, p.Default); err != nil {
		return nil, fmt.Errorf("the default of %w", err)
	}
	return p, nil
}

// parseParam returns the value that text stands for, if the parameter allows it.
func parseParam(p *protocol.Param, text string) (starlark.Value, error) {
	v, err := paramTypes[p.Type].parse(text)
	x, _ := starlark.AsFloat(v)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s must be %s, not %q", p.Name, paramTypes[p.Type].wants, text)
	case p.Choices != nil && !slices.Contains(p.Choices, paramText(v)):
		return nil, fmt.Errorf("%s must be %s, not %q%s", p.Name, series(p.Choices), text, lang.Suggest(text, p.Choices))
	case p.Min != nil && x < *p.Min:
		return nil, fmt.Errorf("%s must be at least %g, not %s", p.Name, *p.Min, text)
	case p.Max != nil && x > *p.Max:
		return nil, fmt.Errorf("%s must be at most %g, not %s", p.Name, *p.Max, text)
	}
	return v, nil
}

// CheckParams finds what is wrong with the values chosen for a notebook's parameters, as far as the cells' text
// shows without running it. It also returns the chosen names that only running can confirm.
func CheckParams(sources []string, chosen map[string]string) (unconfirmed []string, err error) {
	var names []string
	certain, f := true, paramFunction()
	for _, source := range sources {
		calls, complete := lang.Calls(source, f.name)
		certain = certain && complete
		for _, call := range calls {
			name := paramName(call)
			if name == "" {
				certain = false
				continue
			}
			names = append(names, name)
			a, err := f.check(call.Args, call.Kwargs, nil)
			text, isChosen := chosen[name]
			if err != nil || !isChosen {
				continue
			}
			// An argument that is not known is None, which only allows more.
			if p, err := declareParam(a); err == nil {
				if _, err := parseParam(p, text); err != nil {
					return nil, err
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		if slices.Contains(names, name) {
			continue
		} else if certain {
			return nil, UnknownParam(name, names)
		}
		unconfirmed = append(unconfirmed, name)
	}
	return unconfirmed, nil
}

// paramName returns the name in a call of param, or nothing if it is computed.
func paramName(call lang.Call) string {
	name, _ := argumentOf(call, 0, "name").(starlark.String)
	return string(name)
}

// argumentOf returns the argument at a position or of a name, or None.
func argumentOf(call lang.Call, position int, name string) starlark.Value {
	for _, pair := range call.Kwargs {
		if pair[0] == starlark.String(name) {
			return pair[1]
		}
	}
	if position < len(call.Args) {
		return call.Args[position]
	}
	return starlark.None
}

// UnknownParam is the error for a name that is not among a notebook's parameters.
func UnknownParam(name string, names []string) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	return fmt.Errorf("the notebook has no parameter %s%s; it has %s", name, lang.Suggest(name, names), cmp.Or(strings.Join(names, ", "), "none"))
}
