package class

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"pith/backend/internal/roster"
	"pith/backend/internal/server"
	"pith/backend/internal/system"
	"pith/backend/notebook"
)

// versionsOf returns a test for the names that Pith or a browser gives to a handout and its copies. Another handout is
// none of them, whatever its name. Without a handout, any name passes.
func (c *Class) versionsOf(original string) func(name string) bool {
	start := regexp.QuoteMeta(strings.ToValidUTF8(notebook.Stem(original), ""))
	form := regexp.MustCompile(`^` + start + `(` + server.Revised + `|-copy|-\d+| \(\d+\)|\.unsaved)*` + regexp.QuoteMeta(notebook.Extension) + `$`)
	return func(name string) bool {
		return original == "" || name == original || form.MatchString(name) && !c.isHandedOut(name)
	}
}

// collect writes a zip file with a folder for each student, which holds their notebooks as they are at this moment.
// If a handout is named, it holds only that and its copies. A student who has changed none of them may have worked under
// another name, and hands in every notebook.
func (c *Class) collect(w io.Writer, handout string) error {
	archive, wanted := zip.NewWriter(w), c.versionsOf(handout)
	add := func(name, text string, changed time.Time) error {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: changed})
		if err == nil {
			_, err = io.WriteString(entry, text)
		}
		return err
	}
	var problems []string
	given, _ := os.ReadFile(c.path(notebooksName, handout)) // Without it, every notebook counts as changed.
	seats := c.seated()
	for i, folder := range folderNames(seats) {
		if err := add(folder+"/", "", time.Now()); err != nil { // So a student without a notebook is graded too.
			return err
		}
		all := server.Notebooks(c.path(studentsName, seats[i].slug))
		names := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !wanted(name) })
		changed := func(name string) bool {
			text, _, err := seats[i].server.Source(name)
			return err == nil && text != string(given)
		}
		if len(names) < len(all) && !slices.ContainsFunc(names, changed) {
			names, problems = all, append(problems, fmt.Sprintf("%s has no work in %s, so all their notebooks are here.", seats[i].Name, handout))
		}
		taken := map[string]bool{}
		for _, name := range names {
			text, changed, err := seats[i].server.Source(name)
			if err != nil {
				problems = append(problems, fmt.Sprintf("%s: %q is left out: %v", seats[i].Name, name, err))
			} else if err := add(folder+"/"+entryName(name, taken), text, changed); err != nil {
				return err
			}
		}
	}
	if len(problems) > 0 {
		if err := add("notes.txt", strings.Join(problems, "\n")+"\n", time.Now()); err != nil {
			return err
		}
	}
	return archive.Close()
}

// unportable matches what some system takes for a separator, or refuses in a name.
var unportable = regexp.MustCompile(`[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$`)

// portable returns a name that unpacks, on every system, to one visible entry of the folder that it is in.
func portable(name string) string {
	if name = unportable.ReplaceAllString(strings.ToValidUTF8(name, "_"), "_"); system.IsWindowsDevice(name) {
		return "_" + name
	}
	return name
}

// entryName returns a notebook's path in a student's folder of the zip file. No two differ only in case.
func entryName(name string, taken map[string]bool) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = portable(part)
	}
	name = strings.Join(parts, "/")
	for start, n := notebook.Stem(name), 2; taken[roster.Fold(name)]; n++ {
		name = fmt.Sprintf("%s-%d%s", start, n, notebook.Extension)
	}
	taken[roster.Fold(name)] = true
	return name
}

// folderNames returns the students' names, each with what tells it apart if another is the same.
func folderNames(seats []*seat) (names []string) {
	short := func(text string) string { return portable(fmt.Sprintf("%.55s", text)) } // A name has 255 bytes, and a rune 4.
	count := map[string]int{}
	for _, s := range seats {
		count[roster.Fold(short(s.Name))]++
	}
	taken := map[string]bool{}
	for _, s := range seats {
		name := short(s.Name)
		if count[roster.Fold(name)] > 1 {
			name = short(fmt.Sprintf("%.25s (%s)", s.Name, cmp.Or(s.ID, s.Email, s.slug)))
		}
		for taken[roster.Fold(name)] {
			name += "_"
		}
		names, taken[roster.Fold(name)] = append(names, name), true
	}
	return names
}
