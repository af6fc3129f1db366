// Package headless runs a notebook from top to bottom in a terminal. It drives the same worker as the page does, and
// leaves the same manifest, so the page opens the notebook with the outputs of the run.
//
// What the notebook says goes to standard output: prints, values, tables and checks. What Pith says about the run
// goes to standard error: progress, notes and errors.
package headless

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/cells"
	"pith/backend/internal/devices"
	"pith/backend/internal/store"
	"pith/backend/internal/worker"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

// Options describes a run.
type Options struct {
	// Name is the notebook as errors call it, and Text its content.
	Name, Text string
	Worker     worker.Config
	// Params holds the values that --set chose.
	Params         map[string]string
	Stdout, Stderr io.Writer
}

// ParamError is a wrong name or value among Options.Params.
type ParamError struct{ error }

// ErrReported is returned for a failed cell or check, which is on standard error already as FILE:LINE: and the cause.
var ErrReported = errors.New("the notebook failed")

// Run runs every cell in order, and stops at the first that fails. If ctx ends first, Run returns its error.
func Run(ctx context.Context, o Options) error {
	book, err := notebook.Parse(o.Text)
	if err != nil {
		return fmt.Errorf("%s: %w", o.Name, err)
	}
	var sources []string
	for _, cell := range book.Cells() {
		sources = append(sources, cell.Source)
	}
	unconfirmed, err := cells.CheckParams(sources, o.Params)
	if err != nil {
		return ParamError{err}
	}
	if o.Worker.Ranks.Socket == "" { // A launcher's ranks have opened their devices by now.
		if err := devices.Require(o.Worker.Device); err != nil {
			return err
		}
	}
	results, err := store.Open(o.Worker.Workspace)
	if err != nil {
		return err
	}
	o.Worker.Terminal = true
	process, err := worker.Start(o.Worker)
	if err != nil {
		return err
	}
	defer process.Close()

	r := &run{Options: o, process: process, terminal: newTerminal(o.Stdout, o.Stderr), manifest: store.Manifest{Params: maps.Clone(o.Params)}}
	for _, w := range book.Warnings() {
		r.terminal.remark(fmt.Sprintf("%s:%d: warning: %s", o.Name, w.Line, w.Text))
	}
	if len(sources) == 0 {
		r.terminal.remark("note: " + o.Name + " has no cells; a cell is a fence marked starlark")
	}
	for _, cell := range book.Cells() {
		if err = r.cell(ctx, cell, book.Line(cell.ID)); err != nil {
			break
		}
	}
	if err == nil {
		err = r.conclude(unconfirmed)
	}
	if errors.As(err, &ParamError{}) {
		return err
	}
	if failure := r.record(results, book.Cells()); failure != nil {
		r.terminal.remark(fmt.Sprintf("note: the outputs could not be recorded, so the workbench will not show them: %v", failure))
	}
	return err
}

// record writes the manifest. The cells that the run did not reach keep their earlier records, as they do in the
// page, so that a slip in the first cell does not cost the outputs of all the others.
func (r *run) record(results *store.Store, all []notebook.Block) error {
	if earlier, err := results.Manifest(r.Worker.Notebook); err == nil {
		for _, match := range earlier.Match(all)[len(r.manifest.Cells):] {
			if match >= 0 {
				earlier.Cells[match].Outdated = true
				r.manifest.Cells = append(r.manifest.Cells, earlier.Cells[match])
			}
		}
	}
	return results.SaveManifest(r.Worker.Notebook, &r.manifest)
}

// run is a run in progress.
type run struct {
	Options
	process  *worker.Process
	terminal *terminal
	above    []worker.Cell
	manifest store.Manifest
	// params lists the parameters met so far, and failures the checks that failed, out of failedChecks.
	params, failures []string
	failedChecks     int
}

// cell runs a cell whose source starts on a line of the file.
func (r *run) cell(ctx context.Context, block notebook.Block, line int) error {
	record, start := store.CellRecord{Source: block.Source}, time.Now()
	request := worker.Request{Cell: worker.Cell{ID: block.ID, Source: block.Source}, Above: r.above, Params: r.Params}
	room := cells.PageLimits.PrintedBytes
	outcome, err := r.process.Run(ctx, request, func(e protocol.Event) {
		r.terminal.show(e)
		if e.Output != nil && e.Output.Kind == protocol.KindText {
			e.Output.Text, room = clip(e.Output.Text, room)
		}
		record.Outputs = e.AddTo(record.Outputs)
	})
	r.terminal.clear()
	if err != nil && !errors.Is(err, worker.ErrStubborn) {
		record.Outputs = append(record.Outputs, protocol.Output{Kind: protocol.KindError, Text: err.Error()})
	}
	record.Failed, record.Results, record.Seconds = outcome.Failed, outcome.Results, time.Since(start).Seconds()
	record.Values = outcome.Values
	r.manifest.Cells = append(r.manifest.Cells, record)
	r.above = append(r.above, worker.Cell{ID: block.ID, Source: block.Source, Ran: true})
	r.failedChecks += outcome.FailedChecks

	for _, output := range record.Outputs {
		place := fmt.Sprintf("%s:%d: ", r.Name, line+max(output.Line, 1)-1)
		switch {
		case output.Kind == protocol.KindParam:
			r.params = append(r.params, output.Param.Name)
			if _, chosen := r.Params[output.Param.Name]; chosen { // The page's controls know 0.1 and true, but not 1e-1 and 1.
				r.manifest.Params[output.Param.Name] = output.Param.Value
			}
		case output.Kind == protocol.KindCheck && !output.Passed:
			r.failures = append(r.failures, place+"check failed: "+output.Text)
		case output.Kind == protocol.KindError && outcome.BadParam:
			return ParamError{errors.New(place + output.Text)}
		case output.Kind == protocol.KindError:
			r.terminal.remark(place + output.Text)
		}
	}
	switch {
	case outcome.Interrupted:
		return ctx.Err()
	case outcome.Failed:
		return ErrReported
	}
	return r.terminal.err
}

// clip returns as much of some text as there is room for in the manifest, which a page will show, and the room left.
func clip(text string, room int) (string, int) {
	switch {
	case len(text) <= room:
		return text, room - len(text)
	case room < 0:
		return "", room
	}
	return strings.ToValidUTF8(text[:room], "") + "\n(the rest went only to the terminal)\n", -1
}

// conclude reports what only the end of the notebook can show.
func (r *run) conclude(unconfirmed []string) error {
	for _, name := range unconfirmed {
		if !slices.Contains(r.params, name) {
			return ParamError{cells.UnknownParam(name, r.params)}
		}
	}
	for _, failure := range r.failures {
		r.terminal.remark(failure)
	}
	if unseen := r.failedChecks - len(r.failures); unseen > 0 {
		r.terminal.remark(fmt.Sprintf("%s: %d checks failed among the outputs that were left out", r.Name, unseen))
	}
	if r.failedChecks > 0 {
		return ErrReported
	}
	return nil
}
