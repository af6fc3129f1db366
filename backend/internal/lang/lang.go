// Package lang is the language of cells: Starlark, with the additions that a notebook needs.
//
// A cell runs as a module of its own whose globals start out as the values of the cells above it. It may therefore
// write x += 1, and running it again starts from the same x. What it defines freezes when it ends, so no later cell
// can change it. Before a cell runs, its syntax tree is rewritten to keep its last expression and to format decimals.
package lang

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

var dialect = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}

// runs numbers the cells that ran. The number is the file name that tells a cell's frames from another's.
var runs atomic.Int64

// Result is what a cell that ran to its end leaves behind.
type Result struct {
	// Values holds what the cell defined, frozen.
	Values starlark.StringDict
	// Last is the value of its last statement if that is an expression, and otherwise None. Line is where it starts.
	Last starlark.Value
	Line int
}

// Run runs a cell that sees the values in scope, and gives each line that it prints to output.
// It stops when ctx ends. A failure is an *Error.
func Run(ctx context.Context, source string, scope starlark.StringDict, output func(line string)) (Result, error) {
	name := fmt.Sprintf("cell %d", runs.Add(1))
	globals := maps.Clone(builtins)
	maps.Copy(globals, scope)
	file, err := parse(name, source)
	if err != nil {
		return Result{}, explain(err, name, source, globals)
	}
	result := Result{Values: starlark.StringDict{}, Last: starlark.None, Line: rewrite(file)}

	thread := &starlark.Thread{
		Print: func(_ *starlark.Thread, line string) { output(line) },
		Load: func(*starlark.Thread, string) (starlark.StringDict, error) {
			return nil, errors.New("a cell loads no modules; define what you need in a cell above")
		},
	}
	thread.SetLocal(contextKey, ctx)
	defer context.AfterFunc(ctx, func() { thread.Cancel("interrupted") })()
	if err := starlark.ExecREPLChunk(file, thread, globals); err != nil {
		return Result{}, explain(err, name, source, globals)
	}

	defines, _ := Names(source)
	for _, name := range defines {
		if globals.Has(name) {
			result.Values[name] = globals[name]
		}
	}
	result.Values.Freeze()
	if globals.Has(lastName) {
		result.Last = globals[lastName]
	}
	return result, nil
}

// Line returns the line of the running cell that led to the built-in in hand.
func Line(thread *starlark.Thread) (line int) {
	stack := thread.CallStack()
	for _, frame := range stack {
		if frame.Pos.Filename() == stack[0].Pos.Filename() {
			line = int(frame.Pos.Line)
		}
	}
	return line
}

// Eval returns the value of an expression that sees the values in scope.
func Eval(expression string, scope starlark.StringDict) (starlark.Value, error) {
	return starlark.EvalOptions(dialect, &starlark.Thread{}, "", expression, scope)
}

const contextKey = "context"

// interrupted lets a built-in that loops notice that its cell was stopped, which Starlark checks only between steps.
func interrupted(thread *starlark.Thread) error {
	if ctx, ok := thread.Local(contextKey).(context.Context); ok {
		return ctx.Err()
	}
	return nil
}

// The names that rewrite puts into a cell. No identifier that a user can type starts with $.
const (
	lastName     = "$last"
	templateName = "$template"
)

// rewrite assigns the cell's last expression to lastName and returns its line. It also wraps the left side of every
// % and .format, so that a string there becomes a template, which knows widths and precisions.
func rewrite(file *syntax.File) (line int) {
	var operands []*syntax.Expr
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.AssignStmt:
			if id, ok := n.LHS.(*syntax.Ident); ok && n.Op == syntax.PERCENT_EQ {
				left := &syntax.Ident{NamePos: id.NamePos, Name: id.Name}
				n.Op, n.RHS = syntax.EQ, &syntax.BinaryExpr{X: left, OpPos: n.OpPos, Op: syntax.PERCENT, Y: n.RHS}
			}
		case *syntax.BinaryExpr:
			if n.Op == syntax.PERCENT {
				operands = append(operands, &n.X)
			}
		case *syntax.DotExpr:
			if n.Name.Name == "format" {
				operands = append(operands, &n.X)
			}
		}
		return true
	})
	for _, x := range operands {
		start, end := (*x).Span()
		*x = &syntax.CallExpr{Fn: &syntax.Ident{NamePos: start, Name: templateName}, Lparen: start, Args: []syntax.Expr{*x}, Rparen: end}
	}
	if len(file.Stmts) == 0 {
		return 0
	}
	last := &file.Stmts[len(file.Stmts)-1]
	start := syntax.Start(*last)
	if expr, ok := (*last).(*syntax.ExprStmt); ok {
		*last = &syntax.AssignStmt{LHS: &syntax.Ident{NamePos: start, Name: lastName}, OpPos: start, Op: syntax.EQ, RHS: expr.X}
	}
	return int(start.Line)
}
