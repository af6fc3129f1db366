package format

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"pith/internal/limit"
)

// MaxClasses bounds a label that is a number, far above those of any public set.
const MaxClasses = 1 << 20

// className tidies a name, because classes match by name. macOS spells an accented letter as two characters.
func className(text string) string {
	return norm.NFC.String(strings.TrimSpace(strings.ToValidUTF8(text, string(utf8.RuneError))))
}

// labelled returns a part whose image i has the label texts[picks[i]]. If each text is a number that could count a
// model's outputs, such as 7 or 7.0, it is the label itself. Otherwise they are all names.
func labelled(texts []string, picks []int32) *Part {
	labels := make([]int32, len(texts))
	for i, text := range texts {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || n != math.Trunc(n) || n < 0 || n >= MaxClasses {
			return named(texts, picks)
		}
		labels[i] = int32(n)
	}
	return &Part{Labels: pick(labels, picks)}
}

// named is labelled for texts that are names, whatever they look like.
func named(texts []string, picks []int32) *Part {
	classes := slices.Compact(slices.SortedFunc(slices.Values(texts), compareNaturally))
	labels := make([]int32, len(texts))
	for i, text := range texts {
		label, _ := slices.BinarySearchFunc(classes, text, compareNaturally)
		labels[i] = int32(label)
	}
	return &Part{Labels: pick(labels, picks), Classes: classes, Named: true}
}

func pick(labels, picks []int32) []int32 {
	picked := make([]int32, len(picks))
	for i, p := range picks {
		picked[i] = labels[p]
	}
	return picked
}

var digits = regexp.MustCompile(`\d+`)

// compareNaturally orders text, but numbers in it by their value: 1, 2, 10.
func compareNaturally(a, b string) int {
	pad := func(number string) string { return strings.Repeat("0", max(20-len(number), 0)) + number }
	return cmp.Or(cmp.Compare(digits.ReplaceAllStringFunc(a, pad), digits.ReplaceAllStringFunc(b, pad)), cmp.Compare(a, b))
}

// asText returns a reader of UTF-8, or of what a byte-order mark says, in which every line ends in \n. Bytes that
// are not text become U+FFFD.
func asText(r io.Reader) io.Reader {
	decoded := transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	afterReturn := false
	return readerFunc(func(p []byte) (int, error) {
		n, err := decoded.Read(p)
		kept := p[:0]
		for _, b := range p[:n] {
			if b == '\r' {
				kept = append(kept, '\n')
			} else if b != '\n' || !afterReturn {
				kept = append(kept, b)
			}
			afterReturn = b == '\r'
		}
		return len(kept), err
	})
}

func isText(text string) bool { return !strings.ContainsAny(text, "\x00"+string(utf8.RuneError)) }

// readSmall returns the text of a file that describes a set.
func (f *Folder) readSmall(name string) (text string, err error) {
	file, err := f.file(name)
	if err != nil {
		return "", err
	}
	if file.Size > limit.TextBytes {
		return "", limit.Passed(file.Name, limit.Bytes(limit.TextBytes), "check that it is the right file")
	}
	err = f.disk.stream(file, func(r *bufio.Reader) error {
		contents, err := io.ReadAll(asText(r))
		text = string(contents)
		return err
	})
	if err == nil && !isText(text) {
		err = fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", file.Name)
	}
	return text, err
}

// readClassNames reads a name from each line that is not blank.
func (f *Folder) readClassNames(file string) ([]string, error) {
	text, err := f.readSmall(file)
	if err != nil {
		return nil, err
	}
	var names []string
	seen := map[string]bool{}
	for line := range strings.Lines(text) {
		name := className(line)
		if name == "" {
			continue
		}
		if seen[name] {
			return nil, fmt.Errorf("%s names the class %q twice; give each class a name of its own", f.Show(file), name)
		}
		seen[name], names = true, append(names, name)
	}
	if names == nil {
		return nil, fmt.Errorf("%s: the file is empty; write a class name on each line, or remove it to number the classes", f.Show(file))
	}
	return names, nil
}
