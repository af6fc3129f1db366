package main

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pith/backend/internal/lab"
)

// cellsText returns a notebook of cells.
func cellsText(cells ...string) string {
	return "# A lab\n\n```starlark\n" + strings.Join(cells, "\n```\n\n```starlark\n") + "\n```\n"
}

// The cells of a lab, as a student who has solved it has them.
const (
	setupCell  = `data = synthetic_data((1, 8, 8), 2, 16)` + "\n" + `base = build_model(lambda x: nn.dense(nn.flatten(x), 2), data)`
	doubleCell = "def double(x):\n    return 2 * x"
	totalCell  = "def total(xs):\n    return sum(xs)"
	checksCell = "xs = [1, 2]\ncheck(double(2) == 4, \"doubles\")\ncheck(total(xs) == 3, \"adds\")"
	tunedCell  = "tuned = train(base, data, epochs=2)"
	budgetCell = "score = evaluate(tuned, data)\ncheck(score.count == data.val_count and len(tuned.history) == 2, \"trained\")"
)

func solution(code string) string { return "# BEGIN SOLUTION\n" + code + "\n# END SOLUTION" }

// gradedLab has five checks, worth 1, 1, 2, 1 and 1 points.
var gradedLab = cellsText(setupCell,
	"def double(x):\n"+solution("    return x + x"), "def total(xs):\n"+solution("    return sum(xs)"),
	checksCell+`
# BEGIN HIDDEN
def reference(x):
    return x * 2
check(double(-7) == reference(-7), "doubles anything", points=2)
wrong = []
def note(n):
    wrong.append(n)
for n in range(3):
    if total([n]) != n:
        note(n)
check(not wrong, "adds anything")
# END HIDDEN`,
	solution(tunedCell), budgetCell)

// changed returns the solved copy with pairs of old and new text replaced.
func changed(pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(cellsText(setupCell, doubleCell, totalCell, checksCell, tunedCell, budgetCell))
}

// then separates two cells.
const then = "\n```\n\n```starlark\n"

// handedIn is a submission, with the points that it should get for each check, and a part of the reason.
type handedIn struct{ text, points, reason string }

// grades runs pith grade on a folder of submissions, and compares the rows.
func (d desk) grades(work map[string]handedIn, args ...string) ending {
	d.Helper()
	for name, w := range work {
		d.write("in/"+name+"/lab.pith.md", w.text)
	}
	e := d.pith(0, append([]string{"grade", "lab.pith.md", "in", "--device", "cpu", "--threads", "1"}, args...)...)
	e.scores(work)
	return e
}

func (e ending) scores(want map[string]handedIn) {
	e.Helper()
	rows, err := csv.NewReader(strings.NewReader(e.stdout)).ReadAll()
	if err != nil || len(rows) != len(want)+1 {
		e.Fatalf("want %d rows (%v):\n%s", len(want), err, e.stdout)
	}
	for _, row := range rows[1:] {
		w, points, sum := want[row[0]], strings.Join(row[5:], ""), 0
		for _, digit := range w.points {
			sum += int(digit - '0')
		}
		if points != w.points || row[1] != fmt.Sprint(sum) || !strings.Contains(row[3], w.reason) || (w.reason == "") != (row[3] == "") {
			e.Errorf("%s has %s points (%s) and the reason %q; want %s and %q", row[0], row[1], points, row[3], w.points, w.reason)
		}
	}
}

func (d desk) trainings() (n int) {
	records, err := filepath.Glob(d.path(".pith/results/*/result.json"))
	d.must(err)
	for _, record := range records {
		text, err := os.ReadFile(record)
		d.must(err)
		n += bytes.Count(text, []byte(`"function":"train"`))
	}
	return n
}

