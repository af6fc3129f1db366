package app

import (
	"slices"
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
)

// pairTime is how long the first key of a pair waits for the second.
const pairTime = 1500 * time.Millisecond

// keyPress is a key, as keyName writes it, and when it was pressed. A busy page may hear of it much later.
type keyPress struct {
	name string
	at   time.Duration
}

// keyName writes a key as the table of shortcuts does, with Mod for both Ctrl and Cmd. Shift is left out where it
// only served to reach a sign or a digit, so that those work on any layout.
func keyName(key string, mod, alt, shift bool) string {
	if key == "_" && mod {
		key = "-"
	}
	if len(key) == 1 {
		key = strings.ToUpper(key)
		shift = shift && (mod || key >= "A" && key <= "Z")
	}
	return classIf(mod, "Mod+") + classIf(alt, "Alt+") + classIf(shift, "Shift+") + key
}

// shortcutFor finds what a key does, alone or after another.
func shortcutFor(earlier, name string) (shortcut, bool) {
	for _, group := range shortcuts() {
		for _, s := range group.shortcuts {
			if slices.ContainsFunc(s.keys, func(keys string) bool {
				keys = strings.Replace(keys, "Ctrl", "Mod", 1)
				return keys == name || keys == earlier+" "+name
			}) {
				return s, true
			}
		}
	}
	return shortcut{}, false
}

// keyDown handles the keys of command mode, and reports whether it did anything.
func (p *page) keyDown(event app.Value) bool {
	if event.Get("key").Type() != app.TypeString { // A browser's autofill sends such events.
		return false
	}
	is := func(flag string) bool { return event.Get(flag).Truthy() }
	name := keyName(event.Get("key").String(), is("ctrlKey") || is("metaKey"), is("altKey"), is("shiftKey"))
	earlier := p.lastKey
	p.lastKey = keyPress{}
	if name == "Mod+S" { // Saving is automatic, but the habit would open the browser's dialog.
		event.Call("preventDefault")
	}
	if is("defaultPrevented") || is("isComposing") || !commandsReach(event.Get("target"), name) {
		return false
	}
	if p.focus != "" { // The key was meant for an editor that is about to be drawn.
		return false
	}
	now := time.Duration(event.Get("timeStamp").Float() * float64(time.Millisecond))
	if is("repeat") || now-earlier.at > pairTime {
		earlier.name = ""
	}
	s, found := shortcutFor(earlier.name, name)
	if !found {
		p.lastKey = keyPress{name, now}
	}
	if !s.applies(p) {
		return false
	}
	event.Call("preventDefault")
	if name == "Escape" && p.panelCovers() {
		p.togglePanel()
	}
	s.act(p, p.selected)
	return true
}

// commandsReach reports whether a key that is pressed in an element is a command, and not the element's own.
func commandsReach(target app.Value, key string) bool {
	switch {
	case within(target, ".cm-editor"), document().Call("querySelector", "dialog[open], .menu:popover-open").Truthy():
		return false
	case within(target, ".outputs, input, select, textarea"):
		return key == "Escape" || key == "Mod+B" || within(target, ".block") && strings.HasSuffix(key, "+Enter")
	case within(target, "button, a, summary"):
		return key != "Enter"
	}
	return true
}

// within reports whether an event's target is, or is inside, an element that a selector matches.
func within(target app.Value, selector string) bool {
	return target.Truthy() && target.Get("closest").Truthy() && target.Call("closest", selector).Truthy()
}

// focusMoved selects the block that has the focus, and notes the mode.
func (p *page) focusMoved() {
	active := document().Get("activeElement")
	p.editing = within(active, ".cm-editor")
	if within(active, ".block") {
		p.selected = active.Call("closest", ".block").Get("id").String()
	}
}

// editorEvent handles a change or a key in a block's editor, and reports whether the page has to be redrawn.
func (p *page) editorEvent(event, id, text string) bool {
	if p.Index(id) < 0 {
		return false
	}
	switch event {
	case "change": // The editor shows the text already.
		_, before := saveStatus(p)
		if !p.edit(notebook.Edit{Op: notebook.SetSource, ID: id, Source: text}) {
			editors().Call("exchange", id, p.block(id).Source) // This takes it back there.
			return true
		}
		p.notice = notice{}
		_, after := saveStatus(p)
		return before != after
	case "focus":
		p.focusMoved()
	case "run":
		p.run(id)
	case "advance":
		p.advance(id, true)
	case "run-insert":
		p.runAndInsert(id)
	case "above":
		p.cross(id, -1, "end")
	case "below":
		p.cross(id, 1, "start")
	case "split":
		p.split(id, text)
	case "leave":
		delete(p.writing, id)
		p.choose(id)
	}
	return true
}
