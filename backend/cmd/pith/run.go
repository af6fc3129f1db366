package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"pith/backend/internal/headless"
	"pith/backend/internal/ranks"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/internal/limit"
	"pith/notebooks"
)

func runCommand() *cobra.Command {
	var (
		shared   sharedFlags
		several  rankFlags
		settings []string
		fresh    bool
	)
	command := &cobra.Command{
		Use:     "run NOTEBOOK",
		Short:   "Run every cell of a notebook in order",
		Example: "  pith run tour\n  pith run study.pith.md --set epochs=30 --device cuda",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("run takes one notebook, not %d; try 'pith run tour'", len(args))
			}
			return nil
		},
	}
	run := func(ctx context.Context, argument, socket string) (err error) {
		o := headless.Options{Stdout: command.OutOrStdout(), Stderr: command.ErrOrStderr(), Params: map[string]string{}}
		for _, setting := range settings {
			name, value, ok := strings.Cut(setting, "=")
			if !ok || name == "" {
				return usageError(fmt.Errorf("--set takes NAME=VALUE, not %q", setting))
			}
			o.Params[name] = value
		}
		if o.Name, o.Text, err = readNotebook(argument, o.Stderr); err != nil {
			return usageError(err)
		}
		if o.Worker, err = shared.config(filepath.Dir(o.Name)); err != nil {
			return err
		}
		if o.Worker.Ranks, err = several.config(); err != nil {
			return err
		}
		o.Worker.Fresh, o.Worker.Ranks.Socket = fresh, socket
		if o.Worker.Notebook, err = notebookPath(o.Name, o.Worker.Workspace); err != nil {
			return err
		}
		if err = headless.Run(ctx, o); errors.As(err, &headless.ParamError{}) {
			return usageError(fmt.Errorf("--set: %w", err))
		}
		return err
	}
	command.RunE = func(_ *cobra.Command, args []string) error {
		if err := shared.checkDevice(); err != nil {
			return err
		}
		rank := ranks.Options{Device: shared.device, Threads: shared.threads, NoPin: several.noPin}
		return underLauncher(command, rank, func(ctx context.Context, socket string) error { return run(ctx, args[0], socket) })
	}
	shared.register(command)
	several.register(command)
	command.Flags().StringArrayVar(&settings, "set", nil, "give a parameter a value, as `NAME=VALUE` (repeatable)")
	command.Flags().BoolVar(&fresh, "fresh", false, "ignore stored results, and replace them")
	return command
}

// interruptible returns a context that Ctrl-C or SIGTERM ends. A second one ends the program at once.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// notebookPath returns the absolute path by which a notebook's outputs are known. A link to another place in the
// workspace stands for the notebook there, as it does in the page.
func notebookPath(name, root string) (string, error) {
	if guard, err := workspace.NewGuard(root, ".", nil); err == nil {
		if path, err := guard.Writable(name); err == nil {
			return path, nil
		}
	}
	return filepath.Abs(name)
}

// readNotebook reads the file with that name, with or without its extension, or else the built-in notebook.
func readNotebook(argument string, stderr io.Writer) (name, text string, err error) {
	name = strings.TrimSuffix(argument, notebook.Extension) + notebook.Extension
	if info, err := os.Stat(argument); err == nil && !info.IsDir() {
		name = argument
	}
	content, err := limit.ReadFile(name, limit.NotebookBytes, "a notebook")
	if errors.Is(err, fs.ErrNotExist) {
		if content, err = notebooks.FS.ReadFile(name); err != nil {
			return "", "", fmt.Errorf("there is no notebook %s", argument)
		}
		fmt.Fprintf(stderr, "note: there is no %s here, so the built-in one runs, in this folder\n", name)
		name = filepath.Base(name)
	}
	return name, string(content), err
}