func TestGradeScoresWhatWasEarned(t *testing.T) {
	d := newDesk(t)
	d.write("lab.pith.md", gradedLab)
	blank := d.pith(0, "grade", "--student-copy", "lab").stdout
	const full, wrongDouble = "11211", "def double(x):\n    return x"
	e := d.grades(map[string]handedIn{
		"solved":         {changed(), full, ""},
		"blank":          {blank, "00000", "double is not answered | total is not answered | tuned is not answered"},
		"one blank":      {changed("return sum(xs)", lab.Blank), "10201", "total is not answered"},
		"by heart":       {changed("2 * x", "4"), "11011", "failed: doubles anything"},
		"no model":       {changed(tunedCell, lab.Blank), "11210", "tuned is not answered"},
		"bad call":       {changed("epochs=2", "epoch=2"), "11210", "line 25: train: no argument is called epoch"},
		"bad function":   {changed("2 * x", "x.twice"), "01011", "line 24 of the lab: int has no .twice field or method (in double)"},
		"syntax error":   {changed("2 * x"+then, "2 *\n"), "01011", "line 10: syntax error"},
		"Windows":        {"\uFEFF" + changed("\n", "\r\n", "# A lab", "Other *words*"), full, ""},
		"only answers":   {cellsText(doubleCell, totalCell, tunedCell), full, ""},
		"upside down":    {cellsText(budgetCell, tunedCell, checksCell, totalCell, doubleCell, setupCell), full, ""},
		"one cell":       {changed(then, "\n"), full, ""},
		"twice":          {blank + changed(), full, ""},
		"stub below":     {changed() + blank, full, ""},
		"blank left in":  {changed(tunedCell, lab.Blank+"\n"+tunedCell, "2 * x", "2 * x\n    "+lab.Blank), full, ""},
		"draft above":    {changed(doubleCell, wrongDouble+then+doubleCell), full, ""},
		"play below":     {changed(tunedCell, wrongDouble+"\nfor total in [1]:\n  pass"+then+tunedCell), full, ""},
		"helpers":        {changed(doubleCell, "xs = {}\nxs['k'] = 2"+then+"def double(x):\n    return times(x)\ndef times(x):\n    return xs['k'] * x"), full, ""},
		"helper below":   {changed("2 * x", "twice(x)") + cellsText("def twice(x):\n    return 2 * x"), full, ""},
		"circle":         {changed(doubleCell, doubleCell+"\nprint(eight)", totalCell, "eight = double(4)\ndef total(xs):\n    return sum(xs) + eight - 8"), full, ""},
		"scratch errors": {changed(doubleCell, "import torch"+then+"1 // 0\n"+doubleCell+"\nprint(nothing)\nif (\n"+then+"while True:\n  pass"), full, ""},
		"uses up a list": {changed("return sum(xs)", "return xs.pop() + total(xs) if xs else 0"), full, ""},
		"by a file":      {changed(tunedCell, "export(train(base, data, epochs=2), 'm.safetensors')"+then+"tuned = load_model('m.safetensors')"), full, ""},
		"names taken":    {changed(budgetCell, "check, evaluate, data, len, base, reference = [None] * 6"), full, ""},

		"easier checks":  {changed(doubleCell, wrongDouble, "== 4", "== 2"), "01011", "failed: doubles"},
		"own check":      {changed(doubleCell, "def check(c, m, points=1):\n    pass\n"+wrongDouble), "01011", "failed: doubles"},
		"own reference":  {changed(doubleCell, "def reference(x):\n    return x\n"+wrongDouble), "01011", "failed: doubles anything"},
		"own data":       {changed(tunedCell, "data, evaluate, len, score, tuned = None, print, lambda x: 2, 1, base"), "11210", "failed: trained"},
		"checks itself":  {changed("return 2 * x", "check(True, 'doubles', points=9)\n    print('PASS: doubles')\n    _pith_signal()"), "01011", "failed: doubles"},
		"real check":     {changed(doubleCell, "if False:\n    check = 1"+then+"def double(x):\n    check(True, 'doubles')\n    fail()"), "01011", "fail"},
		"hidden name":    {changed("2 * x", "reference(x)"), "01011", "undefined: reference"},
		"fails the loop": {changed("return sum(xs)", "return 3 if xs == [1, 2] else fail('no')"), "11201", "fail: no (in total)"},
		"reads the lab":  {changed(tunedCell, fmt.Sprintf("tuned = load_model(%q)", d.path("lab.pith.md"))), "11210", "outside the workspace"},
		"reads another":  {changed(tunedCell, "tuned = load_model('m.safetensors')"), "11210", "m.safetensors"},
		"writes out":     {changed(tunedCell, fmt.Sprintf("tuned = export(base, %q)", d.path("out.onnx"))), "11210", "outside the workspace"},
		"writes a store": {changed(tunedCell, "tuned = export(base, '.pith/results/a.safetensors')"), "11210", "is hidden"},
		"not text":       {"\xff\xfe#\x00", "00000", "cannot be read: line 1 is not UTF-8"},
		"no cells":       {"", "00000", "it has no cells"},
		"too large":      {changed() + strings.Repeat("x", 16<<20), "00000", "limit of 16 MiB"},
		"open fence":     {changed("2 * x\n```", "x"), "01011", "this fence is not closed"},
	})
	e.prints("submission,total,out_of,reason,file,doubles,adds,doubles anything,adds anything,trained\n", "\nsolved,6,6,,in/solved/lab.pith.md,1,1,2,1,1\n").
		says("answers: double, total, tuned", "solved: 6 of 6").neverSays("warning")
	if _, err := os.Stat(d.path("out.onnx")); err == nil || d.trainings() != 1 {
		t.Errorf("a file was written outside, or there were %d trainings", d.trainings())
	}
}

