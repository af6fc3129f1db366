package protocol

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"pith/backend/notebook"
)

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// network is a server and some pages, between which messages move only when a test says so.
type network struct {
	failer
	server *Original
	pages  []*page
	// file and memo are what a crash leaves.
	file string
	memo Memo
}

type page struct {
	Replica
	*network
	reader bool
	// seat is nil without a connection. up and down hold what is on its way through that.
	seat *Seat
	up   [][]byte
	down [][]byte
}

func newNetwork(t failer, pages int, cells ...string) *network {
	n := &network{failer: t}
	n.open("```starlark\n"+strings.Join(cells, "\n```\n```starlark\n")+"\n```\n", Memo{})
	for range pages {
		n.pages = append(n.pages, &page{network: n})
	}
	n.settle()
	return n
}

func (n *network) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatalf("%v", err)
	}
}

// open starts a new server.
func (n *network) open(file string, memo Memo) {
	read, err := notebook.Parse(file)
	n.must(err)
	n.server = NewOriginal(read, memo)
	n.save()
	for _, p := range n.pages {
		p.cut()
	}
}

func (n *network) save() { n.file, n.memo = n.server.String(), n.server.Memo() }

func (n *network) crash() { n.open(n.file, n.memo) }

func (n *network) restart() {
	n.save()
	n.crash()
}

func (p *page) cut() {
	p.seat, p.up, p.down = nil, nil, nil
	p.Disconnect()
}

func (p *page) send(c Command) {
	data, err := json.Marshal(c)
	if p.must(err); p.Connected {
		p.up = append(p.up, data)
	}
}

func (p *page) edit(e notebook.Edit) {
	command, err := p.Edit(e)
	p.must(err)
	p.send(command)
}

func (p *page) set(cell int, source string) {
	p.edit(notebook.Edit{Op: notebook.SetSource, ID: p.Blocks[cell].ID, Source: source})
}

// push delivers one command.
func (p *page) push() {
	if len(p.up) > 0 {
		var c Command
		p.must(json.Unmarshal(p.up[0], &c))
		_, err := p.server.Accept(p.seat, c)
		p.must(err)
		p.up = p.up[1:]
	}
}

// tell has the server send what is new, over a new connection if there is none.
func (p *page) tell() {
	if p.seat == nil {
		p.seat = NewSeat(p.Page(), p.reader)
	}
	var m Message
	p.must(p.server.Tell(p.seat, &m))
	data, _, err := m.Encode()
	p.must(err)
	p.down = append(p.down, data)
}

// pull delivers one message.
func (p *page) pull() {
	if len(p.down) > 0 {
		m, err := Decode(p.down[0])
		p.must(err)
		p.down = p.down[1:]
		for _, reply := range p.Receive(m) {
			p.send(reply)
		}
	}
}

func (p *page) catchUp() {
	for p.tell(); len(p.down) > 0; {
		p.pull()
	}
}

// settle delivers everything, and returns the text of the blocks, on which all must agree.
func (n *network) settle() string {
	n.Helper()
	for _, p := range n.pages {
		for p.catchUp(); len(p.up) > 0; {
			p.push()
		}
	}
	for i, p := range n.pages {
		if p.catchUp(); p.Pending() || !slices.Equal(p.Blocks, n.server.Blocks) {
			n.Fatalf("page %d has %q, and the server %q; pending is %v", i, p.Blocks, n.server.Blocks, p.Pending())
		}
	}
	return textOf(n.server.Blocks)
}

func textOf(blocks []notebook.Block) string {
	var all []string
	for _, b := range blocks {
		all = append(all, b.Source)
	}
	return strings.Join(all, "|")
}

func TestAnEchoDoesNotUndoTyping(t *testing.T) {
	n := newNetwork(t, 2, "", "")
	p := n.pages[0]
	p.set(0, "x")
	p.set(0, "xy")
	p.push()
	n.pages[1].set(1, "theirs")
	n.pages[1].push()
	if p.catchUp(); textOf(p.Blocks) != "xy|theirs" || !p.Pending() {
		t.Errorf("got %q, and pending is %v", p.Blocks, p.Pending())
	}
}

func TestTwoPagesChangeOneBlock(t *testing.T) {
	for _, c := range []struct{ base, first, second, want string }{
		{"a = 1", "a = 1 # é", "b, a = 1", "b, a = 1 # é"},
		{"f()", "f(x)", "f(y)", "f(xy)"},
		{"abcdef", "af", "abcXdef", "aXf"},
		{"abcdef", "abf", "aef", "af"},
		{"a\nb\nc", "# a\n# b\n# c", "a\nbee\nc", "# a\n# bee\n# c"},
		{"print(1)", "", "alpha = 2", "alpha = 2"},
		{"😀😁", "😀😂😁", "😁", "😂😁"},
	} {
		for name, between := range map[string]func(*network){
			"at once":           func(*network) {},
			"with a page cut":   func(n *network) { n.pages[1].cut() },
			"across a restart":  (*network).restart,
			"with an echo lost": func(n *network) { n.pages[0].push(); n.pages[1].push(); n.restart() },
			"echoed, not saved": func(n *network) { n.settle(); n.crash() },
		} {
			n := newNetwork(t, 2, c.base)
			n.pages[0].set(0, c.first)
			n.pages[1].set(0, c.second)
			if between(n); n.settle() != c.want {
				t.Errorf("%s, %+v gives %q", name, c, n.settle())
			}
		}
	}
}

