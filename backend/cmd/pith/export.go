package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pith/backend/internal/bundle"
	"pith/backend/internal/server"
	"pith/backend/internal/snapshot"
	"pith/backend/internal/system"
	"pith/backend/internal/webpage"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/static"
)

type exportFlags struct {
	output, workspace string
	withData          bool
}

func exportCommand() *cobra.Command {
	var f exportFlags
	command := &cobra.Command{
		Use:     "export NOTEBOOK -o FILE",
		Short:   "Write a notebook and its stored outputs as one HTML page, or as a bundle; this runs nothing",
		Example: "  pith export study.pith.md -o study.html\n  pith export study.pith.md -o study.zip && pith serve study.zip",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("export takes one notebook, not %d", len(args))
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error { return f.export(args[0], command.ErrOrStderr()) },
	}
	flags := command.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "write this `FILE`: a page if it ends in .html, and a bundle if in .zip")
	flags.StringVar(&f.workspace, "workspace", "", "the `FOLDER` that holds the notebook's results")
	flags.BoolVar(&f.withData, "with-data", false, "put into a bundle the images that its cells name")
	return command
}

func (f *exportFlags) export(argument string, stderr io.Writer) error {
	var write func(io.Writer, *snapshot.Notebook) ([]string, error)
	switch ending := strings.ToLower(filepath.Ext(f.output)); {
	case ending == ".zip":
		write = func(w io.Writer, n *snapshot.Notebook) ([]string, error) { return bundle.Write(w, n, f.withData) }
	case ending != ".html" && ending != ".htm":
		return usageError(fmt.Errorf("-o must name a file that ends in .html or .zip, not %q", f.output))
	case f.withData:
		return usageError(errors.New("--with-data is for a bundle; leave it out, or give -o a .zip file"))
	default:
		write = func(w io.Writer, n *snapshot.Notebook) ([]string, error) { return webpage.Write(w, n, static.FS) }
	}
	name, text, err := readNotebook(argument, io.Discard)
	if err != nil {
		return usageError(err)
	}
	root, err := workspace.Find(f.workspace, filepath.Dir(name))
	if err != nil {
		return usageError(err)
	}
	file, err := notebookPath(name, root)
	if err != nil {
		return err
	}
	n, err := server.Snapshot(root, file, text)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}

	var notes []string
	err = replaceBy(f.output, func(w io.Writer) (err error) {
		notes, err = write(w, n)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", f.output, err)
	}
	if slices.ContainsFunc(n.Blocks, func(b snapshot.Block) bool { return b.Kind == notebook.Cell && (b.State.Status == "" || b.State.Stale) }) {
		notes = append(notes, fmt.Sprintf("some cells are stale or have not run; 'pith run %s' brings their outputs up to date", name))
	}
	for _, note := range notes {
		fmt.Fprintln(stderr, "note:", note)
	}
	return nil
}

// replaceBy writes a file under another name and then renames it, so that a failure leaves the earlier one whole.
func replaceBy(path string, write func(io.Writer) error) error {
	scratch := filepath.Join(filepath.Dir(path), fmt.Sprintf(".pith-export-%d", os.Getpid()))
	file, err := os.Create(scratch)
	if err != nil {
		return errors.Unwrap(err) // It names the scratch file.
	}
	defer os.Remove(scratch)
	if err = errors.Join(write(file), file.Sync(), file.Close()); system.DiskFull(err) {
		return errors.New("the disk is full; make room, or write the file elsewhere")
	} else if err == nil {
		err = os.Rename(scratch, path)
	}
	if err != nil {
		return err
	}
	return system.SyncFolder(filepath.Dir(path))
}