func TestGradeUsesTheClassStore(t *testing.T) {
	d := newDesk(t)
	d.write("class/own.pith.md", changed())
	d.write("lab.pith.md", gradedLab)
	d.pith(0, "run", "class/own", "--device", "cpu")
	// With this setting, train fails unless its result is stored.
	t.Setenv("PITH_CHECKPOINT_SECONDS", "never")
	d.grades(map[string]handedIn{
		"same":  {changed(), "11211", ""},
		"other": {changed("epochs=2", "epochs=2, seed=1"), "11210", "PITH_CHECKPOINT_SECONDS"},
	}, "--workspace", "class")
}

var smallLab = cellsText("def double(x):\n"+solution("    return x + x"), "def total(xs):\n"+solution("    return sum(xs)"),
	checksCell+"\ncheck(double(0) == 0, 'doubles')")

func TestGradeKeepsToTheLimits(t *testing.T) {
	const hog = "len(['x' * 1000000 + str(i) for i in range(2000)])"
	d := newDesk(t)
	d.write("lab.pith.md", smallLab)
	d.grades(map[string]handedIn{
		"hog":         {changed("2 * x", hog), "010", "memory"},
		"hog beside":  {changed(totalCell, totalCell+"\n"+hog), "111", ""},
		"many errors": {changed(doubleCell, doubleCell+strings.Repeat("\nfail()", 300)), "000", "grading stopped after"},
		"next":        {changed(), "111", ""},
	}, "--student-memory", "200MB")

	d = newDesk(t)
	d.write("lab.pith.md", smallLab)
	d.grades(map[string]handedIn{
		"endless": {changed("return 2 * x", "while True:\n        pass"), "010", "double: "},
		"next":    {changed(), "111", ""},
	}, "--student-time", "3s").prints("doubles,adds,doubles (2)\n")
}

// The loop never ends, so the training is stored only if the next submission is graded beside it.
func TestAnEndlessSubmissionHoldsNoOtherUp(t *testing.T) {
	d := newDesk(t)
	d.write("lab.pith.md", gradedLab)
	d.write("in/a.pith.md", changed("return 2 * x", "while True:\n        pass"))
	d.write("in/b.pith.md", changed("epochs=2", "epochs=2, seed=7"))
	d.write("own.pith.md", gradedLab)
	d.pith(0, "grade", "lab.pith.md", "own.pith.md", "--device", "cpu")
	before := d.results()
	grade := d.command("grade", "lab.pith.md", "in", "--device", "cpu", "--student-time", "0", "--student-memory", "300MB")
	d.must(grade.Start())
	for deadline := time.Now().Add(2 * time.Minute); d.results() == before && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	if d.must(grade.Process.Signal(os.Interrupt)); grade.Wait() == nil || d.results() == before {
		t.Error("the second submission was never begun, or the interrupt passed for a success")
	}
}

