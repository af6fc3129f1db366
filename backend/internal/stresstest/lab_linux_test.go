package stresstest

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pith/backend/internal/lab"
	"pith/backend/internal/store"
	"pith/backend/internal/system"
	"pith/backend/internal/testenv"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

const labName = "lab3-quantization" + notebook.Extension

var labRounds = flag.Int("rounds", 5, "how often the forty go through the lab")

func TestAClassWorksThroughALab(t *testing.T) {
	t.Parallel()
	lesson{students: 8, rounds: 2, key: 4 * time.Millisecond, flags: []string{"--student-memory", "500MB"}}.hold(t)
}

// BenchmarkFortyStudents fails if it misses a bar. Each student types about twice as fast as a good typist.
func BenchmarkFortyStudents(b *testing.B) {
	var echoes []time.Duration
	rounds := lesson{students: 40, rounds: max(*labRounds, 3), key: 60 * time.Millisecond}.hold(b)
	for _, r := range rounds {
		echoes = append(echoes, r.echoes...)
	}
	slices.Sort(echoes)
	b.Logf("in all: %d keys, %s", len(echoes), spread(echoes))
	if slow := percentile(echoes, 99); slow > 100*time.Millisecond {
		b.Errorf("the 99th percentile of the echoes is %v", slow)
	}
	// Garbage comes and goes within a round, so what is kept shows in the least. The first round begins with nothing.
	least := func(rounds []round) float64 {
		return slices.MinFunc(rounds, func(a, b round) int { return int(a.server[0] - b.server[0]) }).server[0]
	}
	half := (len(rounds) + 1) / 2
	if early, late := least(rounds[1:half]), least(rounds[half:]); late > 1.1*early {
		b.Errorf("the server's memory grew from %.0f MB to %.0f MB", early, late)
	}
	b.ReportMetric(0, "ns/op")
}

func percentile(sorted []time.Duration, share int) time.Duration {
	return sorted[(len(sorted)-1)*share/100].Round(100 * time.Microsecond)
}

func spread(sorted []time.Duration) string {
	return fmt.Sprintf("echoed in %v at the median, %v at the 99th percentile and %v at most", percentile(sorted, 50), percentile(sorted, 99), percentile(sorted, 100))
}

func span(sorted []float64) string {
	return fmt.Sprintf("%.0f to %.0f MB (median %.0f)", sorted[0], sorted[len(sorted)-1], sorted[len(sorted)/2])
}

// lesson is a lab that the instructor hands out without having run it. Every fourth student adds a call of their own.
// One has an endless loop and then runs out of memory, one stops reading, and one leaves the last exercise blank.
type lesson struct {
	students, rounds int
	key              time.Duration
	flags            []string
}

const looper, staller, idler = 1, 2, 3

// round is what was measured in one, in rising order. Memory is in MB, without the program and other mapped files.
type round struct {
	echoes          []time.Duration
	server, workers []float64
}

func (l lesson) hold(t testing.TB) (rounds []round) {
	r, name := newRoom(t, l.students), labName
	text := r.read(filepath.Join(testenv.Root(t), "notebooks", "labs", name))
	solved, err := lab.StudentCopy(regexp.MustCompile(`(?m)^.*(BEGIN|END) SOLUTION.*\n`).ReplaceAllString(text, ""))
	r.must(err)
	answered, err := notebook.Parse(solved)
	r.must(err)

	r.flags = append(r.flags, l.flags...)
	r.start()
	r.handOut(name, text)
	var students []*student
	for i := range l.students {
		s := &student{Page: r.open(i, name), link: r.links[i], random: dice(i), key: l.key, answered: slices.Clone(answered.Blocks)}
		if i%4 == 0 {
			s.answered, solved = append(s.answered, notebook.Block{Kind: notebook.Cell, Source: ownCall(i)}), solved+cells(ownCall(i))
		}
		students = append(students, s)
	}
	students[looper].mischief, students[staller].mischief = (*student).loopAndSwell, (*student).stall
	students[idler].giveUp()

	lone := filepath.Join(t.TempDir(), name)
	r.write(lone, solved)
	r.pith("run", lone)
	want, checkResults := r.outputsOf(lone), r.watchResults()
	for i := range l.rounds {
		began := time.Now()
		m := r.measure(students, name)
		t.Logf("round %d: %.0f s; %d keys, %s; the server held %s, and the workers %s",
			i+1, time.Since(began).Seconds(), len(m.echoes), spread(m.echoes), span(m.server), span(m.workers))
		rounds = append(rounds, m)
		if trained := r.checkOutputs(students, want); trained != max(1-i, 0) {
			t.Errorf("in round %d, %d students trained the first model", i+1, trained)
		}
	}
	t.Logf("%d calls were each computed once", checkResults())
	r.compareResults(filepath.Dir(lone))
	r.checkScores(name)
	return rounds
}

