package protocol

// Catalog describes all that a cell can use without defining it. The page completes and explains code from it.
type Catalog struct {
	// Globals holds the functions, modules and constants, with Pith's own ahead of the language's.
	Globals []Entry `json:"globals"`
	// Members holds the attributes and methods of each type of value, and the contents of each module.
	Members map[string][]Entry `json:"members"`
}

// Entry describes a function, a method, a module, an attribute or a constant.
type Entry struct {
	Name string `json:"name"`
	// Help is plain text, with code between backticks.
	Help string `json:"help,omitempty"`
	// Type is the key in Members of what it is, or of what it returns if it is Callable. Empty is unknown.
	Type       string      `json:"type,omitempty"`
	Callable   bool        `json:"callable,omitempty"`
	Module     bool        `json:"module,omitempty"`
	Parameters []Parameter `json:"parameters,omitempty"`
}

// Parameter describes one parameter of a function.
type Parameter struct {
	Name string `json:"name"`
	// Default is cell text. It is empty if the parameter is required.
	Default string `json:"default,omitempty"`
	// Takes says in words which values are allowed, and Choices lists the strings among them.
	Takes   string   `json:"takes,omitempty"`
	Choices []string `json:"choices,omitempty"`
	Help    string   `json:"help,omitempty"`
	// Variadic takes any number of arguments. ByName is given only by name, and ByPosition only without it.
	Variadic   bool `json:"variadic,omitempty"`
	ByName     bool `json:"by_name,omitempty"`
	ByPosition bool `json:"by_position,omitempty"`
}
