package protocol

import (
	"encoding/json"

	"pith/internal/limit"
)

// longestID bounds the IDs and the keywords in a command.
const longestID = 64

// ErrLongMessage is the refusal of a command of more than limit.MessageBytes.
var ErrLongMessage = limit.Passed("the message to the server", limit.Bytes(limit.MessageBytes), "paste less at a time")

// ReadCommand reads what a page sent. The error for one that is sound, but too large, has limit.ErrPassed.
func ReadCommand(data []byte) (c Command, err error) {
	if countValues(data) > limit.MessageValues {
		return c, limit.Passed("the message to the server", limit.Count(limit.MessageValues, "values"), "change less at a time")
	}
	if err := json.Unmarshal(data, &c); err != nil {
		return Command{}, err
	}
	switch change := c.Change; {
	case max(len(c.Cell), len(change.ID), len(change.After), len(change.Op), len(change.Kind)) > longestID:
		return Command{}, limit.Passed("a block's ID", limit.Bytes(longestID), "reload the page")
	case len(c.Name) > limit.NameBytes:
		return Command{}, limit.Passed("the name", limit.Bytes(limit.NameBytes), "choose a shorter one")
	case len(c.Value) > limit.ParamBytes:
		return Command{}, limit.Passed("the parameter's value", limit.Bytes(limit.ParamBytes), "write it in a cell")
	case len(c.Picture) > MaxPictureBytes:
		return Command{}, limit.Passed("the picture", limit.Bytes(MaxPictureBytes), "try a smaller copy")
	}
	return c, nil
}

// countValues counts the commas and the opening brackets outside the strings of some JSON.
func countValues(data []byte) (values int) {
	quoted := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == ',' || c == '[' || c == '{'):
			values++
		}
	}
	return values
}

// fitsMessage reports whether a command is short enough to be sent. JSON writes a byte as up to six.
func (c Command) fitsMessage() bool {
	if weight(c.Change) < limit.MessageBytes/8 {
		return true
	}
	data, err := json.Marshal(c)
	return err == nil && len(data) <= limit.MessageBytes
}
