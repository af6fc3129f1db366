package cells

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"pith/backend/internal/lang"
)

// function declares a cell function, or a method.
type function struct {
	// name may have a module in front, as in "optim.sgd".
	name, help string
	// params may be given by position or by name, and options only by name.
	params, options []parameter
	// run returns anything that toValue takes.
	run func(c *cell, a arguments) (any, error)
}

// parameter declares one parameter of a function.
type parameter struct {
	// spelling is as in the signature: "data", "epochs=1", or "*models" for any number of arguments.
	spelling string
	kind     kind
	help     string
}

func (p parameter) name() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(p.spelling, "*"), "=")
	return name
}

func (p parameter) variadic() bool { return strings.HasPrefix(p.spelling, "*") }

func (f *function) parameters() []parameter { return slices.Concat(f.params, f.options) }

func (f *function) signature() string {
	var parts []string
	for i, p := range f.parameters() {
		if i == len(f.params) && !slices.ContainsFunc(f.params, parameter.variadic) {
			parts = append(parts, "*")
		}
		parts = append(parts, p.spelling)
	}
	return f.name + "(" + strings.Join(parts, ", ") + ")"
}

// arguments holds the checked arguments of one call.
type arguments struct {
	function *function
	// given holds what the cell passed, and values what every parameter's kind made of its argument or default.
	given  starlark.StringDict
	values map[string]any
}

// get returns an argument, or the zero value for None.
func get[T any](a arguments, name string) T {
	v, declared := a.values[name]
	if !declared {
		panic(a.function.name + " declares no parameter " + name)
	}
	if v == nil {
		return *new(T)
	}
	return v.(T)
}

// getList returns an argument of a listOf kind.
func getList[T any](a arguments, name string) []T {
	var list []T
	for _, item := range get[[]any](a, name) {
		list = append(list, item.(T))
	}
	return list
}

func (a arguments) isNone(name string) bool { return a.values[name] == nil }

// check matches a call's arguments to the parameters, and converts each. Defaults are evaluated in scope.
func (f *function) check(args starlark.Tuple, kwargs []starlark.Tuple, scope starlark.StringDict) (arguments, error) {
	a := arguments{function: f, given: starlark.StringDict{}, values: map[string]any{}}
	for _, p := range f.params {
		if p.variadic() {
			a.given[p.name()], args = slices.Clone(args), nil
		} else if len(args) > 0 {
			a.given[p.name()], args = args[0], args[1:]
		}
	}
	if len(args) > 0 && len(f.options) > 0 {
		return a, fmt.Errorf("too many arguments without names; give each option by name, as in %s", f.signature())
	} else if len(args) > 0 {
		return a, fmt.Errorf("too many arguments for %s", f.signature())
	}

	var names []string
	for _, p := range f.parameters() {
		names = append(names, p.name())
	}
	for _, pair := range kwargs {
		name := lang.Text(pair[0])
		if !slices.Contains(names, name) {
			return a, fmt.Errorf("no argument is called %s%s; the call is %s", name, lang.Suggest(name, names), f.signature())
		} else if a.given.Has(name) {
			return a, fmt.Errorf("%s is given twice", name)
		}
		a.given[name] = pair[1]
	}

	for _, p := range f.parameters() {
		v, err := a.given[p.name()], error(nil)
		if _, fallback, optional := strings.Cut(p.spelling, "="); v == nil && optional {
			v, err = lang.Eval(fallback, scope)
		} else if v == nil {
			err = fmt.Errorf("%s is missing; the call is %s", p.name(), f.signature())
		}
		if err == nil {
			a.values[p.name()], err = p.kind.check(p.name(), v)
		}
		if err != nil {
			return a, err
		}
	}
	return a, nil
}

// String returns the call as cell text, with the arguments that were given.
func (a arguments) String() string {
	var parts []string
	for i, p := range a.function.parameters() {
		v, ok := a.given[p.name()]
		if !ok {
			continue
		}
		text := v.String()
		switch v := a.values[p.name()].(type) {
		case *modelValue:
			text = "model"
		case *dataValue:
			text = v.call
		case *starlark.Function:
			text = v.Name()
		}
		source := i == 0 && v.Type() == "string" // as in load_data("mnist"), which reads better without its name
		if i >= len(a.function.params) || strings.Contains(p.spelling, "=") && !source {
			text = p.name() + "=" + text
		}
		parts = append(parts, text)
	}
	return a.function.name + "(" + strings.Join(parts, ", ") + ")"
}

// call checks a call and runs it. Its errors start with the function's name.
func (s *Session) call(f *function, thread *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	a, err := f.check(args, kwargs, s.builtins)
	var result any
	if err == nil {
		c := s.running
		outer := c.thread
		c.thread = thread
		result, err = f.run(c, a)
		c.thread = outer
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	return s.toValue(result), nil
}

func (s *Session) bind(f *function) *starlark.Builtin {
	return starlark.NewBuiltin(f.name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		return s.call(f, thread, args, kwargs)
	})
}

// bindAll returns the functions by the names that cells use, with a module for each prefix.
func (s *Session) bindAll(functions []*function) starlark.StringDict {
	globals := starlark.StringDict{}
	for _, f := range functions {
		module, name, inModule := strings.Cut(f.name, ".")
		if !inModule {
			globals[f.name] = s.bind(f)
			continue
		}
		if !globals.Has(module) {
			globals[module] = &starlarkstruct.Module{Name: module, Members: starlark.StringDict{}}
		}
		globals[module].(*starlarkstruct.Module).Members[name] = s.bind(f)
	}
	return globals
}
