package lang

import (
	"maps"
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Names returns, sorted, the names that a cell defines and those that it may take from outside. It runs nothing.
// The uses include built-ins, because a cell above may redefine one. A cell that does not parse has neither.
func Names(source string) (defines, uses []string) {
	file, err := parse("", source)
	if err != nil {
		return nil, nil
	}
	defined, used := map[string]bool{}, map[string]bool{}
	certain := map[string]bool{} // defined so far, whichever way the branches go
	for _, statement := range file.Stmts {
		use := func(name string) bool {
			if !certain[name] {
				used[name] = true
			}
			return true
		}
		alone := &syntax.File{Stmts: []syntax.Stmt{statement}, Options: dialect}
		_ = resolve.File(alone, use, starlark.Universe.Has) // Run reports the faults; the names are right regardless.
		syntax.Walk(statement, func(node syntax.Node) bool {
			if n, ok := node.(*syntax.AssignStmt); ok && n.Op != syntax.EQ {
				if id, ok := n.LHS.(*syntax.Ident); ok {
					use(id.Name)
				}
			}
			_, function := node.(*syntax.DefStmt)
			return !function
		})
		for _, global := range alone.Module.(*resolve.Module).Globals {
			defined[global.First.Name] = true
			switch statement.(type) {
			case *syntax.AssignStmt, *syntax.DefStmt:
				certain[global.First.Name] = true
			case *syntax.IfStmt: // where it is not assigned, the cell hands on the value from above
				use(global.First.Name)
			}
		}
	}
	return slices.Sorted(maps.Keys(defined)), slices.Sorted(maps.Keys(used))
}

// Call is a call as far as it is known without running anything. An argument that must be computed is None.
type Call struct {
	Args   starlark.Tuple
	Kwargs []starlark.Tuple
}

// Calls finds the calls of the function with that name in a cell. complete is false if there may be more: the cell
// does not parse, or mentions the function without calling it.
func Calls(source, function string) (calls []Call, complete bool) {
	file, err := parse("", source)
	if err != nil {
		return nil, false
	}
	names := func(node syntax.Node) bool {
		id, ok := node.(*syntax.Ident)
		return ok && id.Name == function
	}
	mentions := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		if names(node) {
			mentions++
		} else if n, ok := node.(*syntax.CallExpr); ok && names(n.Fn) {
			calls = append(calls, constantCall(n))
		}
		return true
	})
	return calls, mentions == len(calls)
}

func constantCall(n *syntax.CallExpr) Call {
	var call Call
	value := func(x syntax.Expr) starlark.Value {
		if literal(x) {
			if v, err := starlark.EvalExprOptions(dialect, &starlark.Thread{}, x, nil); err == nil {
				return v
			}
		}
		return starlark.None
	}
	for _, arg := range n.Args {
		if named, ok := arg.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			call.Kwargs = append(call.Kwargs, starlark.Tuple{starlark.String(named.X.(*syntax.Ident).Name), value(named.Y)})
		} else {
			call.Args = append(call.Args, value(arg))
		}
	}
	return call
}

// literal reports whether x is written out in full: a number, string, truth value, or a list of those.
func literal(x syntax.Expr) bool {
	all := func(list []syntax.Expr) bool {
		return !slices.ContainsFunc(list, func(x syntax.Expr) bool { return !literal(x) })
	}
	switch x := x.(type) {
	case *syntax.Literal:
		return true
	case *syntax.Ident:
		return x.Name == "True" || x.Name == "False" || x.Name == "None"
	case *syntax.UnaryExpr:
		return x.Op == syntax.MINUS && literal(x.X)
	case *syntax.ParenExpr:
		return literal(x.X)
	case *syntax.ListExpr:
		return all(x.List)
	case *syntax.TupleExpr:
		return all(x.List)
	}
	return false
}
