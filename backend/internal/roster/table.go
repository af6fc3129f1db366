package roster

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// kind is what a column holds.
type kind int

const (
	fullName kind = iota
	firstName
	lastName
	email
	id
	login
)

// headings lists each kind's headings as Plain gives them, without spaces. Where a file has two, the earlier counts.
var headings = map[kind]string{
	fullName: "fullname studentname name names student students displayname learner participant lastfirst lastnamefirstname " +
		"nomcomplet nom etudiant nombrecompleto nombre estudiante alumno nomecompleto nome aluno naam namn navn " +
		"姓名 氏名 名前 이름 фио",
	firstName: "firstname first givenname givennames forename studentfirstname preferredname vorname prenom voornaam fornamn fornavn imie имя",
	lastName: "lastname last surname familyname studentlastname nachname familienname nomdefamille apellidos apellido cognome " +
		"sobrenome achternaam efternamn etternavn nazwisko фамилия",
	email: "email emailaddress studentemail mail emailadresse adressedecourriel adresseemail courriel correo correoelectronico " +
		"direcciondecorreo emailadres epost 邮箱",
	id: "studentid studentnumber studentno idnumber sisuserid orgdefinedid id sid userid matriculationnumber rollnumber rollno " +
		"matrikelnummer idnummer numeroetudiant matricule matricula 学号",
	login: "username sisloginid loginid login netid user",
}

