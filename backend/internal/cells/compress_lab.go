package cells

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"pith/backend/internal/lang"
	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/search"
	"pith/backend/protocol"
)

// lab makes and measures the candidates of one call of compress. It makes each by running the very text that the user
// is given as its recipe.
type lab struct {
	*cell
	*searched
	original *modelValue
	// The validation parts of tuning and reported share no image. reportedOn names the latter.
	data, tuning, reported *dataValue
	reportedOn             string
	minutes                float64

	// quiet runs recipes. It shows nothing but progress, and its context ends when the time is up.
	quiet *cell
	// The search has from start to deadline on the session's clock, which leaves out the waits for a shared device.
	start, deadline time.Duration

	label    string
	chartAt  int
	standard standing
	// best is the model of the best candidate so far, and bestNotes what its recipe said. said holds that of the one in hand.
	best            *modelValue
	bestNotes, said []string
	refused         []string
}

// noFaster is the share of the original's latency from which a model counts as no faster.
const noFaster = 0.95

func (l *lab) limit() time.Duration { return time.Duration(l.minutes * float64(time.Minute)) }

func (l *lab) spent() time.Duration { return l.config.Clock.Elapsed() - l.start }

// run searches, and fills the result in.
func (l *lab) run(work making) error {
	l.start, l.Best, l.label = l.config.Clock.Elapsed(), -1, "compress: measuring the original"
	l.quiet = &cell{Cell: Cell{Report: l.tick}, Session: l.Session, ctx: l.ctx}
	l.running = l.quiet
	defer func() {
		l.running = l.cell
		l.Report(protocol.Event{Progress: &protocol.Progress{}})
	}()
	l.chartAt = l.output(l.chart(0))
	problem, err := l.problem()
	if err != nil {
		return err
	}
	// The report takes two more evaluations like the original's.
	l.deadline = l.start + l.limit() - min(2*l.spent(), l.limit()/4)
	ctx, cancel := l.config.Clock.Until(l.ctx, l.deadline, search.ErrTimeUp)
	defer cancel()
	l.quiet.ctx = ctx
	_, finished, err := search.Run(problem, l)
	if l.quiet.ctx = l.ctx; err != nil {
		return err
	}
	if !finished {
		work.Notes = append(work.Notes, fmt.Sprintf("the %g minutes ran out after %d candidates; more time may find a better one", l.minutes, len(l.Candidates)-1))
	}
	if l.refused != nil {
		work.Notes = append(work.Notes, fmt.Sprintf("%d recipes did not suit the model; the first was %s", len(l.refused), l.refused[0]))
	}
	best := l.budget.Best(l.Candidates)
	if c := l.Candidates[best]; !l.budget.Meets(c) {
		l.showTable(l.caption(l.tuning.Val.Count(), work.Device), l.table(0))
		l.notes("compress", work.Notes)
		return fmt.Errorf("nothing meets the budget. The nearest miss (%s) %s. Its recipe is:\n%s%s", c.Recipe, l.budget.Misses(c), l.prelude, c.Recipe.Text(l.names))
	}
	l.Best = best
	return l.conclude(work)
}

// problem measures the original.
func (l *lab) problem() (p search.Problem, err error) {
	p = search.Problem{Budget: l.budget, Images: l.data.Train.Count(), ValImages: l.data.Val.Count(), Classes: len(l.data.Classes)}
	if l.standard, err = l.quiet.standing(entrant{modelValue: l.original}, l.tuning); err != nil {
		return p, err
	}
	if p.Original, err = l.measure(search.Recipe{}, l.original); err != nil {
		return p, err
	}
	// A GPU needs a large batch to be busy. A CPU has the same rate on a small one, which is quicker to time.
	pixels := 1 << 14
	if l.runner.Info().Name != "cpu" {
		pixels = 1 << 21
	}
	batch := min(max(pixels/(l.original.Input.Shape.H*l.original.Input.Shape.W), 2), 128)
	timing, err := do(l.quiet, runner.Time{Model: l.original.Model, Batch: batch, Train: true, Duration: 50 * time.Millisecond}, nil)
	if err == nil {
		p.ImagesPerSecond = float64(batch) * 1000 / timing.Percentile(50)
	}
	return p, err
}

// tick keeps the notes of a recipe, and turns any progress of it into that of the search: the time spent.
func (l *lab) tick(e protocol.Event) {
	if o := e.Output; o != nil && o.Kind == protocol.KindNote && !strings.Contains(o.Text, storedWords) {
		l.said = append(l.said, o.Text)
	}
	if e.Progress != nil {
		total := max(l.limit().Milliseconds(), 1)
		done := min(l.spent().Milliseconds(), total)
		l.Report(protocol.Event{Progress: &protocol.Progress{Label: l.label, Done: done, Total: total, SecondsLeft: float64(total-done) / 1000}})
	}
}

