package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"go.starlark.net/starlark"

	"pith/backend/internal/cells"
	"pith/backend/internal/lang"
	"pith/backend/protocol"
	"pith/internal/limit"
)

// book is the worker's memory of its notebook.
type book struct {
	session *cells.Session
	// kept holds each cell's last successful run, by ID.
	kept map[string]kept
}

type kept struct {
	source string
	values starlark.StringDict
}

func (b *book) run(ctx context.Context, request Request, report func(protocol.Event)) Outcome {
	scope, absent := b.scope(ctx, request)
	if ctx.Err() != nil {
		return stopped(ctx, Outcome{}, 0, 0, report)
	}
	if request.Picture != nil {
		return b.identify(ctx, scope, request.Picture, report)
	}
	cell := cells.Cell{Source: request.Cell.Source, Scope: scope, Params: request.Params, Report: report}
	for _, above := range request.Above {
		cell.Above = append(cell.Above, above.Source)
	}
	result, err := b.session.Run(ctx, cell)
	outcome := Outcome{Failed: err != nil, BadParam: result.BadParam, FailedChecks: result.FailedChecks, Results: result.Keys}
	var failure *lang.Error
	switch {
	case !errors.As(err, &failure):
		b.kept[request.Cell.ID] = kept{request.Cell.Source, result.Values}
		outcome.Values = cells.Summarize(result.Values)
	case ctx.Err() != nil:
		return stopped(ctx, outcome, failure.Line, result.Outputs, report)
	default:
		output := &protocol.Output{Kind: protocol.KindError, Text: limit.Caption(failure.Message), Line: failure.Line, Column: failure.Column}
		if why, ok := absent[failure.Undefined]; ok {
			output.Text = fmt.Sprintf("%s is defined by a cell above %s; run that cell first", failure.Undefined, why)
		}
		report(protocol.Event{Output: output, Index: result.Outputs})
	}
	return outcome
}

// stopped ends the run of a cell whose context has ended on a line. If a limit is the cause, that is the cell's error.
func stopped(ctx context.Context, outcome Outcome, line, outputs int, report func(protocol.Event)) Outcome {
	cause := context.Cause(ctx)
	if outcome.Failed, outcome.Interrupted = true, !errors.Is(cause, ErrRunTime); !outcome.Interrupted {
		report(protocol.Event{Output: &protocol.Output{Kind: protocol.KindError, Text: cause.Error(), Line: line}, Index: outputs})
	}
	return outcome
}

func (b *book) identify(ctx context.Context, scope starlark.StringDict, picture *Picture, report func(protocol.Event)) Outcome {
	outputs := 0
	err := b.session.Identify(ctx, scope, picture.Name, picture.Content, func(e protocol.Event) {
		if report(e); e.Output != nil {
			outputs = max(outputs, e.Index+1)
		}
	})
	if err != nil && ctx.Err() != nil {
		return stopped(ctx, Outcome{}, 0, outputs, report)
	} else if err != nil {
		report(protocol.Event{Output: &protocol.Output{Kind: protocol.KindError, Text: err.Error()}, Index: outputs})
	}
	return Outcome{Failed: err != nil}
}

// scope returns the values of the cells above, and for each name that one of them has yet to give, the reason.
func (b *book) scope(ctx context.Context, request Request) (scope starlark.StringDict, absent map[string]string) {
	scope, absent = starlark.StringDict{}, map[string]string{}
	for _, above := range request.Above {
		why := "that has not run yet"
		if above.Ran {
			err := b.recall(ctx, above, scope, request.Params)
			if err == nil {
				maps.Copy(scope, b.kept[above.ID].values)
				continue
			}
			why = fmt.Sprintf("whose values could not be brought back (%v)", err)
		}
		defines, _ := lang.Names(above.Source)
		for _, name := range defines {
			absent[name] = why
			if above.Ran { // an earlier value of the name is not the one that the user last saw
				delete(scope, name)
			}
		}
	}
	return scope, absent
}

// recall makes sure that the values of a cell that ran are kept.
func (b *book) recall(ctx context.Context, cell Cell, scope starlark.StringDict, chosen map[string]string) error {
	if last, ok := b.kept[cell.ID]; ok && last.source == cell.Source {
		return nil
	}
	params := map[string]string{}
	maps.Copy(params, chosen)
	maps.Copy(params, cell.Params)
	result, err := b.session.Run(ctx, cells.Cell{Source: cell.Source, Scope: scope, Params: params, Replay: true})
	if err == nil {
		b.kept[cell.ID] = kept{cell.Source, result.Values}
	}
	return err
}