func TestTypingOutlivesADeletion(t *testing.T) {
	for deleter := range 2 { // The lower number reaches the server first.
		for _, between := range []func(*network){func(*network) {}, func(n *network) { n.pages[0].push(); n.restart() }} {
			n := newNetwork(t, 2, "a", "b", "c")
			n.pages[deleter].edit(notebook.Edit{Op: notebook.Delete, ID: n.server.Blocks[1].ID})
			n.pages[1-deleter].set(1, "b = 2")
			if between(n); n.settle() != "a|b = 2|c" {
				t.Errorf("when page %d deletes, the cells are %q", deleter, n.settle())
			}
		}
	}
}

func TestEditsMadeOfflineSurviveAChangeToTheFile(t *testing.T) {
	for want, file := range map[string][]string{
		"x = f(1) # mine|new":                {"x = f(1)", "y = g(2)"},
		"0|x = f(1, 2) # mine|new":           {"0", "x = f(1, 2)", "y = g(2)"},
		"x = f(1) # mine|new|y = g(2, more)": {"x = f(1)", "y = g(2, more)"},
		"x = f(1) # mine|new|other":          {"other", "y = g(2)"},
	} {
		n := newNetwork(t, 1, "x = f(1)", "y = g(2)")
		p := n.pages[0]
		p.cut()
		p.set(0, "x = f(1) # mine")
		p.edit(notebook.Edit{Op: notebook.Delete, ID: p.Blocks[1].ID})
		p.edit(notebook.Edit{Op: notebook.Insert, ID: "n", Kind: notebook.Cell, Source: "new", After: p.Blocks[0].ID})
		n.open(newNetwork(t, 0, file...).server.String(), Memo{})
		if got := n.settle(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAReaderIsNotSentWhatWasDeletedBeforeItCame(t *testing.T) {
	n := newNetwork(t, 1, "secret", "b")
	block := n.server.Blocks[0]
	n.pages[0].edit(notebook.Edit{Op: notebook.Delete, ID: block.ID})
	n.settle()
	reader := &page{network: n, reader: true}
	if reader.tell(); strings.Contains(string(reader.down[0]), "secret") {
		t.Errorf("it was sent %s", reader.down[0])
	}
	n.pages = append(n.pages, reader)
	n.pages[0].edit(notebook.Edit{Op: notebook.Insert, ID: block.ID, Kind: block.Kind, Source: block.Source})
	if got := n.settle(); got != "secret|b" {
		t.Errorf("after an undo, the cells are %q", got)
	}
}

func TestAPageThatIsFarBehindStartsAgain(t *testing.T) {
	n := newNetwork(t, 2, "a", "")
	slow, quick := n.pages[0], n.pages[1]
	command, err := slow.Edit(notebook.Edit{Op: notebook.SetSource, ID: slow.Blocks[0].ID, Source: "slow"})
	n.must(err)
	for i := range 2*historyLength + 1 {
		quick.set(1, strings.Repeat("x", 1-i%2))
		quick.push()
		quick.catchUp()
	}
	if _, err := n.server.Accept(slow.seat, command); err == nil || n.server.Tell(slow.seat, &Message{}) == nil {
		t.Error("the server went on with it")
	}
	if slow.cut(); n.settle() != "slow|x" {
		t.Errorf("got %q", n.settle())
	}
}

func TestChangesThatDoNotFitAreRefused(t *testing.T) {
	n := newNetwork(t, 1, "é")
	for _, splices := range []notebook.Splices{
		{{From: -1}}, {{From: 1, To: 2}}, {{To: 3}}, {{From: 2}}, {{Text: "\x00"}}, {{Text: "\r"}}, {{From: 2, To: 2, Text: "a"}, {Text: "b"}},
	} {
		change := notebook.Change{Op: notebook.SetSource, ID: n.server.Blocks[0].ID, Splices: splices}
		made, err := n.server.Accept(NewSeat("", false), Command{Change: change, Seen: n.server.revision})
		if err != nil || made.Op != "" || n.settle() != "é" {
			t.Errorf("%v gives %v, %v and %q", splices, made, err, n.settle())
		}
	}
}

func TestOnlyTheCellsThatChangedAreReplaced(t *testing.T) {
	var r Replica
	r.Receive(Message{Document: &Document{}, State: &State{Cells: map[string]CellState{"a": {Run: 1}, "b": {Run: 2}, "c": {Run: 3}}}})
	for id := range r.State.Cells {
		r.Receive(Message{Growth: &Growth{Cell: id, Output: Output{Text: id}}})
	}
	before := r.State.Cells
	r.Receive(Message{State: &State{Save: Saved}, Cells: map[string]CellState{"a": {Run: 4}, "b": {}}})
	want := State{Save: Saved, Cells: map[string]CellState{"a": {Run: 4}, "c": {Run: 3}}}
	if diff := cmp.Diff(want, r.State) + cmp.Diff(map[string][]Output{"c": {{Text: "c"}}}, r.Outputs); diff != "" || len(before) != 3 {
		t.Error(diff, before)
	}
}

// alphabet hands out characters of two, three and four bytes, letters and others, each only once.
type alphabet struct{ used []rune }

func (a *alphabet) next() string {
	starts := []rune{'Ā', '一', '😀', '𐐀', '⠁'}
	a.used = append(a.used, starts[len(a.used)%len(starts)]+rune(len(a.used)/len(starts)))
	return string(a.used[len(a.used)-1])
}

func TestNothingTypedIsLostOrDoubled(t *testing.T) {
	for name, outages := range map[string]bool{"with delays": false, "with outages": true} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) { typeAtRandom(t, outages) }))
	}
}