// Left implements search.Lab.
func (l *lab) Left() time.Duration { return l.deadline - l.config.Clock.Elapsed() }

// Try implements search.Lab.
func (l *lab) Try(r search.Recipe) (c search.Candidate, err error) {
	l.label = fmt.Sprintf("compress: candidate %d: %s", len(l.Candidates), r)
	l.tick(protocol.Event{Progress: &protocol.Progress{}})
	l.quiet.page, l.quiet.Outputs, l.said = page{}, 0, nil
	names, scope := search.Names{Model: "model", Data: "data", Result: "result"}, maps.Clone(l.builtins)
	scope[names.Model], scope[names.Data] = l.toValue(l.original), l.toValue(l.data)
	ran, err := lang.Run(l.quiet.ctx, r.Text(names), scope, func(string) {})
	if err == nil {
		c, err = l.measure(r, ran.Values[names.Result].(object).subject.(*modelValue))
	}
	switch {
	case err == nil:
		return c, nil
	case l.ctx.Err() != nil:
		return c, l.ctx.Err()
	case l.quiet.ctx.Err() != nil:
		return c, search.ErrTimeUp
	}
	l.refused = append(l.refused, fmt.Sprintf("%s (%v)", r, err))
	return c, errors.Join(search.ErrRefused, err)
}

// measure scores a model on the tuning images, and draws it.
func (l *lab) measure(r search.Recipe, m *modelValue) (search.Candidate, error) {
	s, err := l.quiet.standing(entrant{modelValue: m}, l.tuning)
	if err != nil {
		return search.Candidate{}, err
	}
	// Each is timed in turn with the original, so that candidates from busy and from quiet moments can be compared.
	latencies, err := l.quiet.latencies("compress", []*modelValue{l.original, m}, 20*time.Millisecond)
	if err != nil {
		return search.Candidate{}, err
	}
	c := search.Candidate{
		Recipe: r, Top1: s.top1, Drop: l.standard.top1 - s.top1, RecallDrop: s.worstLoss(l.standard),
		Bytes: s.bytes, MACs: m.cost().MACs, Milliseconds: latencies[1],
	}
	if l.Candidates != nil {
		c.Milliseconds *= l.Candidates[0].Milliseconds / latencies[0]
	}
	l.Candidates = append(l.Candidates, c)
	if l.budget.Best(l.Candidates) == len(l.Candidates)-1 {
		l.best, l.bestNotes = m, l.said
	}
	l.grow(l.chartAt, l.chart(len(l.Candidates)-1))
	return c, nil
}

// conclude scores the best model on images that had no say in choosing it.
func (l *lab) conclude(work making) error {
	l.label = "compress: scoring the best candidate"
	before, err := l.quiet.standing(entrant{modelValue: l.original}, l.reported)
	if err != nil {
		return err
	}
	after, err := l.quiet.standing(entrant{modelValue: l.best}, l.reported)
	if err != nil {
		return err
	}
	note := func(format string, args ...any) { work.Notes = append(work.Notes, fmt.Sprintf(format, args...)) }
	original, best := l.Candidates[0], l.Candidates[l.Best]
	if l.Best == 0 {
		note("no candidate within the budget beats the original, which is returned as it is")
	} else {
		note("chose candidate %d (%s): %.3g of the bytes, %.3g of the MACs and %.3g of the latency", l.Best, best.Recipe,
			float64(best.Bytes)/float64(original.Bytes), float64(best.MACs)/float64(original.MACs), best.Milliseconds/original.Milliseconds)
		work.Notes = append(work.Notes, l.bestNotes...)
	}
	best.Drop, best.RecallDrop = before.top1-after.top1, after.worstLoss(before)
	note("on %s %s, which had no say in the choice, top-1 goes from %.2f to %.2f, and the worst class loses %.2f points of recall",
		protocol.Count(float64(l.reported.Val.Count())), l.reportedOn, before.top1, after.top1, best.RecallDrop)
	if !l.budget.Meets(best) {
		note("on those images it misses the budget: it %s; more validation images, or a tighter budget, make that less likely", l.budget.Misses(best))
	}
	if l.Best > 0 && best.Milliseconds > noFaster*original.Milliseconds {
		note("the model is smaller but no faster on %s", work.Device)
	}
	work.Files = map[string][]byte{}
	if work.Files[searchFile], err = json.Marshal(l.searched); err == nil {
		work.Files[modelFile], err = safetensors.EncodeModel(l.best.Model)
	}
	return err
}
