package bundle

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/data/format"
	"pith/backend/internal/lang"
	"pith/backend/internal/onnximport"
	"pith/backend/internal/snapshot"
	"pith/backend/internal/system"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
)

// modelEndings tells the files of models, which always go with a notebook that names them, from its data.
var modelEndings = []string{".onnx", ".onnx.gz", ".safetensors", ".tflite", ".cache"}

// addNamed adds the models that the cells name, and perhaps their data.
func (p *packer) addNamed(n *snapshot.Notebook, withData bool) {
	texts := textsOf(n)
	for _, text := range slices.Sorted(maps.Keys(texts)) {
		resolved, err := p.guard.Readable(text)
		if err != nil {
			// Whether it exists is not looked at, since it may be in somebody else's folder.
			if texts[text] && system.CheckNames(text) == nil {
				p.note("%s is left out, because it is hidden or lies outside the workspace, so a cell that reads it will need a copy", text)
			}
			continue
		}
		// The folders that hold the notebook itself do not count, or "." would take everything.
		const separator = string(filepath.Separator)
		if _, err := os.Stat(resolved); err != nil || strings.HasPrefix(p.guard.Folders()[0]+separator, resolved+separator) {
			continue
		}
		isModel := slices.ContainsFunc(modelEndings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(text), ending) })
		if !isModel && !withData {
			if !p.packed[p.place(text, resolved)] {
				p.note("%s is left out, so a cell that reads it will need a copy; a bundle with its data (--with-data) includes it", text)
			}
			continue
		}
		if p.addPath(text, text) && isRooted(text) {
			p.note("%s is a path of this machine; name it from the notebook's folder, so that the cell finds the bundle's copy", text)
		}
		if n.Rationed {
			continue
		}
		for _, file := range p.beside(text) {
			p.addPath(file, file)
		}
	}
}

// textsOf returns the strings and the parameters of the cells. Any may be a path, and those that surely are one are true.
func textsOf(n *snapshot.Notebook) map[string]bool {
	texts := map[string]bool{}
	add := func(text string, sure bool) { texts[text] = texts[text] || sure && text != "" }
	for _, b := range n.Blocks {
		if b.Kind != notebook.Cell {
			continue
		}
		for _, text := range lang.Strings(b.Source) {
			add(text, false)
		}
		for _, o := range b.Outputs {
			if o.Param != nil {
				add(o.Param.Value, strings.ContainsAny(o.Param.Value, `/\`))
			}
		}
		for _, function := range []string{"load_data", "load_model"} {
			calls, _ := lang.Calls(b.Source, function)
			for _, call := range calls {
				for _, pair := range call.Kwargs {
					call.Args = append(call.Args, pair[1])
				}
				for _, v := range call.Args {
					if text, ok := v.(starlark.String); ok {
						add(string(text), true)
					}
				}
			}
		}
	}
	return texts
}

// beside returns the other files that reading one leads to: a model's external weights, or the pictures of a list.
func (p *packer) beside(name string) (names []string) {
	if !strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".onnx") {
		return format.Disk{Context: context.Background(), Resolve: p.guard.Readable}.Beside(name)
	}
	if file, err := workspace.ReadFile(p.guard.Readable, name); err == nil {
		// What is wrong with the model is for its cell to say.
		_, _ = onnximport.Read(file, onnximport.Options{ReadBeside: func(inner string) ([]byte, error) {
			names = append(names, filepath.Join(filepath.Dir(name), inner))
			return workspace.ReadFile(p.guard.Readable, names[len(names)-1])
		}})
	}
	return names
}