// typeAtRandom has several pages edit two cells with characters that are all different. Of those, it knows which some
// page deleted, and which were in a block that some page deleted.
func typeAtRandom(t *rapid.T, outages bool) {
	var letters alphabet
	text := func(most int) (s string) {
		for range rapid.IntRange(0, most).Draw(t, "length") {
			s += letters.next()
		}
		return s
	}
	n := newNetwork(t, rapid.IntRange(2, 4).Draw(t, "pages"), text(6), text(6))
	var erased, dropped string
	undo := map[*page]notebook.Edit{}
	block := func(p *page) notebook.Block {
		if len(p.Blocks) == 0 {
			p.edit(notebook.Edit{Op: notebook.Insert, ID: NewID(), Kind: notebook.Cell})
		}
		return rapid.SampledFrom(p.Blocks).Draw(t, "block")
	}
	splice := func(p *page) {
		b := block(p)
		old := []rune(b.Source)
		from := rapid.IntRange(0, len(old)).Draw(t, "from")
		to := min(len(old), from+rapid.SampledFrom([]int{0, 0, 1, 4}).Draw(t, "deleted"))
		erased += string(old[from:to])
		p.edit(notebook.Edit{Op: notebook.SetSource, ID: b.ID, Source: string(old[:from]) + text(3) + string(old[to:])})
	}
	steps := []func(*page){
		splice, splice, splice, (*page).push, (*page).push, (*page).push, (*page).tell, (*page).pull, (*page).catchUp,
		func(p *page) { // in many places at once, as indenting does
			b, marked := block(p), ""
			for i, r := range b.Source {
				if marked += string(r); i < 30 && !unicode.IsLetter(r) {
					marked += letters.next()
				}
			}
			p.edit(notebook.Edit{Op: notebook.SetSource, ID: b.ID, Source: marked})
		},
		func(p *page) {
			p.edit(notebook.Edit{Op: notebook.Insert, ID: NewID(), Kind: notebook.Cell, Source: text(3), After: block(p).ID})
		},
		func(p *page) {
			if id, after := block(p).ID, block(p).ID; id != after {
				p.edit(notebook.Edit{Op: notebook.Move, ID: id, After: after})
			}
		},
		func(p *page) {
			b := block(p)
			dropped += b.Source
			undo[p] = notebook.Edit{Op: notebook.Insert, ID: b.ID, Kind: b.Kind, Source: b.Source}
			p.edit(notebook.Edit{Op: notebook.Delete, ID: b.ID})
		},
		func(p *page) { // The block comes back as it was, which may erase what has been typed in it since.
			if e, ok := undo[p]; ok && p.Index(e.ID) < 0 {
				dropped += p.Deleted[e.ID].Source
				p.edit(e)
			}
		},
	}
	if outages {
		steps = append(steps, (*page).cut, func(*page) { n.restart() })
	}
	for range rapid.IntRange(20, 120).Draw(t, "steps") {
		steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")](n.pages[rapid.IntRange(0, len(n.pages)-1).Draw(t, "page")])
	}

	got := n.settle()
	for _, r := range letters.used {
		count := strings.Count(got, string(r))
		switch {
		case strings.ContainsRune(dropped, r): // Typing may have brought its block back.
		case !strings.ContainsRune(erased, r) && count != 1:
			t.Fatalf("%c is there %d times in %q", r, count, got)
		case strings.ContainsRune(erased, r) && count > 0 && !outages:
			t.Fatalf("%c was deleted, but is in %q", r, got)
		}
	}
}
