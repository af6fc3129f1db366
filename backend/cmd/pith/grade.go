package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"pith/backend/internal/class"
	"pith/backend/internal/devices"
	"pith/backend/internal/grade"
	"pith/backend/internal/headless"
	"pith/backend/internal/lab"
	"pith/backend/internal/plain"
	"pith/backend/internal/worker"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/internal/limit"
)

func gradeCommand() *cobra.Command {
	var (
		shared      sharedFlags
		studentCopy bool
	)
	allowance, disk := worker.StudentAllowance, int64(class.DefaultDisk)
	command := &cobra.Command{
		Use:     "grade LAB SUBMISSIONS...",
		Short:   "Score submissions with a lab's own checks, as CSV",
		Long:    "Score submissions with a lab's own checks, as CSV.\nLAB is the instructor's copy. A submission is a notebook, or a folder or zip file of notebooks or of students' folders.",
		Example: "  pith grade --student-copy lab.pith.md > handout/lab.pith.md\n  pith grade lab.pith.md collected.zip > scores.csv",
		Args: func(_ *cobra.Command, args []string) error {
			if studentCopy && len(args) != 1 {
				return errors.New("--student-copy takes one lab, and prints its copy")
			} else if !studentCopy && len(args) < 2 {
				return errors.New("grade takes the instructor's copy of a lab, and then the submissions: files, folders or zip files")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) (err error) {
			run := grading{stdout: command.OutOrStdout(), stderr: command.ErrOrStderr()}
			if err := run.readLab(args[0]); err != nil {
				return usageError(err)
			} else if studentCopy {
				return run.printCopy()
			}
			options := grade.Options{Disk: disk}
			if options.Worker, err = shared.config(filepath.Dir(run.name)); err != nil {
				return err
			} else if err := outsideData(append([]string{run.name}, args[1:]...), options.Worker.Data); err != nil {
				return usageError(err)
			}
			if options.Supplies, err = class.SuppliesOf(run.name); err != nil {
				return err
			}
			options.Worker.Allowance = allowance
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // A second Ctrl-C ends the program at once.
			return run.grade(ctx, args[1:], options)
		},
	}
	shared.register(command)
	flags := command.Flags()
	allowance.Flags(flags)
	_ = flags.MarkHidden("student-idle") // No worker is idle here.
	flags.Lookup("workspace").Usage = "the `FOLDER` whose stored results are used and added to, such as the class's"
	flags.Var(worker.SizeFlag(&disk), "student-disk", "the most that a submission may write, as a `SIZE` such as 500MB; 0 is no limit")
	flags.BoolVar(&studentCopy, "student-copy", false, "print the lab without its solutions and hidden checks, and grade nothing")
	return command
}

// outsideData makes sure that no submission can read the files that lie beside the lab or another's work.
func outsideData(paths, data []string) error {
	for _, folder := range data {
		for _, path := range paths {
			if holds(folder, path) || holds(path, folder) {
				return fmt.Errorf("--data: every submission can read %s, so it must lie apart from %s; give the data a folder of its own", folder, path)
			}
		}
	}
	return nil
}

func holds(folder, path string) bool {
	guard, err := workspace.NewGuard(folder, ".", nil)
	if err == nil {
		_, err = guard.Readable(path)
	}
	return err == nil
}

// grading is a call of pith grade.
type grading struct {
	name, text     string
	info           os.FileInfo
	stdout, stderr io.Writer
}

func (g *grading) readLab(name string) error {
	for _, g.name = range []string{name, name + notebook.Extension} {
		if info, err := os.Stat(g.name); err == nil && !info.IsDir() {
			text, err := limit.ReadFile(g.name, limit.NotebookBytes, "a notebook")
			g.text, g.info = string(text), info
			return err
		}
	}
	return fmt.Errorf("there is no notebook %s; give the instructor's copy of the lab first", name)
}

func (g *grading) printCopy() error {
	text, err := lab.StudentCopy(g.text)
	if err != nil {
		return fmt.Errorf("%s: %w", g.name, err)
	} else if text == g.text {
		g.say("warning: %s has no marks, so its copy is the whole of it", g.name)
	}
	_, err = io.WriteString(g.stdout, text)
	return err
}

func (g *grading) say(format string, args ...any) {
	fmt.Fprintln(g.stderr, plain.Line(fmt.Sprintf(format, args...)))
}

func (g *grading) grade(ctx context.Context, paths []string, options grade.Options) error {
	var piles []*grade.Pile
	for _, path := range paths {
		pile, err := grade.Open(path, g.info)
		if err != nil {
			return usageError(err)
		}
		defer pile.Close()
		piles = append(piles, pile)
		for _, skipped := range pile.Skipped {
			g.say("note: %s is skipped: it is neither a notebook nor a folder", skipped)
		}
	}
	if err := devices.Require(options.Worker.Device); err != nil {
		return err
	}
	g.say("trying %s on its own solution and on a blank copy", g.name)
	grader, err := grade.New(ctx, g.text, options)
	if err != nil {
		return fmt.Errorf("%s: %w", g.name, err)
	}
	g.say("answers: %s", strings.Join(grader.Answers(), ", "))
	for _, check := range grader.Free {
		g.say("%s:%d: warning: a blank copy passes this check: %s", g.name, check.Line, check.Message)
	}
	for _, check := range grader.Failing {
		g.say("%s:%d: the lab's own solution fails this check: %s", g.name, check.Line, check.Message)
	}
	if err := g.write(ctx, grader, piles); err != nil || len(grader.Failing) == 0 {
		return err
	}
	g.say("%s: the scores are written, but its own solution fails %d of its %d checks", g.name, len(grader.Failing), len(grader.Checks))
	return headless.ErrReported
}

func (g *grading) write(ctx context.Context, grader *grade.Grader, piles []*grade.Pile) error {
	sheet, err := grade.NewSheet(g.stdout, grader.Checks)
	if err != nil {
		return err
	}
	return grader.GradeAll(ctx, grader.Submissions(piles, filepath.Base(g.name)), func(submission grade.Submission, score grade.Score) error {
		points, err := sheet.Add(submission, score)
		if err == nil {
			g.say("%s: %s", submission.Name, points)
		}
		return err
	})
}
