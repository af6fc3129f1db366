package notebook

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

var (
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// yamlKey matches "key: value # comment", and captures the key and the value.
	yamlKey = regexp.MustCompile(`^["']?([\pL\d_][^:"']*?)["']?[ \t]*:[ \t]*(.*?)(?:[ \t]+#.*)?[ \t]*$`)
	// yamlOther matches the other lines of front matter: blank, indented, a comment or a list's item.
	yamlOther = regexp.MustCompile(`^($|[ \t#]|- )`)
)

// Parse reads the text of a notebook file. It refuses only what is too large or not UTF-8 text, and a format it does not know.
func Parse(text string) (*Notebook, error) {
	if err := checkSize(len(text), countLines(text), 0, 1); err != nil {
		return nil, err
	}
	n := &Notebook{file: file{text: text, lines: splitLines(strings.TrimPrefix(text, byteOrderMark)), layouts: map[string]layout{}}}
	lines := texts(n.lines)
	for i, line := range lines {
		if !utf8.ValidString(line) {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file with the UTF-8 encoding", i+1)
		}
		if strings.ContainsRune(line, 0) {
			return nil, fmt.Errorf("line %d holds a NUL byte; remove it, or if the file is UTF-16, save it as UTF-8", i+1)
		}
	}
	var err error
	if n.top, err = frontMatter(lines); err != nil {
		return nil, err
	}

	lines, raw := lines[n.top:], n.lines[n.top:]
	next := 0 // the first line that no block has taken
	add := func(kind Kind, start, end int, l layout) {
		id := "b" + strconv.Itoa(len(n.Blocks)+1)
		l.first, l.gap, l.after = l.first+n.top+start+1, raw[next:start], n.above(len(n.Blocks))
		n.Blocks = append(n.Blocks, Block{ID: id, Kind: kind, Source: l.source})
		n.layouts[id] = l
		next = end
	}
	addProseBefore := func(limit int) {
		if start, end := trimBlank(lines, next, limit); start < end {
			add(Prose, start, end, layout{body: raw[start:end], source: strings.Join(lines[start:end], "\n")})
		}
	}
	for _, f := range findFences(lines) {
		if w := f.warning(lines, n.top+1); w.Line > 0 {
			n.unclosed = append(n.unclosed, w)
		}
		if !f.cell {
			continue
		}
		addProseBefore(f.start)
		l := layout{first: 1, source: f.source, fence: f.fence, opening: raw[f.start], body: raw[f.start+1 : f.end]}
		if f.closed {
			l.body, l.closing = l.body[:len(l.body)-1], raw[f.end-1]
		}
		add(Cell, f.start, f.end, l)
	}
	addProseBefore(len(lines))
	if err := checkSize(0, 0, len(n.Blocks), 1); err != nil {
		return nil, err
	}
	n.read, n.tail = slices.Clone(n.Blocks), n.top+next
	return n, nil
}

// splitLines cuts a text at each LF, CRLF and CR.
func splitLines(text string) (lines []line) {
	for text != "" {
		at := strings.IndexAny(text, "\r\n")
		if at < 0 {
			return append(lines, line{text: text})
		}
		next := at + 1
		if strings.HasPrefix(text[at:], "\r\n") {
			next++
		}
		lines, text = append(lines, line{text[:at], text[at:next]}), text[next:]
	}
	return lines
}

func texts(lines []line) []string {
	all := make([]string, len(lines))
	for i, l := range lines {
		all[i] = l.text
	}
	return all
}

// trimBlank narrows lines[start:end] to leave out the blank lines at both ends.
func trimBlank(lines []string, start, end int) (int, int) {
	blank := func(i int) bool { return strings.Trim(lines[i], " \t") == "" }
	for start < end && blank(start) {
		start++
	}
	for start < end && blank(end-1) {
		end--
	}
	return start, end
}

// frontMatter counts the lines up to the second of two rows of dashes at the top, if those between look like YAML.
// Otherwise the dashes are Markdown's horizontal rules, and there may be cells between them.
func frontMatter(lines []string) (int, error) {
	start, _ := trimBlank(lines, 0, len(lines))
	if start == len(lines) || strings.TrimRight(lines[start], " \t") != "---" {
		return 0, nil
	}
	keys := map[string]string{}
	for i := start + 1; i < len(lines); i++ {
		if row := strings.TrimRight(lines[i], " \t"); row == "---" || row == "..." {
			if len(keys) == 0 {
				break
			}
			if version, versioned := keys["pith"]; versioned {
				return i + 1, checkVersion(version)
			}
			return i + 1, nil
		}
		if match := yamlKey.FindStringSubmatch(lines[i]); match != nil {
			keys[strings.ToLower(match[1])] = match[2]
		} else if !yamlOther.MatchString(lines[i]) {
			break
		}
	}
	return 0, nil
}

// ErrNewer is the cause when a file's format is newer than Version.
var ErrNewer = errors.New("a newer Pith wrote this notebook")

func checkVersion(value string) error {
	version, err := strconv.ParseFloat(strings.Trim(value, `"'`), 64)
	switch {
	case err == nil && version > Version:
		return fmt.Errorf("%w: its format is %s, and this Pith reads up to %d; update Pith", ErrNewer, value, Version)
	case err != nil || version != Version:
		return fmt.Errorf("the front matter gives the format version as %q; write \"pith: %d\"", value, Version)
	}
	return nil
}
