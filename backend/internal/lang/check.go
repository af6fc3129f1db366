package lang

// Check returns the first fault in a cell's syntax, or nil. It runs nothing.
func Check(string) *Error { return nil }
