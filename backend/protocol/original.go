package protocol

import (
	"errors"
	"slices"

	"pith/backend/notebook"
	"pith/internal/limit"
)

const (
	// historyLength is how many changes are kept at least. A page that is further behind connects again.
	historyLength = 4096
	// mostPages is how many pages' edits are counted. The one that has been quiet longest is forgotten first.
	mostPages = 256
	// historyBytes bounds the changes that are kept, which may then be fewer.
	historyBytes = 4 * limit.NotebookBytes
	// mostFitted bounds the splices that are gone through to fit one edit. A page that needs more connects again, and
	// so fits it itself.
	mostFitted = 1 << 18
)

// ErrBehind means that a page cannot be kept in step on its present connection. On a new one it can.
var ErrBehind = errors.New("the page is out of step")

// Original is the server's copy of an open notebook. It puts the changes of all pages in one order. A page's change
// may have been made before that page had heard of some others, so it is first transformed to follow those.
type Original struct {
	notebook.Notebook
	revision int
	// history holds the latest changes, up to revision.
	history []made
	weight  int
	pages   []PageCount
}

// made is a change that gave a revision. It has no author if it came from the file.
type made struct {
	notebook.Change
	revision int
	author   *Seat
}

// Seat is the Original's view of one connection of a page.
type Seat struct {
	page string
	// sent is the revision that the page has been sent, or -1.
	sent int
	// unseen holds the others' changes up to the revision fitted that the page had not seen at its last edit. They
	// are transformed as the page will transform them: to follow its own edits.
	unseen []made
	fitted int
	// reader says that the page cannot edit. It is not sent what was deleted before it came, unless that comes back.
	reader   bool
	withheld map[string]notebook.Deleted
}

// NewSeat returns a seat for a new connection of the page with that name. The page's earlier seat must make no more edits.
func NewSeat(page string, reader bool) *Seat { return &Seat{page: page, sent: -1, reader: reader} }

// Page returns the name of the seat's page.
func (s *Seat) Page() string { return s.page }

// Reader reports whether the seat's page cannot edit.
func (s *Seat) Reader() bool { return s.reader }

// since returns the changes after a revision.
func (o *Original) since(revision int) ([]made, error) {
	if missed := o.revision - revision; missed >= 0 && missed <= len(o.history) {
		return o.history[len(o.history)-missed:], nil
	}
	return nil, ErrBehind
}

// weight is about the memory that a change takes.
func weight(c notebook.Change) (bytes int) {
	for _, s := range c.Splices {
		bytes += 32 + len(s.Text)
	}
	return bytes
}

func (o *Original) record(c notebook.Change, author *Seat) {
	for len(o.history) == 2*historyLength || len(o.history) > 0 && o.weight+weight(c) > historyBytes {
		dropped := (len(o.history) + 1) / 2
		for _, m := range o.history[:dropped] {
			o.weight -= weight(m.Change)
		}
		o.history = slices.Clone(o.history[dropped:])
	}
	o.weight += weight(c)
	o.revision++
	o.history = append(o.history, made{c, o.revision, author})
}

// Accept makes the change of a page's ActionEdit, and returns it as it was made. One that would take the notebook
// far past a limit comes to nothing, and the error says so.
func (o *Original) Accept(s *Seat, c Command) (notebook.Change, error) {
	news, err := o.since(max(c.Seen, s.fitted))
	if err != nil {
		return notebook.Change{}, err
	}
	s.unseen = append(slices.DeleteFunc(s.unseen, func(m made) bool { return m.revision <= c.Seen }), news...)
	change, splices, bytes := c.Change, 0, 0
	for i, m := range s.unseen {
		if bytes += weight(m.Change); m.ID == change.ID {
			splices += len(m.Splices) + len(change.Splices)
		}
		if i == 2*historyLength || splices > mostFitted || bytes > historyBytes {
			return notebook.Change{}, ErrBehind
		}
		s.unseen[i].Change, change = notebook.Transform(s.unseen[i].Change, change)
	}
	if err = o.Admit(change, 2); err == nil {
		err = o.Make(change)
	}
	if err != nil {
		change = notebook.Change{}
	}
	o.record(change, s)
	s.fitted = o.revision
	if s.page != "" {
		o.pages = slices.DeleteFunc(o.pages, func(p PageCount) bool { return p.Page == s.page })
		o.pages = append(o.pages[max(0, len(o.pages)+1-mostPages):], PageCount{s.page, c.Serial})
	}
	if errors.Is(err, limit.ErrPassed) {
		return change, err
	}
	return change, nil
}

// Forget drops the changes that are kept for pages that are behind. One that has no connection needs none of them.
func (o *Original) Forget() { o.history, o.weight = nil, 0 }

// Load makes the notebook into one that was read from its file, whose blocks have the IDs that they should keep.
func (o *Original) Load(loaded *notebook.Notebook) {
	for _, c := range o.Become(loaded) {
		o.record(c, nil)
	}
}

// Tell puts into a message what a page has not been sent of the notebook, and counts it as sent.
func (o *Original) Tell(s *Seat, m *Message) error {
	news, err := o.since(s.sent)
	lacking := func(c made) bool { return s.withheld[c.ID].ID != "" }
	switch {
	case s.sent < 0 || slices.ContainsFunc(news, lacking):
		whole := o.Clone()
		m.Document = &Document{Blocks: whole.Blocks, Deleted: whole.Deleted, Revision: o.revision}
		if i := slices.IndexFunc(o.pages, func(p PageCount) bool { return p.Page == s.page }); i >= 0 {
			m.Document.Applied = o.pages[i].Serial
		}
		if s.reader {
			m.Document.Deleted, s.withheld = nil, whole.Deleted
		}
	case err != nil:
		return err
	default:
		for _, c := range news {
			m.Updates = append(m.Updates, Update{c.Change, c.author == s})
		}
	}
	s.sent = o.revision
	return nil
}