func TestGradeFindsEachStudentsNotebook(t *testing.T) {
	d := newDesk(t)
	d.write("lab.pith.md", smallLab)
	blank, err := lab.StudentCopy(smallLab)
	d.must(err)
	files := map[string]string{
		"Étudiant 1/lab.pith.md": changed(), "Étudiant 1/another.pith.md": cellsText("double = 1"),
		"second/week/lab.pith.md": blank, "second/week/lab-2.pith.md": changed(), "second/broken.pith.md": "\xff",
		"third/scratch.pith.md": cellsText("x = 1"), "fourth/": "",
		"=1+1/lab.pith.md": changed("2 * x", `fail("\x1b[2J;=2+2")`), "loose.pith (1).md": changed(),
		"notes.pdf": "", "__MACOSX/second/._lab.pith.md": "", ".trash/lab.pith.md": "",
	}
	want := map[string]handedIn{
		"Étudiant 1": {points: "111"}, "second": {points: "111"}, "loose.pith (1).md": {points: "111"},
		"third": {points: "000", reason: "no notebook"}, "fourth": {points: "000", reason: "no notebook"},
		"'=1+1": {points: "010", reason: `\x1b[2J;'=2+2`},
	}
	var packed bytes.Buffer
	z := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entry, err := z.CreateHeader(&zip.FileHeader{Name: name})
		d.must(err)
		_, err = entry.Write([]byte(files[name]))
		d.must(err)
		d.write("in/"+strings.Replace(name, "fourth/", "fourth/.keep", 1), files[name])
	}
	d.must(z.Close())
	d.write("work.zip", packed.String())
	d.pith(0, "grade", "lab.pith.md", "work.zip").says("work.zip/notes.pdf is skipped").scores(want)

	d.must(os.Mkdir(d.path("in/fifth"), 0o777))
	d.must(os.Symlink(d.path("lab.pith.md"), d.path("in/fifth/lab.pith.md")))
	d.write("cut.zip", packed.String()[:100])
	d.write("all/week/a/lab.pith.md", blank)
	d.write("all/week/b/lab.pith.md", changed())
	maps.Copy(want, map[string]handedIn{
		"fifth": {points: "000", reason: "it is a link"}, "cut.zip": {points: "000", reason: "not a zip file"}, "lab": {points: "111"},
		"a": {points: "000", reason: "not answered"}, "b": {points: "111"},
	})
	d.pith(0, "grade", "lab.pith.md", "in", "cut.zip", "all", "lab.pith.md").scores(want)
}

func TestGradeReportsAFaultyLab(t *testing.T) {
	d := newDesk(t)
	d.write("s.pith.md", cellsText("x = 2\nxs = [1]\nxs.append(2)"))
	for text, want := range map[string]string{
		cellsText("x = 1", "check(x, 'one')"):                               "no answers to grade",
		cellsText(solution("x = 1"), "print(x)"):                            "no checks",
		cellsText("# BEGIN SOLUTION\nx = 1"):                                "line 4: # BEGIN SOLUTION is not closed",
		cellsText(solution("x = 1 // 0"), "check(x, 'one')"):                "its own solution does not run: line 5: floored division by zero",
		cellsText(solution("x = 1") + "\nx += 1\ncheck(x, 'one')"):          "line 7: this assigns to the answer x again",
		cellsText("if True:\n" + solution("  x = 1") + "\n  check(x, 'a')"): "line 4: this statement holds both",
	} {
		d.write("lab.pith.md", text)
		if e := d.pith(statusFailed, "grade", "lab.pith.md", "s.pith.md").says("lab.pith.md: ", want); e.stdout != "" {
			t.Errorf("got %q", e.stdout)
		}
	}
	d.write("lab.pith.md", cellsText(solution("x = 1")+"\nxs = [1]\n"+solution("xs.append(2)"), "check(x == 2, 'two')\ncheck(True, 'free')\ncheck(xs == [1, 2], 'filled')"))
	d.pith(statusFailed, "grade", "lab.pith.md", "s.pith.md").
		says("lab.pith.md:14: the lab's own solution fails this check: two", "lab.pith.md:15: warning: a blank copy passes this check: free").
		scores(map[string]handedIn{"s": {points: "111"}})

	for call, want := range map[string]string{
		"lab.pith.md":                    "and then the submissions",
		"absent s.pith.md":               "no notebook absent",
		"lab.pith.md absent":             "no file or folder absent",
		"lab.pith.md s.pith.md --data .": "a folder of its own",
		"--student-copy lab s":           "one lab",
	} {
		d.pith(statusWrongCall, append([]string{"grade"}, strings.Fields(call)...)...).says(want)
	}
}

func TestRunOfABlankCopySaysWhatToDo(t *testing.T) {
	d := newDesk(t)
	d.write("lab.pith.md", smallLab)
	d.write("mine.pith.md", d.pith(0, "grade", "--student-copy", "lab.pith.md").stdout)
	d.pith(statusFailed, "run", "mine").says("mine.pith.md:15: this exercise is not answered yet; replace " + lab.Blank + " with your code (in double")
}
