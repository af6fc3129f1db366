package cells

import (
	"fmt"
	"slices"
	"strconv"

	"go.starlark.net/starlark"

	"pith/backend/internal/array"
	"pith/backend/protocol"
)

// class declares a type of value.
type class struct {
	name, help string
	attributes []attribute
	methods    []*function
}

// attribute declares something that a value has. get returns anything that toValue takes, or an error.
type attribute struct {
	name, help string
	get        func() any
}

// subject is the Go side of a value. It never changes.
type subject interface {
	fmt.Stringer
	// class must not look at the subject until an attribute or method is used: the reference calls it on a nil one.
	class() class
}

// shower is a subject that is shown as more than its text.
type shower interface{ show(c *cell) error }

// object is a subject as a Starlark value.
type object struct {
	subject subject
	session *Session
}

func (o object) self() subject        { return o.subject }
func (o object) String() string       { return o.subject.String() }
func (o object) Type() string         { return o.subject.class().name }
func (o object) Freeze()              {}
func (o object) Truth() starlark.Bool { return true }

func (o object) Hash() (uint32, error) {
	return 0, fmt.Errorf("a %s cannot be the key of a dict; use a name", o.Type())
}

func (o object) AttrNames() []string {
	var names []string
	class := o.subject.class()
	for _, a := range class.attributes {
		names = append(names, a.name)
	}
	for _, m := range class.methods {
		names = append(names, m.name)
	}
	slices.Sort(names)
	return names
}

func (o object) Attr(name string) (starlark.Value, error) {
	class := o.subject.class()
	for _, a := range class.attributes {
		if a.name == name {
			v := a.get()
			if err, failed := v.(error); failed {
				return nil, fmt.Errorf("%s.%s: %w", class.name, name, err)
			}
			return o.session.toValue(v), nil
		}
	}
	for _, m := range class.methods {
		if m.name == name {
			return o.session.bind(m), nil
		}
	}
	return nil, nil // Starlark then suggests the nearest name.
}

func (o object) show(c *cell) error {
	if s, ok := o.subject.(shower); ok {
		return s.show(c)
	}
	c.print(o.String())
	return nil
}

// toValue returns the Starlark form of what a function or attribute gives.
func (s *Session) toValue(v any) starlark.Value {
	switch v := v.(type) {
	case nil:
		return starlark.None
	case starlark.Value:
		return v
	case bool:
		return starlark.Bool(v)
	case int:
		return starlark.MakeInt(v)
	case int32:
		return starlark.MakeInt(int(v))
	case int64:
		return starlark.MakeInt64(v)
	case float32: // by way of its shortest decimal, so that 0.485 does not come back as 0.48500001430511475
		x, _ := strconv.ParseFloat(strconv.FormatFloat(float64(v), 'g', -1, 32), 64)
		return starlark.Float(x)
	case float64:
		return starlark.Float(v)
	case string:
		return starlark.String(v)
	case []string:
		return toList(s, v)
	case []int32:
		return toList(s, v)
	case []float32:
		return toList(s, v)
	case []float64:
		return toList(s, v)
	case []*modelValue:
		return toList(s, v)
	case *array.Array:
		return s.tensorOrNumber(v)
	case namedArrays:
		dict := starlark.NewDict(len(v))
		for _, item := range v {
			_ = dict.SetKey(starlark.String(item.name), s.toValue(item.array)) // a new dict takes any string
		}
		return dict
	case *protocol.Table:
		return s.toValue(&tableValue{table: v})
	case *tableValue:
		return tableObject{object{v, s}}
	case subject:
		return object{v, s}
	}
	panic(fmt.Sprintf("a %T has no Starlark form", v))
}

func toList[T any](s *Session, items []T) *starlark.List {
	values := make([]starlark.Value, len(items))
	for i, item := range items {
		values[i] = s.toValue(item)
	}
	return starlark.NewList(values)
}

func toTuple(sides ...int) starlark.Tuple {
	tuple := make(starlark.Tuple, len(sides))
	for i, side := range sides {
		tuple[i] = starlark.MakeInt(side)
	}
	return tuple
}
