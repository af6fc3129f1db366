// Pith is a notebook workbench for making image classifiers small and fast. This package only wires its commands to
// the packages that do the work.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"pith/backend/internal/devices"
	"pith/backend/internal/headless"
	"pith/backend/internal/lang"
	"pith/backend/internal/link"
	"pith/backend/internal/worker"
	"pith/backend/notebook"
)

// The exit statuses besides 0.
const (
	statusFailed      = 1
	statusWrongCall   = 2
	statusInterrupted = 130
)

func main() {
	worker.Intercept()
	devices.InterceptRank()
	command, err := rootCommand().ExecuteC()
	leaveToFirstRank(err)
	switch {
	case err == nil:
	case errors.Is(err, headless.ErrReported):
		os.Exit(statusFailed)
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "pith: interrupted")
		os.Exit(statusInterrupted)
	case errors.As(err, &wrongCall{}):
		fmt.Fprintf(os.Stderr, "pith: %v\nSee '%s --help'.\n", err, command.CommandPath())
		os.Exit(statusWrongCall)
	default:
		fmt.Fprintln(os.Stderr, "pith:", err)
		os.Exit(statusFailed)
	}
}

// wrongCall is a mistake on the command line.
type wrongCall struct{ error }

// usageError marks an error as a mistake on the command line, which ends the program with statusWrongCall.
func usageError(err error) error {
	if err == nil {
		return nil
	}
	return wrongCall{err}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "pith",
		Short:   "A notebook workbench for making image classifiers small and fast",
		Long:    "Pith is a notebook workbench for making image classifiers small and fast.\nWith no command, it serves the current folder, as 'pith serve' does.",
		Version: link.Build,
		Args: func(root *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			var names []string
			for _, command := range root.Commands() {
				names = append(names, command.Name())
			}
			return usageError(fmt.Errorf("there is no command %q%s", args[0], cmp.Or(pathAdvice(args[0]), lang.Suggest(args[0], names))))
		},
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError(err) })
	serve := serveCommand()
	root.RunE = serve.RunE
	root.Flags().AddFlagSet(serve.Flags())
	root.AddCommand(serve, runCommand(), exportCommand(), gradeCommand(), gcCommand(), doctorCommand())
	for _, command := range root.Commands() {
		if check := command.Args; check != nil {
			command.Args = func(command *cobra.Command, args []string) error { return usageError(check(command, args)) }
		}
	}
	return root
}

// pathAdvice says how to use a notebook or a folder that was given in the wrong place. For anything else it is empty.
func pathAdvice(path string) string {
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		return "; to serve that folder, use 'pith serve FOLDER'"
	case err == nil && strings.EqualFold(filepath.Ext(path), ".zip"):
		return "; to open a bundle, use 'pith serve FILE.zip'"
	case err == nil && strings.HasSuffix(path, notebook.Extension):
		return "; for a notebook, use 'pith run NOTEBOOK', or 'pith serve FOLDER --open NOTEBOOK'"
	}
	return ""
}

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say which devices and libraries were found, and how to get the missing ones",
		Args:  cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintln(command.OutOrStdout(), "pith", link.Build)
			devices.Doctor(command.OutOrStdout(), 0)
		},
	}
}
