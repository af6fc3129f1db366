package cells

import (
	"fmt"
	"slices"
	"strings"
)

// section is a group of functions in the reference.
type section struct {
	title     string
	functions []*function
}

// sections lists every cell function.
func sections() []section {
	return []section{
		{"Data and models", slices.Concat([]*function{loadDataFunction(), syntheticDataFunction(), loadModelFunction()}, buildFunctions())},
		{"Training", []*function{trainFunction()}},
		{"Schedules", scheduleFunctions()},
		{"Augmentations", transformFunctions()},
		{"Optimizers", optimFunctions()},
		{"Measuring", []*function{evaluateFunction(), predictFunction(), benchmarkFunction(), compareFunction(), profileFunction(), programFunction()}},
		{"Compressing", []*function{quantizeFunction(), fakeQuantizeFunction(), freezeFunction(), pruneFunction(), sparsifyFunction(), clusterFunction(), analyzeFunction(), compressFunction()}},
		{"Looking inside", slices.Concat(modelViewFunctions(), dataViewFunctions())},
		{"Showing and saving", slices.Concat([]*function{exportFunction(), reportFunction(), showFunction(), tableFunction()}, plotFunctions(),
			[]*function{tensorFunction(), paramFunction(), checkFunction(), matchesFunction()})},
	}
}

// classes lists every type of value that has attributes.
func classes() []class {
	var all []class
	for _, s := range []subject{
		(*dataValue)(nil), (*modelValue)(nil), (*evaluation)(nil), (*prediction)(nil), (*benchmark)(nil), (*tableValue)(nil), (*tensorValue)(nil),
		(*activation)(nil),
	} {
		all = append(all, s.class())
	}
	return append(all, plotClasses()...)
}

func functions() []*function {
	var all []*function
	for _, s := range sections() {
		all = append(all, s.functions...)
	}
	return all
}

// Reference returns the Markdown that describes every function and value.
func Reference() string {
	var page strings.Builder
	for _, s := range sections() {
		fmt.Fprintf(&page, "## %s\n\n", s.title)
		for _, f := range s.functions {
			fmt.Fprintf(&page, "### %s\n\n```python\n%s\n```\n\n%s\n\n", f.name, f.signature(), f.help)
			if len(f.parameters()) == 0 {
				continue
			}
			page.WriteString("| Argument | Takes | Meaning |\n|---|---|---|\n")
			for _, p := range f.parameters() {
				fmt.Fprintf(&page, "| `%s` | %s | %s |\n", p.name(), p.kind.wants, p.help)
			}
			page.WriteString("\n")
		}
	}
	page.WriteString("## Values\n")
	for _, c := range classes() {
		fmt.Fprintf(&page, "\n### %s values\n\n%s\n\n| Attribute | Meaning |\n|---|---|\n", strings.ToUpper(c.name[:1])+c.name[1:], c.help)
		for _, a := range c.attributes {
			fmt.Fprintf(&page, "| `%s` | %s |\n", a.name, a.help)
		}
		for _, m := range c.methods {
			fmt.Fprintf(&page, "| `%s` | %s |\n", m.signature(), m.help)
		}
	}
	return page.String()
}
