// Package worker runs the cells of one notebook in a process of their own, because Starlark has no memory limit and
// a fault must not take the server down. The process is this same program, started with a hidden subcommand.
//
// The parent sends a cell with the list of those above it, and receives events until an outcome. The worker keeps
// the values of each cell that ran. When it lacks some, as a new worker does, it replays their cell from the store.
//
// An interrupt asks the cell to stop. If it has not after a moment, the worker is killed, unless it is saving its work.
// The parent also keeps the worker within its Allowance, and stands between it and the Scheduler of a shared device.
package worker

import "pith/backend/protocol"

// Config is fixed for a worker's life.
type Config struct {
	// Workspace and Notebook are absolute paths. Data lists further folders that cells may read.
	Workspace, Notebook string
	Data                []string
	// Device is as after --device. Threads is zero for one on each core.
	Device  string
	Threads int
	// Fresh ignores the results that were stored before the worker started.
	Fresh bool
	// Terminal says that the outputs go to a terminal, which takes far more of them than a page.
	Terminal bool
	// Nice lowers its priority, from 0, which leaves it, to 19.
	Nice int
	// Allowance limits its memory and its time.
	Allowance Allowance
	Ranks     Ranks
}

// Cell is a cell of the notebook.
type Cell struct {
	ID, Source string
	// Ran says that the cell ran successfully with this Source.
	Ran bool
	// Params holds the values that its parameters had then, with which it is replayed.
	Params map[string]string
}

// Request asks for a cell to be run.
type Request struct {
	Cell Cell
	// Above lists the cells above it in order, each with the source that it last ran with, or else its current one.
	Above []Cell
	// Params holds the text chosen for the notebook's parameters.
	Params map[string]string
	// Picture, if set, takes the place of Cell. It is shown to the models among the values of Above.
	Picture *Picture
}

// Picture is a picture's file.
type Picture struct {
	Name    string
	Content []byte
}

// Outcome is how a cell's run ended.
type Outcome struct {
	// Failed says that the cell did not reach its end. The cause is its last output, unless it was Interrupted.
	Failed, Interrupted bool
	// BadParam says that the cause is the value chosen for a parameter.
	BadParam bool
	// FailedChecks counts the checks that did not hold.
	FailedChecks int
	// Results lists the keys of the stored results that the cell made or used.
	Results []string
	// Values lists what the cell defined, unless it failed.
	Values []protocol.Value
}

// setup is the first message to the worker.
type setup struct {
	Config Config
	// Queued says that its jobs wait for Orders.
	Queued bool
}

// command is a later message to the worker.
type command struct {
	Request *Request
	// Late says that the Interrupt is for the limit on run time.
	Interrupt, Late bool
	Orders          *Orders
}

// reply is a message from the worker. The first answers the setup, and is empty or a Refusal.
type reply struct {
	Refusal string
	Device  string
	// Status lacks what the parent knows by itself: Running, Done and Total.
	Status *Status
	// Saving and Saved enclose the writing of a checkpoint or a result, which an interrupt waits for.
	Saving, Saved bool
	// Card is the memory of a GPU, if one is open.
	Card     protocol.Memory
	Progress *protocol.Progress
	// Output is JSON, because gob would turn a parameter's minimum of zero into no minimum.
	Output  []byte
	Table   *protocol.Table
	Index   int
	Outcome *Outcome
}