// giveUp has the student stop before the last cell that needs an answer.
func (s *student) giveUp() {
	for i, b := range slices.Backward(s.answered) {
		if b.Kind == notebook.Cell && b.Source != s.Blocks[i].Source {
			s.answered = s.answered[:i]
			return
		}
	}
}

// measure has everyone do a round at once, while the instructor's page follows them.
func (r *room) measure(students []*student, name string) (m round) {
	weigh := func() {
		var sum int64
		for _, w := range r.workers() {
			sum += system.Private(w.Pid)
		}
		m.server, m.workers = append(m.server, float64(system.Private(r.server.Process.Pid))/1e6), append(m.workers, float64(sum)/1e6)
	}
	weigh()
	stopWeighing := every(500*time.Millisecond, weigh)
	stopFollowing := every(2*time.Second, func() {
		if _, err := answer(http.Get(r.instructor.String())); err != nil {
			r.Error(err)
		}
	})
	var all sync.WaitGroup
	for i, s := range students {
		all.Go(func() {
			if err := s.round(name); err != nil {
				r.Errorf("%s: %v", nameOf(i), err)
			}
		})
	}
	all.Wait()
	stopWeighing()
	if stopFollowing(); r.Failed() {
		r.FailNow()
	}
	for _, s := range students {
		m.echoes, s.Echoes = append(m.echoes, s.Echoes...), nil
	}
	slices.Sort(m.echoes)
	slices.Sort(m.server)
	slices.Sort(m.workers)
	return m
}

// outputsOf returns what each cell showed when pith run ran a notebook, by the cell's source.
func (r *room) outputsOf(file string) map[string][]protocol.Output {
	s, err := store.Open(filepath.Dir(file))
	r.must(err)
	manifest, err := s.Manifest(file)
	r.must(err)
	outputs := map[string][]protocol.Output{}
	for _, c := range manifest.Cells {
		outputs[c.Source] = c.Outputs
	}
	return outputs
}

// withoutNotes leaves out the notes, which say who found what stored, and joins the text that they had parted.
func withoutNotes(outputs []protocol.Output) (kept []protocol.Output) {
	for _, o := range outputs {
		if last := len(kept) - 1; last >= 0 && kept[last].Kind == protocol.KindText && o.Kind == protocol.KindText {
			kept[last].Text += o.Text
		} else if o.Kind != protocol.KindNote {
			kept = append(kept, o)
		}
	}
	return kept
}

// checkOutputs compares what the pages show with a lone run. It returns how many students did not find the result of the
// first cell stored.
func (r *room) checkOutputs(students []*student, want map[string][]protocol.Output) (trained int) {
	alike := cmp.Options{cmpopts.EquateEmpty(), cmpopts.EquateNaNs()}
	for i, s := range students {
		for j, b := range s.answered {
			id := s.Blocks[j].ID
			if s.Blocks[j].Source != b.Source {
				r.Fatalf("%s typed %q, and has %q", nameOf(i), b.Source, s.Blocks[j].Source)
			} else if diff := cmp.Diff(withoutNotes(want[b.Source]), withoutNotes(s.Outputs[id]), alike); b.Kind == notebook.Cell && (diff != "" || s.State.Cells[id].Status != protocol.Done) {
				r.Fatalf("%s: this cell is %s:\n%s\n%.3000s", nameOf(i), s.State.Cells[id].Status, b.Source, diff)
			}
		}
		if !strings.Contains(s.Shown(s.Cells()[0].ID), "a stored result") {
			trained++
		}
	}
	return trained
}

// checkScores collects the work, and grades it beside the running server.
func (r *room) checkScores(name string) {
	const budgetPoints = 6 // what the last exercise is worth
	began, collected := time.Now(), filepath.Join(r.TempDir(), "work.zip")
	r.write(collected, r.get("work.zip"))
	rows := r.rows(r.pith("grade", r.path(name), collected))
	if r.Logf("grading took %.0f s", time.Since(began).Seconds()); len(rows) != len(r.links) {
		r.Fatalf("the scores are %q", rows)
	}
	for i, row := range rows {
		want, err := strconv.Atoi(row[2])
		if r.must(err); i == idler {
			want -= budgetPoints
		}
		if row[0] != nameOf(i) || row[1] != strconv.Itoa(want) || want <= 0 {
			r.Errorf("%s should have %d points, and has the row %q", nameOf(i), want, row)
		}
	}
}

func TestWorkersGiveWayToTheServer(t *testing.T) {
	t.Parallel()
	r := newRoom(t, 1)
	r.flags = nil
	r.start()
	r.handOut("n.pith.md", cells("None"))
	p := r.open(0, "n.pith.md")
	_, err := p.Run(p.Blocks[0].ID)
	r.must(err)
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", r.workers()[0].Pid))
	r.must(err)
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if inverse, err := syscall.Getpriority(syscall.PRIO_PROCESS, id); err == nil && 20-inverse != 19 {
			t.Errorf("a thread's niceness is %d", 20-inverse)
		}
	}
}
