package lang

import (
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"pith/backend/protocol"
)

// manual describes the language's own functions, which declare nothing. A line has a signature, the type of the result
// if that has methods, and the help. As in Python, what precedes a / is given by position, and what follows a * by name.
const manual = `
None||No value.
True||Truth.
False||Falsehood.
math||A module of functions of numbers, such as ´math.sqrt´.
json||A module that reads and writes JSON text.
abs(x, /)||The absolute value.
all(items, /)||Whether every item is true.
any(items, /)||Whether some item is true.
bool(x, /)||Whether ´x´ counts as true.
bytes(x, /)||The bytes of a string, or of a list of numbers.
chr(number, /)|string|The letter with that Unicode number.
dict(pairs=[], /)|dict|A new dict, from (key, value) pairs and from arguments given by name.
dir(x, /)|list|The names of a value's attributes and methods.
enumerate(items, start=0, /)|list|A list of (index, item) pairs.
fail(*values, sep=" ")||Stops the cell with an error.
float(x, /)||A number or a string as a float.
format(value, spec="", /)|string|A value as text, as in ´format(x, ".2f")´.
getattr(x, name, default=None, /)||The attribute with that name.
hasattr(x, name, /)||Whether a value has that attribute.
hash(text, /)||A number made from a string, the same in every run.
int(x, base=10)||A number or a string as a whole number, rounded towards zero.
len(x, /)||The number of items.
list(items=[], /)|list|A new list.
max(*items, key=None)||The greatest of the arguments, or of one list.
min(*items, key=None)||The least of the arguments, or of one list.
ord(letter, /)||A letter's Unicode number.
print(*values, sep=" ")||Shows a line of text under the cell.
range(start, stop, step=1, /)||The whole numbers from ´start´ up to, but not including, ´stop´. ´range(n)´ starts at 0.
repr(x, /)|string|A value as it would be written in a cell.
reversed(items, /)|list|A list of the items, the last first.
round(number, ndigits=None)||The nearest whole number, or the nearest with that many decimals. Ties go to the even one.
set(items=[], /)|set|A new set.
sorted(iterable, key=None, reverse=False)|list|A list of the items in rising order.
str(x, /)|string|A value as text.
sum(iterable, start=0)||The total. ´True´ counts as 1.
tuple(items=[], /)||A new tuple.
type(x, /)|string|The name of a value's type, such as ´"model"´.
zip(*lists)|list|A list of tuples, each with one item of every list.
json.decode(x, default=None)||The value that JSON text describes.
json.encode(x, /)|string|A value as JSON text.
json.indent(text, /, *, prefix="", indent="\t")|string|JSON text, laid out on several lines.
math.atan2(y, x, /)||The angle of the point (x, y), in radians.
math.ceil(x, /)||The least whole number that is not below ´x´.
math.copysign(x, y, /)||´x´ with the sign of ´y´.
math.cos(x, /)||The cosine of an angle in radians.
math.e||2.71828…
math.exp(x, /)||e to the power of ´x´.
math.floor(x, /)||The greatest whole number that is not above ´x´.
math.hypot(x, y, /)||The length of the vector (x, y).
math.inf||Infinity.
math.log(x, base=math.e, /)||The logarithm.
math.mod(x, y, /)||The remainder of x / y, with the sign of ´x´.
math.nan||Not a number.
math.pi||3.14159…
math.pow(x, y, /)||´x´ to the power of ´y´.
math.remainder(x, y, /)||´x´ less the nearest multiple of ´y´.
math.round(x, /)||The nearest whole number, as a float. Ties go to the even one.
math.sin(x, /)||The sine of an angle in radians.
math.sqrt(x, /)||The square root.
dict.get(key, default=None, /)||The value of a key, or ´default´ if there is none.
dict.items()|list|A list of (key, value) pairs.
dict.keys()|list|A list of the keys.
dict.pop(key, default=None, /)||Removes a key, and returns its value.
dict.update(pairs=[], /)||Adds the items of another dict. In a later cell, write ´d = d | other´.
dict.values()|list|A list of the values.
list.append(x, /)||Adds an item at the end. In a later cell, write ´rows = rows + [x]´.
list.extend(items, /)||Adds items at the end. In a later cell, write ´rows = rows + items´.
list.index(x, /)||The position of the first item that equals ´x´.
list.insert(index, x, /)||Adds an item at a position.
list.pop(index=-1, /)||Removes an item, and returns it.
string.endswith(suffix, /)||Whether it ends that way.
string.format(*values)|string|The text with its fields, such as ´{}´ and ´{:.2f}´, filled in.
string.join(items, /)|string|The strings of a list, with this one between them.
string.replace(old, new, /)|string|The text with each ´old´ replaced.
string.split(separator=None, /)|list|The parts between the separators, by default white space.
string.startswith(prefix, /)||Whether it starts that way.
string.strip(letters=None, /)|string|The text without those letters at its ends, by default white space.
`

// Catalog describes what the language itself has. The names come from the interpreter, so it lists all of them, and
// the manual adds what it has to say.
func Catalog() protocol.Catalog {
	described := map[string]protocol.Entry{}
	for line := range strings.Lines(strings.TrimSpace(strings.ReplaceAll(manual, "´", "`"))) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", 3)
		name, parameters, _ := strings.Cut(strings.TrimSuffix(fields[0], ")"), "(")
		described[name] = protocol.Entry{Type: fields[1], Help: fields[2], Parameters: parseParameters(parameters)}
	}
	entry := func(prefix, name string, v starlark.Value) protocol.Entry {
		e := described[prefix+name]
		e.Name = name
		_, e.Callable = v.(starlark.Callable)
		return e
	}

	catalog := protocol.Catalog{Members: map[string][]protocol.Entry{}}
	owners := map[string]starlark.HasAttrs{"string": starlark.String(""), "list": &starlark.List{}, "dict": &starlark.Dict{}, "set": &starlark.Set{}}
	globals := maps.Clone(starlark.Universe)
	maps.Copy(globals, builtins)
	delete(globals, templateName)
	for _, name := range globals.Keys() {
		e := entry("", name, globals[name])
		if module, ok := globals[name].(*starlarkstruct.Module); ok {
			owners[name], e.Type, e.Module = module, name, true
		}
		catalog.Globals = append(catalog.Globals, e)
	}
	for owner, value := range owners {
		for _, name := range value.AttrNames() {
			member, _ := value.Attr(name) // It has what it lists.
			catalog.Members[owner] = append(catalog.Members[owner], entry(owner+".", name, member))
		}
	}
	return catalog
}

func parseParameters(list string) (parameters []protocol.Parameter) {
	parts := strings.Split(list, ", ")
	byName := false
	for i, part := range parts {
		name, fallback, _ := strings.Cut(strings.TrimPrefix(part, "*"), "=")
		star := strings.HasPrefix(part, "*")
		if name != "" && name != "/" {
			parameters = append(parameters, protocol.Parameter{
				Name: name, Default: fallback, Variadic: star, ByName: byName, ByPosition: i < slices.Index(parts, "/"),
			})
		}
		byName = byName || star
	}
	return parameters
}
