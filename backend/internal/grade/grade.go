// Package grade scores submissions with a lab's own checks.
//
// A submission is never trusted to check itself. It gives only its answers: the names that the lab's solutions define.
// One worker holds two sides that share no names. On the student's side run those of their cells that the answers
// need. On the lab's side run the instructor's cells, with each solution replaced by the student's value. Only checks
// on that side count, and no solution is ever sent to a student's worker.
//
// On either side a statement that fails is left out, with those that need it, and its cell runs again. So a fault
// costs only the checks that depend on it.
//
// The lab itself is graded first, as if it had been handed in. That run says which checks there are.
package grade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"pith/backend/internal/class"
	"pith/backend/internal/queue"
	"pith/backend/internal/worker"
)

// Options says where and under which limits submissions run.
type Options struct {
	// Worker has the workspace whose store is shared, and the students' allowance.
	Worker worker.Config
	// Disk is the most that a submission may write, or 0 for no limit.
	Disk int64
	// Supplies has the files that the students were given with the lab.
	Supplies class.Supplies
}

// Check is a check that the lab's own solution comes to.
type Check struct {
	Message string
	Points  float64
	Line    int
	// statement is the one that ran it, in that cell. It is call number turn at its Line, and perhaps the last.
	statement  *statement
	cell, turn int
	last       bool
}

// Grader grades submissions for one lab.
type Grader struct {
	Checks []Check
	// Failing lists the checks that the lab's own solution fails, and Free those that a blank copy passes.
	Failing, Free []Check
	options       Options
	exam          *exam
	// atOnce submissions are in hand at a time, and share the device through the queue.
	atOnce int
	queue  *queue.Queue
}

// Score is what a submission earned.
type Score struct {
	// Passed has an entry for each check.
	Passed []bool
	// Reasons says why the others failed, each cause once.
	Reasons []string
}

// New reads a lab, and tries it on its own solution and on a blank copy.
func New(ctx context.Context, text string, options Options) (*Grader, error) {
	e, err := readExam(text)
	if err != nil {
		return nil, err
	}
	g := &Grader{options: options, exam: e, atOnce: atOnce(options.Worker.Allowance), queue: queue.New(queue.Options{})}
	s, err := g.sit(ctx, e.solved, func(int) bool { return true })
	if err == nil {
		err = g.listChecks(s)
	}
	if err != nil {
		return nil, err
	}
	solved := g.score(s)
	blank, err := g.grade(ctx, e.handout)
	if err != nil {
		return nil, err
	}
	for i, check := range g.Checks {
		if !solved.Passed[i] {
			g.Failing = append(g.Failing, check)
		} else if blank.Passed[i] && check.Points > 0 {
			g.Free = append(g.Free, check)
		}
	}
	return g, nil
}

// listChecks takes the checks from the sitting of the lab's own solution.
func (g *Grader) listChecks(s *sitting) error {
	for _, c := range s.lab {
		for _, st := range c.statements {
			if err := cmp.Or(s.faults[st], s.ended); err != nil {
				return fmt.Errorf("its own solution does not run: %w", err)
			}
			for _, line := range slices.Sorted(maps.Keys(s.checks[st])) {
				calls := s.checks[st][line]
				for turn, o := range calls {
					g.Checks = append(g.Checks, Check{o.Text, o.Points, line, st, c.index, turn, turn == len(calls)-1})
				}
			}
		}
	}
	if len(g.Checks) == 0 {
		return errors.New("it has no checks; call check(condition, message) on each answer")
	}
	return nil
}

// Answers returns the names that are taken from a submission.
func (g *Grader) Answers() (names []string) {
	for _, a := range g.exam.answers {
		names = append(names, a.name)
	}
	return names
}

func (g *Grader) gradeSubmission(ctx context.Context, submission Submission) (Score, error) {
	if submission.fault != nil {
		return Score{Passed: make([]bool, len(g.Checks)), Reasons: []string{submission.fault.Error()}}, ctx.Err()
	}
	return g.grade(ctx, submission.work)
}

func (g *Grader) grade(ctx context.Context, work *script) (Score, error) {
	s, err := g.sit(ctx, work, func(cell int) bool {
		return slices.ContainsFunc(g.Checks, func(c Check) bool { return c.cell == cell })
	})
	if err != nil {
		return Score{}, err
	}
	return g.score(s), nil
}

// sit runs the wanted cells of the lab, and what they need, on a submission.
func (g *Grader) sit(ctx context.Context, work *script, wanted func(cell int) bool) (*sitting, error) {
	b, err := openBooth(g.options, g.queue)
	if err != nil {
		return nil, err
	}
	defer b.close()
	limited := ctx
	// The allowance is for a cell, and a submission may have any number. This is what the lab's own could take, with their waits.
	if all := g.options.Worker.Allowance.RunTime * time.Duration((len(g.exam.solved.cells)+1)*g.atOnce); all > 0 {
		var cancel func()
		limited, cancel = context.WithTimeoutCause(ctx, all, fmt.Errorf("grading stopped after %v, the limit for a whole submission", all))
		defer cancel()
	}
	s := newSitting(limited, b, g.exam, work)
	for _, c := range s.lab {
		if wanted(c.index) && s.run(c) != nil {
			break
		}
	}
	if errors.As(s.ended, &noWorker{}) {
		return nil, s.ended
	}
	return s, ctx.Err()
}

func (g *Grader) score(s *sitting) (score Score) {
	for _, check := range g.Checks {
		reason := ""
		calls := s.checks[check.statement][check.Line]
		if len(calls) <= check.turn {
			reason = cmp.Or(s.faults[check.statement], s.ended, errors.New("never came to: "+check.Message)).Error()
		}
		for turn, o := range calls {
			// If the student's answer makes a loop longer, its last check stands for the further ones.
			if !o.Passed && (turn == check.turn || turn > check.turn && check.last) {
				reason = cmp.Or(reason, "failed: "+o.Text)
			}
		}
		if score.Passed = append(score.Passed, reason == ""); reason != "" && !slices.Contains(score.Reasons, reason) {
			score.Reasons = append(score.Reasons, reason)
		}
	}
	if len(score.Reasons) > 0 {
		score.Reasons = append(score.Reasons, s.work.remarks[:min(3, len(s.work.remarks))]...)
	}
	return score
}
