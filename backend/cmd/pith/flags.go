package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"pith/backend/internal/devices"
	"pith/backend/internal/worker"
	"pith/backend/internal/workspace"
)

// maxThreads is far above any machine's cores, and far below what would exhaust its memory.
const maxThreads = 4096

// sharedFlags are the flags of every command that runs cells.
type sharedFlags struct {
	device, workspace string
	threads           int
	data              []string
}

func (f *sharedFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.device, "device", "auto", "the `DEVICE` that does the work: auto, cpu, cuda or cuda:N")
	flags.IntVar(&f.threads, "threads", 0, "use `N` CPU threads (default one for each core)")
	flags.StringArrayVar(&f.data, "data", nil, "let cells read this `FOLDER` too (repeatable)")
	flags.StringVar(&f.workspace, "workspace", "", "the `FOLDER` that holds results, and in which cells may write")
}

// checkDevice checks the flags that every rank needs.
func (f *sharedFlags) checkDevice() error {
	if err := devices.Check(f.device); err != nil {
		return usageError(fmt.Errorf("--device: %w", err))
	}
	if f.threads < 0 || f.threads > maxThreads {
		return usageError(fmt.Errorf("--threads must be from 1 to %d, or 0 for one on each core, not %d", maxThreads, f.threads))
	}
	return nil
}

// config checks the flags, and returns the settings for the notebooks in a folder. It leaves Notebook to the caller.
func (f *sharedFlags) config(folder string) (worker.Config, error) {
	config := worker.Config{Device: f.device, Threads: f.threads}
	if err := f.checkDevice(); err != nil {
		return config, err
	}
	for _, data := range f.data {
		path, err := workspace.Folder(data)
		if err != nil {
			return config, usageError(fmt.Errorf("--data: %w", err))
		}
		config.Data = append(config.Data, path)
	}
	var err error
	config.Workspace, err = workspace.Find(f.workspace, folder)
	return config, usageError(err)
}
