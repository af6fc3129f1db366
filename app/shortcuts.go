package app

import (
	"strings"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// shortcut is something that keys do. The keys, their dialog and a block's menu all come from one table of these.
type shortcut struct {
	label string
	// keys are alternatives, as keyName writes them. A space parts two presses.
	keys []string
	// icon, if there is one, puts it in the block's menu.
	icon string
	// can reports whether it applies now. Nil is always.
	can func(p *page) bool
	// act is given the selected block. It is nil for a key that the editor handles.
	act func(p *page, id string)
}

type shortcutGroup struct {
	title     string
	shortcuts []shortcut
}

func (s shortcut) applies(p *page) bool { return s.act != nil && (s.can == nil || s.can(p)) }

func onBlock(p *page) bool   { return p.Index(p.selected) >= 0 }
func canChange(p *page) bool { return p.editable() && onBlock(p) }
func canAdd(p *page) bool    { return p.editable() && (onBlock(p) || len(p.Blocks) == 0) }
func canPaste(p *page) bool  { return canAdd(p) && p.copied.ID != "" }
func canMerge(p *page) bool  { return canChange(p) && p.Index(p.selected) < len(p.Blocks)-1 }
func canSplit(p *page) bool  { return canChange(p) && p.sheet.hasEditor(p.selected) }
func canFold(p *page) bool   { return len(p.Outputs[p.selected]) > 0 && onBlock(p) }
func canUndo(p *page) bool   { return p.editable() && len(p.revisions.undos) > 0 }
func canRedo(p *page) bool   { return p.editable() && len(p.revisions.redos) > 0 }
func canStop(p *page) bool   { return p.runnable() && p.busy() }

func shortcuts() []shortcutGroup {
	keys := func(names ...string) []string { return names }
	convert := func(label, key, icon string, kind notebook.Kind) shortcut {
		return shortcut{label, keys(key), icon,
			func(p *page) bool { return canChange(p) && p.block(p.selected).Kind != kind },
			func(p *page, id string) { p.revise(converting(id, kind, protocol.NewID())) }}
	}
	return []shortcutGroup{
		{"Getting around", []shortcut{
			{"Edit the block", keys("Enter"), "", canChange, (*page).write},
			{"Leave the editor", keys("Escape"), "", nil, (*page).choose},
			{"Select the block above", keys("ArrowUp", "K"), "", nil, func(p *page, _ string) { p.step(-1) }},
			{"Select the block below", keys("ArrowDown", "J"), "", nil, func(p *page, _ string) { p.step(1) }},
			{"Fold or unfold the outputs", keys("O"), "fold", canFold, func(p *page, id string) { p.folded[id] = !p.folded[id] }},
			{"Show or hide the side panel", keys("Mod+B"), "", nil, func(p *page, _ string) { p.togglePanel() }},
			{"List the keys", keys("H", "?"), "", nil, func(*page, string) { showKeys() }},
		}},
		{"Running", []shortcut{
			{"Run, and go on", keys("Shift+Enter"), "", canChange, func(p *page, id string) { p.advance(id, false) }},
			{"Run, and stay", keys("Mod+Enter"), "", canChange, (*page).run},
			{"Run, and add a cell below", keys("Alt+Enter"), "", canChange, (*page).runAndInsert},
			{"Interrupt", keys("I I"), "", canStop, func(p *page, _ string) { p.command(protocol.ActionInterrupt)() }},
			{"Restart, to free the memory", keys("0 0"), "", (*page).runnable, func(p *page, _ string) { p.restart() }},
		}},
		{"In an editor", []shortcut{
			{label: "Complete a name", keys: keys("Tab", "Ctrl+Space")},
			{label: "Explain a function", keys: keys("Shift+Tab")},
			{label: "Go to the error", keys: keys("F8")},
			{label: "Indent, or outdent", keys: keys("Mod+]", "Mod+[")},
			{label: "Comment, or uncomment", keys: keys("Mod+/")},
		}},
		{"Adding and removing", []shortcut{
			{"Add a cell above", keys("A"), "add", canAdd, func(p *page, id string) { p.add(notebook.Cell, p.above(id), "") }},
			{"Add a cell below", keys("B"), "add", canAdd, func(p *page, id string) { p.add(notebook.Cell, id, "") }},
			{"Add a step below", keys("S"), "add", canAdd, (*page).offerSteps},
			{"Cut", keys("X"), "scissors", canChange, (*page).cut},
			{"Copy", keys("C"), "clone", canChange, (*page).copyBlock},
			{"Paste below", keys("V"), "clipboard", canPaste, (*page).paste},
			{"Paste above", keys("Shift+V"), "clipboard", canPaste, func(p *page, id string) { p.paste(p.above(id)) }},
			{"Delete", keys("D D"), "", canChange, (*page).remove},
		}},
		{"Rearranging", []shortcut{
			{"Move up", keys("Alt+ArrowUp", "Mod+Shift+ArrowUp"), "", canChange, func(p *page, id string) { p.revise(moving(id, -1)) }},
			{"Move down", keys("Alt+ArrowDown", "Mod+Shift+ArrowDown"), "", canChange, func(p *page, id string) { p.revise(moving(id, 1)) }},
			convert("Change to text", "M", "prose", notebook.Prose),
			convert("Change to a cell", "Y", "cell", notebook.Cell),
			{"Split at the caret", keys("Ctrl+Shift+-"), "split", canSplit,
				func(p *page, id string) { p.split(id, editors().Call("beforeCaret", id).String()) }},
			{"Merge with the block below", keys("Shift+M"), "merge", canMerge, (*page).merge},
			{"Undo", keys("Z", "Mod+Z"), "", canUndo, func(p *page, _ string) { p.undo() }},
			{"Redo", keys("Shift+Z", "Mod+Shift+Z"), "", canRedo, func(p *page, _ string) { p.redo() }},
		}},
	}
}

// keyCaps returns what is printed on the keys of a shortcut.
func keyCaps(keys string, mac bool) []string {
	caps := map[string]string{"Mod": "Ctrl", "ArrowUp": "↑", "ArrowDown": "↓", "Escape": "Esc"}
	if mac {
		caps["Mod"], caps["Alt"] = "⌘", "⌥"
	}
	names := strings.FieldsFunc(keys, func(r rune) bool { return r == '+' || r == ' ' })
	for i, name := range names {
		if caps[name] != "" {
			names[i] = caps[name]
		}
	}
	return names
}

func onMac() bool {
	return strings.HasPrefix(app.Window().Get("navigator").Get("platform").String(), "Mac")
}

func showKeys() { app.Window().GetElementByID("keys").Call("showModal") }

// keysDialog lists the shortcuts. A read-only tab has only the first group.
type keysDialog struct {
	app.Compo
	ReadOnly bool
}

func (d *keysDialog) Render() app.UI {
	groups, mac := shortcuts(), onMac()
	if d.ReadOnly {
		groups = groups[:1]
		groups[0].shortcuts = groups[0].shortcuts[2:]
	}
	var sections []app.UI
	for _, group := range groups {
		var rows []app.UI
		for _, s := range group.shortcuts {
			var caps []app.UI
			for i, keys := range s.keys {
				if i > 0 {
					caps = append(caps, app.Span().Text("or"))
				}
				for _, name := range keyCaps(keys, mac) {
					caps = append(caps, app.Kbd().Text(name))
				}
			}
			rows = append(rows, app.Dt().Text(s.label), app.Dd().Body(caps...))
		}
		sections = append(sections, app.Section().Body(app.H3().Text(group.title), app.Dl().Body(rows...)))
	}
	return app.Dialog().ID("keys").Class("keys", classIf(d.ReadOnly, "few")).Aria("label", "Keys").Attr("closedby", "any").Body(
		app.Header().Body(app.H2().Text("Keys"), tool("cross", "Close", func() { d.JSValue().Call("close") })),
		app.Div().Class("groups").Body(sections...))
}

// blockMenu is the one menu that every block's button opens. It acts on the selected block.
type blockMenu struct {
	app.Compo
	Page *page
	// Usable has an entry for each item.
	Usable []bool
}

func newBlockMenu(p *page) *blockMenu {
	m := &blockMenu{Page: p}
	for _, group := range shortcuts() {
		for _, s := range group.shortcuts {
			if s.icon != "" {
				m.Usable = append(m.Usable, s.applies(p))
			}
		}
	}
	return m
}

func (m *blockMenu) Render() app.UI {
	var items []app.UI
	usable, mac := m.Usable, onMac()
	for _, group := range shortcuts() {
		parted := len(items) == 0
		for _, s := range group.shortcuts {
			if s.icon == "" {
				continue
			}
			if !parted {
				items, parted = append(items, app.Hr()), true
			}
			item := app.Button().Aria("label", s.label).Disabled(!usable[0]).
				Body(icon(s.icon), app.Text(s.label), app.Span().Class("hint").Text(strings.Join(keyCaps(s.keys[0], mac), " ")))
			items, usable = append(items, onClick(item, s.label, func() {
				m.JSValue().Call("hidePopover") // That moves the focus, so it comes first.
				m.Page.perform(s)
			})), usable[1:]
		}
	}
	return app.Div().ID("block-menu").Class("menu").Attr("popover", "auto").Body(items...)
}

func (p *page) perform(s shortcut) {
	if s.applies(p) {
		s.act(p, p.selected)
	}
}
