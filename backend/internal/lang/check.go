package lang

import (
	"cmp"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
)

// Check returns the first fault in a cell's syntax, or else the first piece of Python in it that can only fail, or nil.
// It runs nothing. Any name may be defined by a cell above, so none is undefined to it.
func Check(source string) *Error {
	file, err := parse("", source)
	if err == nil {
		anyName := func(string) bool { return true }
		err = resolve.REPLChunk(file, anyName, anyName, starlark.Universe.Has)
	}
	if err == nil {
		return certainHabit(source)
	}
	e := explain(err, "", source, nil)
	e.Message = cmp.Or(pythonAdvice(e, source), e.Message) // Beside the code, the advice says it all.
	return e
}
