package assist

import (
	"cmp"
	"slices"
	"strings"

	"pith/backend/protocol"
)

// Completion is what could stand at the caret.
type Completion struct {
	// Typed is the text before the caret that an option replaces, and Rest the text after it.
	Typed   string   `json:"typed"`
	Rest    string   `json:"rest"`
	Options []Option `json:"options"`
}

// Option is one thing to write.
type Option struct {
	Label string `json:"label"`
	// Suffix is written after the label. More says that there is then more to choose.
	Suffix string `json:"suffix,omitempty"`
	More   bool   `json:"more,omitempty"`
	// Kind is "function", "module", "value", "attribute", "argument", "choice" or "keyword".
	Kind   string `json:"kind"`
	Detail string `json:"detail,omitempty"`
	Help   *Help  `json:"help,omitempty"`
}

// Complete returns the options at the caret, the likeliest first, given the cell's text on each side of it. Unless the
// person asked, there are none where a list would be in the way: before anything is typed, and once a word is whole.
func (s *Scope) Complete(before, after string, asked bool) Completion {
	c := s.caret(before, after)
	done := Completion{Typed: c.typed.text, Rest: wordStart(after)}
	call := c.call()
	parameter := call.parameter()
	atValue := call != nil && call.direct && len(call.value) == 0

	var options []Option
	switch previous := last(c.tokens).text; {
	case c.typed.kind == comment || c.typed.kind == number || c.naming():
	case c.typed.kind == quoted:
		quote := c.typed.text[:1]
		done.Typed, done.Rest = c.typed.text[1:], ""
		if end := strings.IndexAny(after, quote+"\n,)"); end >= 0 && after[end:end+1] == quote {
			done.Rest = after[:end+1]
		}
		if atValue {
			options = choices(parameter, "", quote)
		}
	case previous == ".":
		owner, _ := c.chain(before, c.tokens[:len(c.tokens)-1])
		for _, e := range c.catalog.Members[owner.Type] {
			options = append(options, entryOption(e, owner.Type+"."+e.Name, "attribute"))
		}
	case asked || done.Typed != "":
		options = c.names(parameter)
		if atValue && call.keyword == "" {
			options = call.withArguments(options, assigns(after))
		}
		if atValue {
			options = slices.Concat(choices(parameter, `"`, ""), options)
		}
	case atValue && previous == "=" && strings.HasSuffix(before, "="):
		options = choices(parameter, `"`, "")
	}

	whole := func(o Option) bool { return o.Label == done.Typed }
	if asked || !slices.ContainsFunc(options, whole) && wordStart(after) == "" {
		done.Options = matching(options, done.Typed)
	}
	return done
}

// naming reports whether the caret is where a new name is made up: in the head of a def, or between for and in.
func (c caret) naming() bool {
	for _, t := range slices.Backward(c.tokens) {
		switch t.text {
		case "def", "for", "lambda":
			return true
		case "\n", "in", ":", "=":
			return false
		}
	}
	return false
}

// choices offers a parameter's strings, either in quotes, or followed by the quote that closes them.
func choices(p protocol.Parameter, quote, closing string) (options []Option) {
	for _, choice := range p.Choices {
		o := Option{Label: quote + choice + quote, Suffix: closing, Kind: "choice"}
		if p.Default == `"`+choice+`"` {
			o.Detail = "default"
		}
		options = append(options, o)
	}
	return options
}

// names offers every name. Those come first that suit the parameter at the caret, and then the notebook's own.
func (c caret) names(p protocol.Parameter) []Option {
	wanted := strings.FieldsFunc(p.Takes+" "+p.Default, func(r rune) bool { return r < 0x80 && !isWordByte(byte(r)) })
	var suited, others []Option
	add := func(o Option, suits bool) {
		if suits {
			suited = append(suited, o)
		} else {
			others = append(others, o)
		}
	}
	for _, v := range slices.Backward(c.Names) {
		o := Option{Label: v.Text, Kind: "value", Detail: v.Type}
		if v.entry != nil && v.entry.Callable {
			o.Kind = "function"
		}
		if v.entry != nil || v.Summary != "" {
			o.Help = helpFor(v, -1)
		}
		add(o, slices.Contains(wanted, v.Type) || slices.Contains(wanted, v.Type+"s"))
	}
	for _, e := range c.catalog.Globals {
		if c.index(e.Name) < 0 {
			add(entryOption(e, e.Name, "keyword"), !e.Callable && slices.Contains(wanted, e.Name))
		}
	}
	for _, word := range keywords {
		add(Option{Label: word, Kind: "keyword"}, false)
	}
	return append(suited, others...)
}

// entryOption offers an entry of the catalog. kind is for one that is neither a function nor a module.
func entryOption(e protocol.Entry, title, kind string) Option {
	o := Option{Label: e.Name, Kind: kind, Detail: e.Type, Help: helpFor(described(&e, title), -1)}
	if e.Callable {
		o.Kind = "function"
	} else if e.Module {
		o.Kind, o.Detail, o.Suffix, o.More = "module", "", ".", true
	}
	return o
}

// withArguments adds the names of the arguments that a call has yet to be given. They come after the other options
// while a required argument is due, and alone where Starlark allows nothing else.
func (c *call) withArguments(others []Option, hasEquals bool) []Option {
	var options []Option
	for i, p := range c.function.entry.Parameters {
		if p.Variadic || p.ByPosition || !p.ByName && i < c.position || slices.Contains(c.named, p.Name) {
			continue
		}
		o := Option{Label: p.Name + "=", Kind: "argument", Detail: p.Default, More: len(p.Choices) > 0, Help: parameterHelp(p)}
		if hasEquals {
			o.Label, o.More = p.Name, false
		}
		options = append(options, o)
	}
	switch {
	case c.afterNamed || c.current() < 0 && len(options) > 0:
		return options
	case c.parameter().Default == "":
		return append(others, options...)
	}
	return append(options, others...)
}

// matching keeps the options that start with what was typed, and after them those in which a later word does.
func matching(options []Option, typed string) []Option {
	rank := func(o Option) int {
		label := strings.TrimPrefix(o.Label, `"`)
		lower, typedLower := strings.ToLower(label), strings.ToLower(typed)
		return slices.Index([]bool{
			label == typed,
			strings.HasPrefix(label, typed),
			strings.HasPrefix(lower, typedLower),
			len(typed) > 1 && (strings.Contains(lower, "_"+typedLower) || strings.Contains(lower, "-"+typedLower)),
		}, true)
	}
	options = slices.DeleteFunc(options, func(o Option) bool { return rank(o) < 0 })
	slices.SortStableFunc(options, func(a, b Option) int { return cmp.Compare(rank(a), rank(b)) })
	return options
}
