package steps

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"pith/internal/assist"
)

// writer writes one cell.
type writer struct {
	// scope has the names of the cells above, and of the lines that are written.
	scope *assist.Scope
	// notebook has the names of all the cells, and text is their source.
	notebook *assist.Scope
	text     string
	lines    []string
	// subject is the model that the step works on, once that is known.
	subject assist.Value
}

// Write returns the step as a cell that follows those of a scope. sources holds every cell of the notebook, so that the
// step takes no name that a cell below has.
func (s Step) Write(above *assist.Scope, sources []string) string {
	w := &writer{scope: above.Clone(), notebook: above.Clone(), text: strings.Join(sources, "\n")}
	for _, source := range sources {
		w.notebook.Add(source, nil)
	}
	w.write(s.template)
	return strings.Join(w.lines, "\n")
}

// write fills in a template and adds it, after whatever it needs. It returns the last value that it defined.
func (w *writer) write(template string) assist.Value {
	filled := map[string]string{}
	// The data depends on the model, and a prerequisite should get the plainer name, so those two are filled in last.
	for _, due := range []func(role string) bool{
		func(role string) bool { return role != "data" && role[0] != '+' },
		func(role string) bool { return role == "data" },
		func(role string) bool { return role[0] == '+' },
	} {
		os.Expand(template, func(role string) string {
			if filled[role] == "" && due(role) {
				filled[role] = w.fill(role)
			}
			return ""
		})
	}
	text := os.Expand(template, func(role string) string { return filled[role] })
	w.lines = append(w.lines, text)
	w.scope.Add(text, nil)
	defined, _ := w.latest(func(assist.Value) bool { return true })
	return defined
}

// fill returns the cell text for a role.
func (w *writer) fill(role string) string {
	switch role {
	case "data":
		return w.data()
	case "arch":
		return w.parameter(role, `"lenet"`)
	case "epochs":
		return w.parameter(role, "10")
	case "file":
		return w.file()
	case "models":
		return w.models()
	}
	if name, isNew := strings.CutPrefix(role, "+"); isNew {
		return w.free(name)
	}
	w.subject = w.model(role)
	return w.subject.Text
}

// free returns a name, with a number after it if a value or a parameter has it already.
func (w *writer) free(stem string) string {
	name := stem
	if strings.ContainsAny(stem[len(stem)-1:], "0123456789") {
		stem += "_"
	}
	declares := func(quote string) bool { return strings.Contains(w.text, "param("+quote+name+quote) }
	for n := 2; w.scope.Has(name) || w.notebook.Has(name) || declares(`"`) || declares("'"); n++ {
		name = stem + strconv.Itoa(n)
	}
	return name
}

func (w *writer) latest(suits func(assist.Value) bool) (assist.Value, bool) {
	for _, v := range slices.Backward(w.scope.Names) {
		if suits(v) {
			return v, true
		}
	}
	return assist.Value{}, false
}

// parameter returns the latest parameter whose name is the stem, with or without a number, or else the fallback.
func (w *writer) parameter(stem, fallback string) string {
	if v, ok := w.latest(func(v assist.Value) bool {
		return v.Maker == "param" && strings.TrimRight(v.Text, "0123456789") == stem
	}); ok {
		return v.Text
	}
	return fallback
}

// data returns the data that the subject was made for, or else the latest.
func (w *writer) data() string {
	if own := w.traits(w.subject).data; own != "" {
		if _, reused := w.latest(func(v assist.Value) bool { return v.Text == own && v.Type != "data" }); !reused {
			return own
		}
	}
	if v, ok := w.latest(func(v assist.Value) bool { return v.Type == "data" && v.Maker != "data.test" }); ok {
		return v.Text
	}
	return w.write(loadData).Text
}

// modelRoles says which models can play each role, and how to make one.
var modelRoles = map[string]struct {
	suits    func(traits) bool
	template string
}{
	"model":   {func(traits) bool { return true }, buildModel},
	"learner": {func(t traits) bool { return !t.integer && !t.fake }, buildModel},
	"trained": {func(t traits) bool { return t.trained }, trainModel},
	"float":   {func(t traits) bool { return t.trained && !t.integer && !t.fake }, trainModel},
	"history": {func(t traits) bool { return t.history }, trainModel},
	"masked":  {func(t traits) bool { return t.masked }, sparsify},
	"changed": {func(t traits) bool { return t.original != "" }, quantize},
}

// model returns the latest model that can play a role. The original is the one that the changed one was made from.
func (w *writer) model(role string) assist.Value {
	if role == "original" {
		name := w.traits(w.model("changed")).original
		v, _ := w.latest(func(v assist.Value) bool { return v.Text == name })
		return v
	}
	if v, ok := w.latest(func(v assist.Value) bool { return v.Type == "model" && modelRoles[role].suits(w.traits(v)) }); ok {
		return v
	}
	return w.write(modelRoles[role].template)
}

// models returns a dict of the trained models that share the data of the latest. There are at least two.
func (w *writer) models() string {
	const most = 6
	w.subject = w.model("trained")
	var items []string
	for _, v := range w.scope.Names {
		if t := w.traits(v); v.Type == "model" && t.trained && (v.Text == w.subject.Text || !t.fake && t.data == w.traits(w.subject).data) {
			items = append(items, fmt.Sprintf("%q: %s", v.Text, v.Text))
		}
	}
	if len(items) < 2 {
		float := w.model("float").Text
		if float == w.subject.Text {
			float = w.write(quantize).Text
		}
		items = append(items, fmt.Sprintf("%q: %s", float, float))
	}
	if len(items) > most { // The first is what the others are measured against.
		items = slices.Delete(items, 1, len(items)-most+1)
	}
	return "{" + strings.Join(items, ", ") + "}"
}

// file returns the quoted path of the model file that was exported last.
func (w *writer) file() string {
	for _, call := range slices.Backward(w.scope.Calls) {
		if _, path := exported(call); strings.HasSuffix(path, `.onnx"`) || strings.HasSuffix(path, `.safetensors"`) {
			return path
		}
	}
	w.write(`export(${model}, "${model}.safetensors")`)
	return strconv.Quote(w.subject.Text + ".safetensors")
}
