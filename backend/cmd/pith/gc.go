package main

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"pith/backend/internal/data/cache"
	"pith/backend/internal/plain"
	"pith/backend/internal/store"
	"pith/backend/internal/workspace"
	"pith/internal/readable"
	"pith/notebooks"
)

func gcCommand() *cobra.Command {
	var (
		chosen, grace string
		verbose       bool
		sweep         = store.Sweep{BuiltIn: builtIn}
	)
	command := &cobra.Command{
		Use:     "gc [FOLDER]",
		Short:   "Free the stored results that no notebook refers to; this is safe while Pith runs",
		Example: "  pith gc --dry-run\n  pith gc --grace 0",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			root, err := workspace.Find(chosen, append(args, ".")[0])
			if err == nil {
				sweep.Grace, err = parseGrace(grace)
			}
			if err != nil {
				return usageError(err)
			}
			results, err := store.Look(root)
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			report, err := results.Collect(ctx, sweep)
			if err == nil {
				if bytes := (cache.Cache{}).Trim(sweep.DryRun); bytes > 0 {
					report.Items = append(report.Items, store.Item{Fate: store.FreedLeaving, Name: "the cache of decoded images", Bytes: bytes})
				}
			}
			if err == nil || len(report.Items) > 0 {
				printReport(command.OutOrStdout(), report, sweep.DryRun, verbose || sweep.DryRun)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&sweep.DryRun, "dry-run", "n", false, "list what would be freed, and free nothing")
	flags.BoolVarP(&verbose, "verbose", "v", false, "list what is freed")
	flags.StringVar(&grace, "grace", fmt.Sprintf("%dd", store.UsualGrace/day), "keep what was made or used within this `TIME`, such as 30d, 12h or 0")
	flags.StringVar(&chosen, "workspace", "", "the `FOLDER` that holds the results")
	return command
}

const day = 24 * time.Hour

// parseGrace reads a duration, which may be in days.
func parseGrace(text string) (time.Duration, error) {
	grace, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, bad := strconv.ParseFloat(number, 64); bad == nil && days >= 0 {
			grace, err = time.Duration(min(days, 36500)*float64(day)), nil
		}
	}
	if err != nil || grace < 0 {
		return 0, fmt.Errorf("--grace must be a time such as 30d, 12h, 10m or 0, not %q", text)
	}
	return grace, nil
}

// builtIn reports whether pith run knows a notebook of this file name, in whichever of its folders.
func builtIn(name string) (found bool) {
	_ = fs.WalkDir(notebooks.FS, ".", func(embedded string, _ fs.DirEntry, err error) error {
		found = found || path.Base(embedded) == name
		return err
	})
	return found
}

// fates words what became of things.
var fates = []string{
	store.FreedResult:     "results that no notebook refers to",
	store.FreedCheckpoint: "checkpoints of unfinished trainings",
	store.FreedOutputs:    "outputs of notebooks that are gone",
	store.FreedLeaving:    "leavings of crashes, and caches",
	store.KeptReferred:    "results that notebooks refer to",
	store.KeptInUse:       "results that a running Pith uses",
	store.KeptRecent:      "results within the grace period (--grace 0 frees them)",
}

func printReport(out io.Writer, report store.Report, dryRun, itemized bool) {
	slices.SortFunc(report.Items, func(a, b store.Item) int { return cmp.Or(cmp.Compare(a.Fate, b.Fate), cmp.Compare(a.Name, b.Name)) })
	members := ""
	if report.Members > 0 {
		members = fmt.Sprintf(" (students: %d)", report.Members)
	}
	fmt.Fprintf(out, "Workspace %s%s\n", plain.Line(report.Workspace), members)
	freed, kept := report.Items, []store.Item(nil)
	if i := slices.IndexFunc(freed, func(item store.Item) bool { return item.Fate >= store.KeptReferred }); i >= 0 {
		freed, kept = freed[:i], freed[i:]
	}
	if dryRun {
		printItems(out, "Would free", freed, itemized)
		printItems(out, "Would keep", kept, false)
	} else {
		printItems(out, "Freed", freed, itemized)
		printItems(out, "Kept", kept, false)
	}
	for _, folder := range report.Apart {
		fmt.Fprintf(out, "Left alone: %s, which has a store of its own\n", plain.Line(folder))
	}
}

// printItems prints a total, and then the count and the size for each fate.
func printItems(out io.Writer, verb string, items []store.Item, itemized bool) {
	if len(items) == 0 {
		fmt.Fprintln(out, verb, "nothing")
		return
	}
	size := func(items ...store.Item) string {
		var bytes int64
		for _, item := range items {
			bytes += item.Bytes
		}
		return readable.Size(bytes)
	}
	fmt.Fprintln(out, verb, size(items...))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer table.Flush()
	for fate, words := range fates {
		alike := slices.DeleteFunc(slices.Clone(items), func(item store.Item) bool { return item.Fate != store.Fate(fate) })
		if len(alike) > 0 {
			fmt.Fprintf(table, "%s\t  %s: %d\n", size(alike...), words, len(alike))
		}
		for i := 0; itemized && i < len(alike); i++ {
			fmt.Fprintf(table, "\t    %s (%s)\n", plain.Line(alike[i].Name), size(alike[i]))
		}
	}
}
