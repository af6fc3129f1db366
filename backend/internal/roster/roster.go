// Package roster reads the list of a class's students, as a spreadsheet or a learning platform saves it.
//
// The file is split with each likely separator, and the one that gives the best header wins. Whatever stands above the
// header is a title. A file without a header is judged by what its columns hold. Each row that is left out gets a
// note, so that no student goes missing unseen.
package roster

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// The limits on a roster.
const (
	MaxBytes    = 8 << 20
	MaxStudents = 2000
	// maxField bounds the characters of a name, an address or an ID.
	maxField = 200
)

// Student is a row of a roster. Only the Name is always there.
type Student struct {
	Name  string `json:"name"`
	Email string `json:"email,omitempty"`
	ID    string `json:"id,omitempty"`
}

// Roster is the students in the file's order.
type Roster struct {
	Students []Student
	// Notes say what was left out or assumed.
	Notes []string
}

// Read reads a roster's file.
func Read(file string) (*Roster, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	r, err := Parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return r, nil
}

// Parse reads a roster's content.
func Parse(content []byte) (*Roster, error) {
	r := &Roster{}
	text, err := r.decode(content)
	if err != nil {
		return nil, err
	}
	t, err := split(text)
	if err != nil {
		return nil, err
	}
	for _, title := range t.titles {
		r.leaveOut(title)
	}
	var lines []int
	for _, row := range t.rows {
		student := t.student(row)
		switch {
		case student.Name == "" || t.isFiller(row, student):
			r.leaveOut(row)
			continue
		case t.width > 0 && len(row.cells) > t.width && (student.Email == "" || !t.has(email)):
			return nil, fmt.Errorf("line %d has %d fields, and the header has %d; put a name that holds the separator in quotes",
				row.line, len(row.cells), t.width)
		case utf8.RuneCountInString(student.Name) > maxField || len(student.Email) > maxField || len(student.ID) > maxField:
			return nil, fmt.Errorf("line %d has a field of more than %d characters; give each student a line", row.line, maxField)
		case len(r.Students) == MaxStudents:
			return nil, fmt.Errorf("it has more than %d students, which is the limit", MaxStudents)
		}
		r.Students, lines = append(r.Students, student), append(lines, row.line)
	}
	if len(r.Students) == 0 {
		return nil, errors.New("it has no students; give each a line, under a header such as Name,Email")
	}
	if err := duplicates(r.Students, lines); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Roster) leaveOut(row row) {
	const mostNotes = 20
	if len(r.Notes) < mostNotes {
		r.Notes = append(r.Notes, fmt.Sprintf("line %d is not taken for a student: %.60q", row.line, strings.Join(row.filled(), ", ")))
	} else if len(r.Notes) == mostNotes {
		r.Notes = append(r.Notes, "some further lines are not taken for students either")
	}
}

var (
	address = regexp.MustCompile(`[^\s<>(),;:"]+@[^\s<>(),;:"]+`)
	// wholeNumber matches an ID that a data frame took for a number.
	wholeNumber = regexp.MustCompile(`^(\d+)[.,]0$`)
)

func (t *table) student(row row) Student {
	field := func(k kind) string {
		if t.has(k) {
			return row.cell(t.columns[k])
		}
		return ""
	}
	s := Student{Name: field(fullName), Email: address.FindString(field(email))}
	switch first, last := field(firstName), field(lastName); {
	case first != "" && last != "" || s.Name == "":
		s.Name = strings.TrimSpace(first + " " + last)
	case first != "" && !strings.Contains(s.Name, first): // "Name" beside "Vorname" is the family's.
		s.Name = first + " " + s.Name
	case last != "" && !strings.Contains(s.Name, last):
		s.Name += " " + last
	}
	if found := address.FindString(s.Name); found != "" { // As a mail program lists people.
		s.Name, s.Email = strings.Trim(strings.Replace(s.Name, found, "", 1), ` <>(),;:"`), cmp.Or(s.Email, found)
	}
	user := strings.TrimPrefix(field(login), "#") // Brightspace marks its keys so.
	s.Email = cmp.Or(s.Email, address.FindString(user))
	s.ID = cmp.Or(wholeNumber.ReplaceAllString(strings.TrimPrefix(field(id), "#"), "$1"), user)
	s.Name = cmp.Or(strings.Trim(s.Name, " ,;|"), s.Email, s.ID) // A single column may end in a separator.
	return s
}

// filler matches the rows that platforms and people put among the students.
var filler = regexp.MustCompile(`(?i)^(points possible|points|date|class average|average|student, test|test student|` +
	`((grand )?totals?( students)?|count)[\s:,;\d]*|\d+ (students|rows|records)|(generated|exported|printed|source|note)\b.*[:\d].*|#+ .*)$`)

func (t *table) isFiller(row row, s Student) bool {
	if t.header != nil && strings.EqualFold(strings.Join(row.cells, ","), strings.Join(t.header, ",")) {
		return true
	}
	cells := row.filled()
	labelsNumbers := filler.MatchString(cells[0]) && !strings.ContainsFunc(strings.Join(cells[1:], ""), unicode.IsLetter)
	return s.Email == "" && (filler.MatchString(s.Name) || labelsNumbers ||
		!strings.ContainsFunc(s.Name, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }))
}

// Fold gives the spellings of a name, an address or an ID that differ only in case one form.
func Fold(text string) string { return norm.NFC.String(cases.Fold().String(text)) }

// duplicates names each student who is there twice. Two may share a name if an address or an ID tells them apart.
func duplicates(students []Student, lines []int) error {
	const mostNamed = 10
	var found []string
	folded := make([]Student, len(students))
	for i, s := range students {
		folded[i] = s.folded()
		for j, other := range folded[:i] {
			what := ""
			switch a := folded[i]; {
			case agree(a.Email, other.Email):
				what = fmt.Sprintf("%s has the address %s", s.Name, s.Email)
			case agree(a.ID, other.ID):
				what = fmt.Sprintf("%s has the ID %s", s.Name, s.ID)
			case a.Name == other.Name && !differ(a.Email, other.Email) && !differ(a.ID, other.ID):
				found = append(found, fmt.Sprintf("%s is on lines %d and %d", s.Name, lines[j], lines[i]))
			default:
				continue
			}
			if what != "" {
				found = append(found, fmt.Sprintf("%s on line %d, as %s has on line %d", what, lines[i], students[j].Name, lines[j]))
			}
			break
		}
	}
	if len(found) == 0 {
		return nil
	}
	if len(found) > mostNamed {
		found = append(found[:mostNamed], fmt.Sprintf("and %d more", len(found)-mostNamed))
	}
	return fmt.Errorf("duplicate: %s; remove a line, or give each student an email address of their own", strings.Join(found, "; "))
}

func (s Student) folded() Student { return Student{Fold(s.Name), Fold(s.Email), Fold(s.ID)} }

func agree(a, b string) bool { return a != "" && a == b }

func differ(a, b string) bool { return a != "" && b != "" && a != b }
