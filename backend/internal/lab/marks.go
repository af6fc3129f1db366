package lab

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"pith/backend/internal/lang"
)

// mark is a line that opens or closes a part.
type mark struct {
	part         Part
	opens, prose bool
}

func (m mark) String() string {
	words := "END "
	if m.opens {
		words = "BEGIN "
	}
	if m.part == Solution {
		words += "SOLUTION"
	} else {
		words += "HIDDEN"
	}
	if m.prose {
		return "<!-- " + words + " -->"
	}
	return "# " + words
}

func (m mark) partner() mark { return mark{m.part, !m.opens, m.prose} }

// exactMark matches a mark in lower case and without spaces.
var exactMark = regexp.MustCompile(`^(#+|<!--)(begin|end)(solution|hidden(?:tests?)?)(#*|-->)$`)

func readMark(line string) (mark, bool) {
	found := exactMark.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(line), "")))
	if found == nil || (found[1] == "<!--") != (found[4] == "-->") {
		return mark{}, false
	}
	m := mark{part: Hidden, opens: found[2] == "begin", prose: found[1] == "<!--"}
	if found[3] == "solution" {
		m.part = Solution
	}
	return m, true
}

// spellings lists the ways in which people write marks, as letters only, by how many slips of the pen are allowed for.
// Those that are near to English, as "hidden state" is to "hidden start", get none.
var spellings = [][]string{
	0: phrases("endof%s", "stop%s", "%sbegin", "%sstart", "%send"),
	1: phrases("start%s", "end%s"),
	2: phrases("begin%s"),
}

var (
	// amidText finds a mark in a longer line. In lower case it takes only an opening: "the end solution" is English.
	amidText = regexp.MustCompile(`(?:^|\PL)(?:(?i:begin[\s_-]*(?:solution|hidden))|(?:START|END|STOP)[\s_-]*(?:SOLUTION|HIDDEN))`)
	// code matches such as hidden[start], which is no mark unless its letters spell the usual opening.
	code = regexp.MustCompile(`\w\s*[=([]\s*\w`)
)

func phrases(forms ...string) (all []string) {
	for _, form := range forms {
		for _, noun := range []string{"solution", "hidden", "hiddentests"} {
			all = append(all, fmt.Sprintf(form, noun))
		}
	}
	return all
}

// resemblesMark reports whether a line may have been meant as a mark. One mark that is misspelt gives itself away by
// leaving its partner alone. This is for the pair that is misspelt alike, which would otherwise pass as two comments.
func resemblesMark(line string) bool {
	line = strings.Map(func(r rune) rune {
		if r == 0 || unicode.Is(unicode.Cf, r) { // the gaps of UTF-16, and characters of no width
			return -1
		}
		return r
	}, norm.NFKC.String(line))
	comment := line[strings.LastIndex(strings.TrimRight(line, "# \t"), "#")+1:]
	return amidText.MatchString(line) || slices.ContainsFunc([]string{line, comment}, func(text string) bool {
		letters := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }), "")
		const shortest, longest = len("endhidden") - 1, 2 * len("beginhiddentests")
		if len(letters) < shortest || len(letters) > longest {
			return false
		}
		for slips, choices := range spellings {
			if _, edits := lang.Nearest(letters, choices); edits <= slips && (slips == len(spellings)-1 || !code.MatchString(text)) {
				return true
			}
		}
		return false
	})
}
