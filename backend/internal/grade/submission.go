package grade

import (
	"errors"
	"iter"
	"path"
	"slices"
)

// Submission is one student's notebook, or the reason why there is none.
type Submission struct {
	// Name is that of the student's folder, or else of the file. File says where the notebook is.
	Name, File string
	work       *script
	fault      error
}

// Submissions reads the piles' submissions one at a time. labName is the name of the lab's file.
func (g *Grader) Submissions(piles []*Pile, labName string) iter.Seq[Submission] {
	return func(yield func(Submission) bool) {
		for _, p := range piles {
			for _, e := range p.entries {
				if !yield(g.choose(e, labName)) {
					return
				}
			}
		}
	}
}

// choose finds the lab among a student's notebooks, which may include other labs, copies and scratch work. It takes
// the one with the most answers among those that have the lab's name or much of its code.
func (g *Grader) choose(e entry, labName string) Submission {
	chosen := Submission{Name: e.name, fault: errors.New("the folder has no notebook that is this lab")}
	best, given := make([]int, 4), (&script{cells: g.exam.spares}).places()
	for _, f := range e.files {
		work, fault := f.read()
		named, shared, answered := path.Base(f.name) == labName, 0, 0
		if fault == nil {
			for gist := range work.places() {
				_, found := given[gist]
				shared += count(found)
			}
			for _, a := range g.exam.answers {
				answered += count(len(work.attempts(a.name)) > 0)
			}
		}
		alone := !e.folder || len(e.files) == 1 && fault != nil
		rank := []int{count(named || alone || 2*shared > len(given)), answered, count(named), shared}
		if rank[0]+answered > 0 && slices.Compare(rank, best) > 0 {
			chosen, best = Submission{e.name, f.place, work, fault}, rank
		}
	}
	return chosen
}

func count(truth bool) int {
	if truth {
		return 1
	}
	return 0
}
