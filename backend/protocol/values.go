package protocol

// Value describes a name that a cell defined. Values are stored in manifests, so JSON names never change.
type Value struct {
	Name string `json:"name"`
	// Type is what the cell function type gives, such as "model" or "list".
	Type string `json:"type"`
	// Summary is one short line.
	Summary string `json:"summary"`
}

// Problem is a fault in a cell's source, at a Line and Column that count from 1. The zero value is no fault.
type Problem struct {
	Text   string `json:"text"`
	Line   int    `json:"line"`
	Column int    `json:"column,omitempty"`
}

// Memory is the bytes of a device's memory that a notebook holds, and the bytes that the device has. Zero is unknown.
type Memory struct {
	Used  int64 `json:"used,omitempty"`
	Total int64 `json:"total,omitempty"`
}