// Plain returns the words of a text in lower case, without their accents.
func Plain(text string) []string {
	bare := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(Fold(text)))
	return strings.FieldsFunc(norm.NFC.String(bare), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// table is a roster's rows, and what its columns are.
type table struct {
	separator    rune
	titles, rows []row
	columns      map[kind]int
	// header and width are those of the header, if there is one.
	header []string
	width  int
}

func (t *table) has(k kind) bool {
	_, ok := t.columns[k]
	return ok
}

const (
	// separators are tried in this order. The last two count only where they give a header and no other does.
	separators, unlikelySeparators = "\t;,|", ": "
	// glance is how many rows are searched for the header, and judged for the separator.
	glance = 30
	// maxRows leaves room for rows that are no students.
	maxRows = 2 * MaxStudents
)

// announced is the line by which a file tells Excel its separator.
var announced = regexp.MustCompile(`\A"?sep=([\t;,|: ])"?\n`)

func split(text string) (*table, error) {
	likely := separators
	if match := announced.FindStringSubmatch(text); match != nil {
		likely, text = match[1], text[len(match[0])-1:]
	}
	t, at := findHeader(text, likely, 1)
	if t == nil {
		t, at = findHeader(text, unlikelySeparators, 2)
	}
	if t == nil {
		t = &table{separator: commonest(text, likely)}
	}
	if err := checkQuotes(text, t.separator); err != nil {
		return nil, err
	}
	if t.rows = rowsOf(text, t.separator, maxRows); t.header != nil {
		t.titles, t.rows = t.rows[:at], t.rows[at+1:]
		t.findAddresses()
	} else {
		t.guessColumns()
	}
	return t, nil
}

// findHeader returns the table whose header names the most columns, and at least so many, with the header's index.
func findHeader(text, separators string, least int) (best *table, at int) {
	for _, separator := range separators {
		rows := rowsOf(text, separator, glance)
		for i, row := range rows {
			if slices.ContainsFunc(row.cells, address.MatchString) && best != nil && len(best.header) > 1 { // The students have begun.
				break
			}
			columns := columnsOf(row.cells)
			if len(columns) < least || len(columns) == 1 && i > 0 && best == nil && !headsRows(rows, i) {
				continue
			}
			// Of two headers with one known column, the wider is split rightly, and is not a title such as "Students".
			if best == nil || len(columns) > len(best.columns) || len(columns) == len(best.columns) && len(row.cells) > len(best.header) && headsRows(rows, i) {
				best, at = &table{separator: separator, columns: columns, header: row.cells, width: row.width}, i
			}
		}
	}
	return best, at
}

// headsRows reports whether a row with a single known heading can be the header. It cannot if it stands among
// students, where a column of roles says "Student" and a surname may be "Last".
func headsRows(rows []row, at int) bool {
	const mostTitles = 5
	if len(rows[at].filled()) == 1 {
		return at <= mostTitles
	}
	return !slices.ContainsFunc(rows[:at], func(above row) bool { return len(above.filled()) >= len(rows[at].filled()) })
}

var remark = regexp.MustCompile(`\(.*\)|\[.*\]`)

// columnsOf returns the columns that a row names. A row with an email address in it is no header.
func columnsOf(cells []string) map[kind]int {
	const mostColumns = 200
	var plain []string
	for _, cell := range cells[:min(len(cells), mostColumns)] {
		if len(cell) > maxField {
			cell = ""
		} else if address.MatchString(cell) {
			return nil
		}
		plain = append(plain, strings.Join(Plain(remark.ReplaceAllString(cell, "")), ""))
	}
	columns := map[kind]int{}
	for k, known := range headings {
		for heading := range strings.FieldsSeq(known) {
			if column := slices.Index(plain, heading); column >= 0 {
				columns[k] = column
				break
			}
		}
	}
	return columns
}

// commonest returns the separator that splits the most rows, if one splits more than half of them.
func commonest(text, separators string) rune {
	best, most := rune(separators[0]), 0
	for _, separator := range separators {
		rows := rowsOf(text, separator, glance)
		if n := count(rows, func(r row) bool { return r.width > 1 }); n > most && 2*n > len(rows) {
			best, most = separator, n
		}
	}
	return best
}

func count(rows []row, holds func(row) bool) (n int) {
	for _, r := range rows {
		if holds(r) {
			n++
		}
	}
	return n
}

// mostly reports whether more than half the rows have such a cell in a column.
func (t *table) mostly(column int, is func(cell string) bool) bool {
	return 2*count(t.rows, func(r row) bool { return is(r.cell(column)) }) > len(t.rows)
}

// mostGuessed bounds the columns that are judged by what they hold.
const mostGuessed = 20

func isAddress(cell string) bool { return cell != "" && address.FindString(cell) == cell }

// findAddresses finds a column of email addresses that no heading names.
func (t *table) findAddresses() {
	for column := 0; column < mostGuessed && !t.has(email); column++ {
		if t.mostly(column, isAddress) {
			t.columns[email] = column
		}
	}
}

var (
	number = regexp.MustCompile(`^\pL{0,3}\d+$`)
	// title matches what heads a bare list of names.
	title = regexp.MustCompile(`(?i)\b(roster|class list|course|semester|students|(spring|summer|fall|autumn|winter) (term|\d+))\b|^#|:$`)
)

// guessColumns reads a table without a header. Its first columns of text are the name, and one of numbers is the ID.
func (t *table) guessColumns() {
	t.columns = map[kind]int{}
	t.findAddresses()
	names := []kind{firstName, lastName}
	for column := range mostGuessed {
		unlikeLast := func(r row) bool { return r.cell(column) != t.rows[len(t.rows)-1].cell(column) }
		switch {
		case t.mostly(column, isAddress) || !t.mostly(column, func(cell string) bool { return cell != "" }):
		case t.mostly(column, number.MatchString):
			if !t.has(id) && t.distinct(column) {
				t.columns[id] = column
			}
		case len(names) == 2 || len(names) == 1 && column == t.columns[firstName]+1 && (len(t.rows) == 1 || count(t.rows, unlikeLast) > 0):
			t.columns[names[0]], names = column, names[1:]
		}
	}
	if len(t.columns) == 0 {
		t.columns[fullName] = 0
	}
	for len(t.rows) > 1 && t.startsWithTitle() {
		t.titles, t.rows = append(t.titles, t.rows[0]), t.rows[1:]
	}
}

func (t *table) distinct(column int) bool {
	seen := map[string]bool{}
	return count(t.rows, func(r row) bool {
		again := r.cell(column) != "" && seen[r.cell(column)]
		seen[r.cell(column)] = true
		return again
	}) <= len(t.rows)/10
}

// startsWithTitle reports whether the first row is a title, or a header in words that are not known. That one has text
// where the others have an address or a number.
func (t *table) startsWithTitle() bool {
	first := t.rows[0]
	if slices.ContainsFunc(first.cells, address.MatchString) {
		return false
	}
	if len(first.filled()) == 1 {
		return title.MatchString(first.filled()[0]) || len(t.columns) > 1 && len(t.titles) < glance && t.mostly(1, func(cell string) bool { return cell != "" })
	}
	return t.has(email) && first.cell(t.columns[email]) != "" || t.has(id) && first.cell(t.columns[id]) != "" && !number.MatchString(first.cell(t.columns[id]))
}
