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

// Parse reads the text of a notebook file. It refuses only what is not UTF-8 text, and a format it does not know.
func Parse(text string) (*Notebook, error) {
	body := newlines.Replace(strings.TrimPrefix(text, byteOrderMark))
	lines := strings.Split(strings.TrimSuffix(body, "\n"), "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file with the UTF-8 encoding", i+1)
		}
		if strings.ContainsRune(line, 0) {
			return nil, fmt.Errorf("line %d holds a NUL byte; remove it, or if the file is UTF-16, save it as UTF-8", i+1)
		}
	}
	n := &Notebook{text: text, layouts: map[string]layout{}}
	if err := n.readFrontMatter(lines); err != nil {
		return nil, err
	}

	top := len(n.frontMatter)
	lines = lines[top:]
	next := 0 // the first line that no block has taken
	add := func(kind Kind, source string, start, end int, l layout) {
		id := "b" + strconv.Itoa(len(n.Blocks)+1)
		l.line += top + start + 1
		l.gap = lines[next:start]
		if len(n.Blocks) > 0 {
			l.after = n.Blocks[len(n.Blocks)-1].ID
		}
		n.Blocks = append(n.Blocks, Block{ID: id, Kind: kind, Source: source})
		n.layouts[id] = l
		next = end
	}
	addProseBefore := func(limit int) {
		if start, end := trimBlank(lines, next, limit); start < end {
			add(Prose, strings.Join(lines[start:end], "\n"), start, end, layout{})
		}
	}
	for _, c := range findCells(lines) {
		addProseBefore(c.start)
		add(Cell, c.source, c.start, c.end, layout{line: 1, fence: c.fence, info: c.info})
	}
	addProseBefore(len(lines))
	n.read = slices.Clone(n.Blocks)
	return n, nil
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

// readFrontMatter takes the lines between two rows of dashes at the top, if they look like YAML. Otherwise the dashes
// are Markdown's horizontal rules, and there may be cells between them.
func (n *Notebook) readFrontMatter(lines []string) error {
	start, _ := trimBlank(lines, 0, len(lines))
	if start == len(lines) || strings.TrimRight(lines[start], " \t") != "---" {
		return nil
	}
	keys := map[string]string{}
	for i := start + 1; i < len(lines); i++ {
		if row := strings.TrimRight(lines[i], " \t"); row == "---" || row == "..." {
			if len(keys) == 0 {
				return nil
			}
			n.frontMatter = lines[:i+1]
			var version string
			if version, n.versioned = keys["pith"]; n.versioned {
				return checkVersion(version)
			}
			return nil
		}
		if match := yamlKey.FindStringSubmatch(lines[i]); match != nil {
			keys[strings.ToLower(match[1])] = match[2]
		} else if !yamlOther.MatchString(lines[i]) {
			return nil
		}
	}
	return nil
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
