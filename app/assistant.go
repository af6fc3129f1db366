package app

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/assist"
)

// assistant answers the editors' questions, and knows the names that each place in the notebook has.
type assistant struct {
	page *page
	// catalog is nil until the server has sent it, and parsed only when it is first needed.
	catalog  func() *protocol.Catalog
	fetching bool
	// arrived, if set, is called when the catalog comes.
	arrived func()
	// scope is that of the cells in read. It is kept, because every key asks for the same one.
	scope *assist.Scope
	read  []readCell
}

type readCell struct {
	source string
	values []protocol.Value
}

// theAssistant is made by the first editor or menu that needs it. A program has one page.
var theAssistant *assistant

func (p *page) assistant() *assistant {
	if theAssistant == nil {
		theAssistant = &assistant{page: p}
		editors().Call("connect", map[string]any{
			"changed": p.handler(func(args []app.Value) bool { return p.exchange(args[0].String()) }),
			// An editor waits for its answer, so this cannot go through Dispatch. It only reads the page.
			"ask": app.FuncOf(func(_ app.Value, args []app.Value) any {
				return theAssistant.answer(args[0].String(), args[1].String(), args[2].String(), args[3].String())
			}),
		})
		theAssistant.fetch()
	}
	return theAssistant
}

// fetch asks the server for the catalog. After a failure, the next question asks again.
func (a *assistant) fetch() {
	if a.fetching || !a.page.Connected {
		return
	}
	a.fetching = true
	request := app.Window().Get("XMLHttpRequest").New()
	var done app.Func
	done = a.page.callback(func([]app.Value) {
		done.Release()
		a.fetching = false
		if request.Get("status").Int() != 200 {
			return
		}
		a.catalog = sync.OnceValue(func() *protocol.Catalog {
			var catalog protocol.Catalog
			_ = json.Unmarshal([]byte(request.Get("responseText").String()), &catalog) // An empty one only helps less.
			return &catalog
		})
		if a.arrived != nil {
			a.arrived()
		}
	})
	request.Set("onloadend", done)
	request.Call("open", "GET", a.page.base+"/catalog")
	request.Call("send")
}

// scopeAt returns the names that the first n blocks define. It is nil while there is no catalog.
func (a *assistant) scopeAt(n int) *assist.Scope {
	if a.catalog == nil {
		a.fetch()
		return nil
	}
	var cells []readCell
	for _, b := range a.page.Blocks[:n] {
		if b.Kind == notebook.Cell {
			cells = append(cells, readCell{b.Source, a.page.State.Cells[b.ID].Values})
		}
	}
	same := func(x, y readCell) bool { return x.source == y.source && slices.Equal(x.values, y.values) }
	if a.scope == nil || !slices.EqualFunc(cells, a.read, same) {
		a.scope, a.read = assist.NewScope(a.catalog()), cells
		for _, c := range cells {
			a.scope.Add(c.source, c.values)
		}
	}
	return a.scope
}

// answer returns JSON for an editor, which gives its text on each side of a place.
func (a *assistant) answer(question, id, before, after string) string {
	var answer any
	if scope := a.scopeAt(max(a.page.Index(id), 0)); scope != nil {
		scope = scope.Within(a.page.State.Cells[id].Values)
		switch question {
		case "options", "suggestions":
			answer = scope.Complete(before, after, question == "options")
		case "signature":
			answer = scope.Signature(before, after)
		case "describe":
			answer = scope.Describe(before, after)
		}
	}
	data, _ := json.Marshal(answer) // It holds only text, numbers and truth values.
	return string(data)
}
