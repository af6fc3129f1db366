package app

import (
	"maps"
	"slices"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
)

const (
	// firstBlocks are drawn in full at once. The rest start as plain text, and are drawn sliceBlocks at a time.
	firstBlocks = 8
	sliceBlocks = 6
	// eagerEditors counts the blocks that get an editor wherever they are. Later ones wait until they come near the
	// window, since every editor listens to every change of the selection.
	eagerEditors = 40
	// Of more blocks than longSheet, the browser lays out and paints only those near the window.
	longSheet = 60
)

// sheet is the column of blocks.
//
// go-app matches children by position, so adding a block at the top would hand every component below another block.
// Instead a block keeps its slot among the children for life, and arrange puts the elements in the notebook's order.
// Nor does go-app compare the blocks: refresh redraws the few whose view has changed.
type sheet struct {
	app.Compo
	page *page

	blocks map[string]*block
	// slots holds the blocks in the order that they came, with nil for those that are gone.
	slots []*block
	// order is that of the notebook, and arranged is set once the elements have it.
	order    []string
	arranged bool

	params map[string]string
	// paramChanges counts the changes of params.
	paramChanges int
	// watcher tells which blocks come near the window.
	watcher app.Value
	// nextSlice calls wakeSlice, and sliceDue is set while it waits for its turn.
	nextSlice app.Func
	sliceDue  bool
}

func newSheet(p *page) *sheet {
	s := &sheet{page: p, blocks: map[string]*block{}}
	s.nextSlice = p.callback(func([]app.Value) { s.wakeSlice() })
	s.watcher = app.Window().Get("IntersectionObserver").New(p.callback(func(args []app.Value) {
		for i := range args[0].Length() {
			entry := args[0].Index(i)
			if b := s.blocks[entry.Get("target").Get("id").String()]; b != nil && entry.Get("isIntersecting").Bool() {
				b.near = true
				s.watcher.Call("unobserve", entry.Get("target"))
			}
		}
	}), map[string]any{"rootMargin": "800px 0px"})
	return s
}

// refresh redraws whatever no longer shows what the page holds.
func (s *sheet) refresh() {
	p := s.page
	if !slices.EqualFunc(s.order, p.Blocks, func(id string, b notebook.Block) bool { return id == b.ID }) {
		s.reorder()
	}
	if !maps.Equal(s.params, p.State.Params) {
		s.params = maps.Clone(p.State.Params)
		s.paramChanges++
	}
	asleep := false
	for i, source := range p.Blocks {
		b := s.blocks[source.ID]
		b.near = b.near || i < firstBlocks || b.awake && i < eagerEditors || source.ID == p.selected
		b.awake = b.awake || b.near
		asleep = asleep || !b.awake
		if view := b.viewAt(i); view != b.view {
			if b.view = view; b.Mounted() {
				b.Update()
			}
		}
	}
	if asleep && !s.sliceDue {
		s.sliceDue = true
		whenIdle(s.nextSlice)
	}
}

// reorder takes over the notebook's order, and gives each new block a slot.
func (s *sheet) reorder() {
	s.order, s.arranged = nil, false
	for _, source := range s.page.Blocks {
		if s.blocks[source.ID] == nil {
			s.blocks[source.ID] = &block{page: s.page}
			s.slots = append(s.slots, s.blocks[source.ID])
		}
		s.order = append(s.order, source.ID)
	}
	if s.Mounted() {
		s.Update()
	}
}

// remove empties the slot of a block that is gone.
func (s *sheet) remove(id string) {
	b := s.blocks[id]
	if b == nil {
		return
	}
	delete(s.blocks, id)
	s.slots[slices.Index(s.slots, b)] = nil
	s.order = slices.DeleteFunc(s.order, func(other string) bool { return other == id })
	if b.Mounted() {
		s.watcher.Call("unobserve", b.section())
		s.Update()
	}
}

func (s *sheet) wakeSlice() {
	s.sliceDue = false
	left := sliceBlocks
	for _, id := range s.order {
		if b := s.blocks[id]; !b.awake && left > 0 {
			b.awake = true
			left--
		}
	}
}

// Render hands go-app the components that it has already, which it then leaves alone.
func (s *sheet) Render() app.UI {
	children := make([]app.UI, len(s.slots))
	for i, b := range s.slots {
		if children[i] = b; b == nil {
			children[i] = app.Template()
		}
	}
	if !s.arranged {
		s.arranged = true
		s.page.quietly(s.arrange) // That comes right after this frame's updates, before the browser paints.
	}
	return app.Div().Class("blocks", classIf(len(s.order) > longSheet, "long")).Body(children...)
}

// arrange puts the elements in the notebook's order.
func (s *sheet) arrange() {
	parent, active := s.JSValue(), document().Get("activeElement")
	next := parent.Get("firstElementChild")
	for _, id := range s.order {
		b := s.blocks[id]
		if !b.Mounted() {
			continue
		}
		for next.Truthy() && next.Get("tagName").String() == "TEMPLATE" {
			next = next.Get("nextElementSibling")
		}
		if next.Truthy() && next.Call("isSameNode", b.JSValue()).Bool() {
			next = next.Get("nextElementSibling")
		} else {
			parent.Call("insertBefore", b.JSValue(), next)
		}
		if !b.near && !b.watched {
			b.watched = true
			s.watcher.Call("observe", b.section())
		}
	}
	if active.Truthy() && !active.Call("isSameNode", document().Get("activeElement")).Bool() { // A moved element loses the focus.
		active.Call("focus", map[string]any{"preventScroll": true})
	}
}

// element returns a block's element, or null if that is not drawn yet.
func (s *sheet) element(id string) app.Value {
	if b := s.blocks[id]; b != nil && b.Mounted() {
		return b.section()
	}
	return app.Null()
}

func (s *sheet) hasEditor(id string) bool {
	b := s.blocks[id]
	return b != nil && b.editor != nil && b.editor.Mounted()
}

// showText gives a block's editor its new text without waiting for a frame, in which a key could send the old one back.
func (s *sheet) showText(id string) {
	if s.hasEditor(id) {
		s.blocks[id].editor.OnUpdate(s.page.ctx)
	}
}
