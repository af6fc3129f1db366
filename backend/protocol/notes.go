package protocol

import (
	"fmt"
	"net/url"
)

// NotesHeader is the header in which the server says what an export lacks.
const NotesHeader = "X-Pith-Notes"

// EncodeNotes returns the value of NotesHeader. Proxies refuse long headers, so it only counts the notes that do not fit.
func EncodeNotes(notes []string) string {
	const room = 2000
	values := url.Values{}
	for i, note := range notes {
		if len(values.Encode())+len(url.QueryEscape(note)) > room {
			values.Add("note", fmt.Sprintf("%d of the notes are not shown; pith export prints them all", len(notes)-i))
			break
		}
		values.Add("note", note)
	}
	return values.Encode()
}

// DecodeNotes reads what EncodeNotes wrote.
func DecodeNotes(header string) []string {
	values, _ := url.ParseQuery(header) // It returns those that it could read.
	return values["note"]
}
