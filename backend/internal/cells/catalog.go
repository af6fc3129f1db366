package cells

import (
	"fmt"
	"regexp"
	"strings"

	"pith/backend/internal/lang"
	"pith/backend/protocol"
)

// results lists what gives each type of value. It lets the page offer a value's attributes before its cell has run.
// After the run the page knows the type, whether or not it is listed here.
var results = map[string]string{
	"data":       "load_data synthetic_data data.sample data.test",
	"model":      "load_model build_model train quantize fake_quantize freeze prune sparsify cluster compress model.with_weights model.best",
	"evaluation": "evaluate",
	"prediction": "predict",
	"benchmark":  "benchmark",
	"plot":       "plot hist",
	"table":      "table compare profile program analyze model.layers model.sparsity model.history model.curve model.candidates plot.table",
	"tensor": "tensor evaluation.confusion prediction.logits tensor.abs tensor.round tensor.sqrt tensor.clip tensor.gt tensor.lt " +
		"tensor.eq tensor.reshape tensor.exp tensor.log tensor.floor tensor.ceil tensor.sign tensor.pow tensor.ge tensor.le tensor.ne " +
		"tensor.where tensor.flatten tensor.transpose tensor.pad tensor.sort tensor.argsort tensor.cumsum activations",
	"list": "data.classes data.val_labels data.problems model.classes model.lineage model.checkpoints table.columns table.rows tensor.tolist",
	"dict": "model.weights model.best_metrics",
}

// Catalog describes the language's functions and Pith's, and every type of value, from their declarations.
func Catalog() protocol.Catalog {
	typeOf := map[string]string{}
	for result, givers := range results {
		for _, name := range strings.Fields(givers) {
			typeOf[name] = result
		}
	}
	language := lang.Catalog()
	catalog := protocol.Catalog{Members: language.Members}
	for _, f := range functions() {
		entry := f.entry(typeOf[f.name])
		module, name, inModule := strings.Cut(f.name, ".")
		if !inModule {
			catalog.Globals = append(catalog.Globals, entry)
			continue
		}
		if catalog.Members[module] == nil {
			catalog.Globals = append(catalog.Globals, protocol.Entry{
				Name: module, Type: module, Module: true, Help: fmt.Sprintf("A module of functions, such as `%s`.", f.name),
			})
		}
		entry.Name = name
		catalog.Members[module] = append(catalog.Members[module], entry)
	}
	catalog.Globals = append(catalog.Globals, language.Globals...)
	for _, c := range classes() {
		for _, a := range c.attributes {
			catalog.Members[c.name] = append(catalog.Members[c.name], protocol.Entry{Name: a.name, Help: unlinked(a.help), Type: typeOf[c.name+"."+a.name]})
		}
		for _, m := range c.methods {
			catalog.Members[c.name] = append(catalog.Members[c.name], m.entry(typeOf[c.name+"."+m.name]))
		}
	}
	return catalog
}

func (f *function) entry(result string) protocol.Entry {
	entry := protocol.Entry{Name: f.name, Help: unlinked(f.help), Type: result, Callable: true}
	for i, p := range f.parameters() {
		_, fallback, _ := strings.Cut(p.spelling, "=")
		entry.Parameters = append(entry.Parameters, protocol.Parameter{
			Name: p.name(), Default: fallback, Takes: p.kind.wants, Choices: p.kind.choices, Help: unlinked(p.help),
			Variadic: p.variadic(), ByName: i >= len(f.params),
		})
	}
	return entry
}

var manualLink = regexp.MustCompile(`\[[^]]*\]\(([\w-]+\.md)[^)]*\)`)

// unlinked writes the links to other pages of the manual as the names of their files.
func unlinked(help string) string { return manualLink.ReplaceAllString(help, "docs/$1") }
