package roster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

func utf16Of(text string, littleEndian bool) string {
	var content []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		pair := []byte{byte(unit >> 8), byte(unit)}
		if littleEndian {
			slices.Reverse(pair)
		}
		content = append(content, pair...)
	}
	return string(content)
}

const (
	plain = "Name,Email\nÉlève Un,un@example.org\nSchüler Zwei,zwei@example.org\n"
	// The students as summary writes them.
	mailed   = "Élève Un|un@example.org|; Schüler Zwei|zwei@example.org|"
	named    = "Élève Un||; Schüler Zwei||"
	numbered = "Élève Un||0101; Schüler Zwei||0102"
	whole    = "Élève Un|un@example.org|0101; Schüler Zwei|zwei@example.org|0102"
)

var forms = map[string]struct{ content, want string }{
	"plain":            {plain, mailed},
	"semicolons":       {strings.ReplaceAll(plain, ",", ";"), mailed},
	"tabs":             {strings.ReplaceAll(plain, ",", "\t"), mailed},
	"bars":             {strings.ReplaceAll(plain, ",", " | "), mailed},
	"colons":           {strings.ReplaceAll(plain, ",", ":"), mailed},
	"spaces":           {"Name Email\n\"Élève Un\" un@example.org\n\"Schüler Zwei\" zwei@example.org", mailed},
	"announced":        {"sep=;\n" + strings.ReplaceAll(plain, ",", ";"), mailed},
	"mark and CRLF":    {"\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), mailed},
	"CR":               {strings.ReplaceAll(plain, "\n", "\r"), mailed},
	"UTF-16":           {utf16Of(strings.ReplaceAll(plain, ",", "\t"), true), mailed},
	"UTF-16, big":      {utf16Of(plain, false), mailed},
	"Windows-1252":     {"Name;Email\n\xc9l\xe8ve Un;un@example.org\nSch\xfcler Zwei;zwei@example.org", mailed},
	"decomposed":       {"Name\nE\u0301le\u0300ve\u00a0Un\u200b\nSchu\u0308ler  Zwei", named},
	"blank rows":       {"\n,,\n,Name,Email,,\n\n,Élève Un,un@example.org,,\n,,\n,Schüler Zwei,zwei@example.org\n,\n", mailed},
	"titles":           {"Students\nSmall models, autumn 2030,\nContact,teacher@example.org\n\n" + plain + "Total,2\n", mailed},
	"repeated header":  {strings.Replace(plain, "\nS", "\nName,Email\nS", 1), mailed},
	"first and last":   {"Last name,First name,E-mail\nUn,Élève,un@example.org\nZwei,Schüler,zwei@example.org", mailed},
	"German":           {"Name;Vorname;Matrikelnummer\nUn;Élève;0101\nZwei;Schüler;0102", numbered},
	"French":           {"Nom;Prénom;Courriel\nUn;Élève;un@example.org\nZwei;Schüler;zwei@example.org", mailed},
	"unknown headings": {"Oppilas;Posti\nÉlève Un;un@example.org\nSchüler Zwei;zwei@example.org", mailed},
	"one known":        {"Name,Contact\nÉlève Un,un@example.org\nSchüler Zwei,zwei@example.org", mailed},
	"guarded IDs":      {"Name,ID\nÉlève Un,\"=\"\"0101\"\"\"\nSchüler Zwei,=\"0102\"", numbered},
	"notes in lines":   {"Name,Notes\nÉlève Un,\"late,\nsometimes\"\nSchüler Zwei,", named},
	"comma in a name":  {"Name\nUn, Élève\n\"Zwei, Schüler\"", "Un, Élève||; Zwei, Schüler||"},
	"nickname":         {"Name\nÉlève \"E\" Un", `Élève "E" Un||`},
	"odd surnames":     {"Last name,First name\nDate,Student\nTotal,Student\nTotal,2", "Student Date||; Student Total||"},
	"IDs as floats":    {"Name,ID\nStudent,101.0", "Student||101"},
	"trailing commas":  {"Name,\nÉlève Un,\nSchüler Zwei,\n,", named},
	"namesakes":        {"Name,ID\nStudent,1\nStudent,2", "Student||1; Student||2"},

	"no header":         {plain[11:], mailed},
	"only names":        {"Élève Un\nSchüler Zwei", named},
	"names and a title": {"Roster of the lab\n\nÉlève Un\nSchüler Zwei", named},
	"title, no header":  {"Small models\nÉlève,Un,0101,A\nSchüler,Zwei,0102,A", numbered},
	"roles, no header":  {"Élève Un,un@example.org,Student\nSchüler Zwei,zwei@example.org,Student", mailed},
	"only addresses":    {"un@example.org\nzwei@example.org", "un@example.org|un@example.org|; zwei@example.org|zwei@example.org|"},
	"mail program":      {"Élève Un <un@example.org>\nSchüler Zwei <zwei@example.org>", mailed},

	"Canvas": {"Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (77)\n,,,,,Manual Posting\n    Points Possible,,,,,10\n" +
		"Élève Un,7,0101,un@example.org,A,\nSchüler Zwei,8,0102,zwei@example.org,A,\n\"Student, Test\",9,,f00d,A,", whole},
	"Moodle": {"\"First name\",Surname,\"ID number\",Institution,\"Email address\"\nÉlève,Un,0101,,un@example.org\nSchüler,Zwei,0102,,zwei@example.org", whole},
	"Blackboard": {utf16Of("\"Last Name\"\t\"First Name\"\t\"Username\"\t\"Student ID\"\n\"Un\"\t\"Élève\"\t\"u\"\t\"0101\"\n\"Zwei\"\t\"Schüler\"\t\"z\"\t\"0102\"", true),
		numbered},
	"Brightspace": {"OrgDefinedId,Username,Last Name,First Name,Email,End-of-Line Indicator\n#0101,#u,Un,Élève,un@example.org,#\n#0102,#z,Zwei,Schüler,zwei@example.org,#",
		whole},
	"Classroom": {"Last Name,First Name,Email Address,Lab 1\nDate,,,1 Jan\nPoints,,,100\nUn,Élève,un@example.org,\nZwei,Schüler,zwei@example.org,", mailed},
}

func summary(r *Roster) string {
	var all []string
	for _, s := range r.Students {
		all = append(all, s.Name+"|"+s.Email+"|"+s.ID)
	}
	return strings.Join(all, "; ")
}

func TestRostersAsTheyAreSaved(t *testing.T) {
	for name, form := range forms {
		if r, err := Parse([]byte(form.content)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := summary(r); got != form.want {
			t.Errorf("%s gives %s, not %s", name, got, form.want)
		}
	}
	for name, want := range map[string]string{"plain": "", "Windows-1252": "read as Windows-1252", "Canvas": `line 6 is not taken for a student: "Student, Test`} {
		r, _ := Parse([]byte(forms[name].content))
		if notes := strings.Join(r.Notes, "\n"); !strings.Contains(notes, want) || want == "" && notes != "" {
			t.Errorf("%s has the notes %q", name, notes)
		}
	}
}

func TestFaultyRosters(t *testing.T) {
	var crowd strings.Builder
	for i := range MaxStudents + 1 {
		fmt.Fprintln(&crowd, "Student", i)
	}
	for content, want := range map[string]string{
		"":                                     "no students",
		"Name,Email\n,\n":                      "no students",
		"PK\x03\x04\x00\x00":                   "save it as CSV",
		"Name\nÉlève\n\nÉLÈVE\n":               "ÉLÈVE is on lines 2 and 4",
		plain + "Student Three,UN@example.org": "Student Three has the address UN@example.org on line 4, as Élève Un has on line 2",
		plain + "Élève Un,":                    "Élève Un is on lines 2 and 4",
		"Name,ID\nOne,7\nTwo,7":                "Two has the ID 7 on line 3",
		"Name\n\"Student One\nStudent Two\n":   "line 2 opens a quote",
		"Name,ID\n\"One,1\n\"Two\",2\n":        "line 2 opens a quote",
		"Name,Email\nUn, Élève,un@example.org\nZwei,z@e.org": "line 2 has 3 fields",
		"Name\n" + strings.Repeat("x", 300):                  "more than 200 characters",
		crowd.String():                                       "more than 2000 students",
		strings.Repeat("\n", MaxBytes+1):                     "larger than 8 MiB",
	} {
		if _, err := Parse([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, not %s", content, err, want)
		}
	}
}

func TestMatch(t *testing.T) {
	for name, c := range map[string]struct {
		known, edited []Student
		want          []int
	}{
		"reordered":         {[]Student{{Name: "A"}, {Name: "B"}}, []Student{{Name: "b"}, {Name: "C"}, {Name: "A"}}, []int{1, -1, 0}},
		"renamed":           {[]Student{{"A", "a@x", ""}, {"B", "", "2002"}}, []Student{{"C", "", "2002"}, {"D", "A@x", ""}}, []int{1, 0}},
		"a column is added": {[]Student{{Name: "A"}}, []Student{{"A", "a@x", "2001"}}, []int{0}},
		"a new address":     {[]Student{{"A", "a@x", "2001"}}, []Student{{"A", "a@y", "2001"}}, []int{0}},
		"a namesake comes":  {[]Student{{"A", "a@x", ""}, {"B", "", "2002"}}, []Student{{"A", "a@y", ""}, {"B", "", "2003"}}, []int{-1, -1}},
		"renumbered":        {[]Student{{"A", "", "1"}, {"B", "", "2"}}, []Student{{"B", "", "1"}, {"C", "", "2"}}, []int{1, -1}},
		"either could be":   {[]Student{{Name: "A"}}, []Student{{"A", "a@x", ""}, {"A", "a@y", ""}}, []int{-1, -1}},
	} {
		if got := Match(c.known, c.edited); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, not %v", name, got, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, form := range forms {
		f.Add([]byte(form.content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		r, err := Parse(content)
		if err != nil {
			return
		}
		for i, match := range Match(r.Students, r.Students) {
			s := r.Students[i]
			if all := s.Name + s.Email + s.ID; s.Name == "" || !utf8.ValidString(all) || strings.ContainsFunc(all, unicode.IsControl) {
				t.Errorf("a student is %q", s)
			}
			if match != i {
				t.Errorf("after a restart, %q would be student %d and not %d", s, match, i)
			}
		}
	})
}
