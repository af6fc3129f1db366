package main

import (
	"bytes"
	"encoding/csv"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pith/backend/internal/lab"
	"pith/notebooks"
)

var (
	writeHandouts = flag.Bool("write-handouts", false, "make notebooks/handouts again from notebooks/labs")
	labSeeds      = flag.Int("lab-seeds", 0, "run the labs with so many other seeds, and log what their budgets measure")
)

const notebooksFolder = "../../../notebooks"

// budgetPoints is what the budget of each lab is worth.
const budgetPoints = 6

// labs holds each lab's points, and the first thing that one would try for its budget.
var labs = map[string]struct {
	points int
	lazy   string
}{
	"lab1-training.pith.md": {20, `def narrowed(x):
    for channels in [2, 4, 8]:
        x = nn.max_pool(nn.relu(nn.batch_norm(nn.conv(x, channels, 3, bias=False))), 2)
    return nn.dense(nn.relu(nn.dense(x, 16)), 10)
small = train(build_model(narrowed, data), data, epochs=6, batch=64)`},
	"lab2-pruning.pith.md":            {18, `sparse = train(sparsify(base, 0.981), data)`},
	"lab3-quantization.pith.md":       {23, `    return rows.abs().max(axis=1) / 2`},
	"lab4-quantization-aware.pith.md": {20, `tuned = train(fake_quantize(base, data, weight_bits=2, activation_bits=4), data)`},
	"lab5-deployment.pith.md":         {22, `shipped = quantize(prune(base, data, ratio=0.55, scope="layer"), data, weight_bits=4)`},
}

// eachLab visits the instructor's copies in their order.
func eachLab(t *testing.T, visit func(name, text string)) {
	files, err := filepath.Glob(notebooksFolder + "/labs/*.pith.md")
	if err != nil || len(files) != len(labs) {
		t.Fatalf("the labs are %q: %v", files, err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		visit(filepath.Base(file), string(text))
	}
}

// lazily returns a lab in which the last solution, that of the budget, is the lazy one.
func lazily(name, text string) string {
	solutions := regexp.MustCompile(`(?ms)^ *# BEGIN SOLUTION$.*?# END SOLUTION$`).FindAllStringIndex(text, -1)
	last := solutions[len(solutions)-1]
	return text[:last[0]] + labs[name].lazy + text[last[1]:]
}

func TestHandoutsAreCurrent(t *testing.T) {
	eachLab(t, func(name, text string) {
		want, err := lab.StudentCopy(text)
		if err == nil && *writeHandouts {
			err = os.WriteFile(filepath.Join(notebooksFolder, "handouts", name), []byte(want), 0o666)
		} else if got, _ := notebooks.FS.ReadFile("handouts/" + name); string(got) != want {
			t.Errorf("the handout of %s is out of date; run go generate ./notebooks", name)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	})
	if handouts, _ := fs.Glob(notebooks.FS, "handouts/*"); len(handouts) != len(labs) {
		t.Errorf("the handouts are %q", handouts)
	}
}

// The test's own program is pith, with all that is built into it.
func TestNoSolutionIsInTheProgram(t *testing.T) {
	d := newDesk(t)
	path, err := os.Executable()
	d.must(err)
	program, err := os.ReadFile(path)
	d.must(err)
	secret := regexp.MustCompile(`(?s)BEGIN (?:SOLUTION|HIDDEN)[^\n]*\n(.*?)\n[^\n]*END (?:SOLUTION|HIDDEN)`)
	eachLab(t, func(name, text string) {
		parts := secret.FindAllStringSubmatch(text, -1)
		if title := regexp.MustCompile(`# Lab .*`).FindString(text); len(parts) < 10 || !bytes.Contains(program, []byte(title)) {
			t.Errorf("%s has %d secret parts, or its handout %q is not built in", name, len(parts), title)
		}
		for _, part := range parts {
			longest := slices.MaxFunc(strings.Split(part[1], "\n"), func(a, b string) int { return len(a) - len(b) })
			if bytes.Contains(program, []byte(strings.TrimSpace(longest))) {
				t.Errorf("the program holds this from %s: %s", name, longest)
			}
		}
	})
}

func TestLabsGiveSolutionsEveryPointAndBlanksNone(t *testing.T) {
	t.Parallel()
	d := newDesk(t) // One workspace, so that the base model is trained once.
	eachLab(t, func(name, text string) {
		blank, err := notebooks.FS.ReadFile("handouts/" + name)
		d.must(err)
		d.write(name, text)
		d.write("solved.pith.md", text)
		d.write("lazy.pith.md", lazily(name, text))
		d.write("blank.pith.md", string(blank))
		graded := d.pith(0, "grade", name, "solved.pith.md", "lazy.pith.md", "blank.pith.md")
		rows, err := csv.NewReader(strings.NewReader(graded.stdout)).ReadAll()
		d.must(err)
		const total, outOf, reason = 1, 2, 3
		bySubmission := map[string][]string{}
		for _, row := range rows {
			bySubmission[strings.TrimSuffix(row[0], ".pith.md")] = row
		}
		points, allButBudget := strconv.Itoa(labs[name].points), strconv.Itoa(labs[name].points-budgetPoints)
		for submission, want := range map[string]string{"solved": points, "lazy": allButBudget, "blank": "0"} {
			if row := bySubmission[submission]; row == nil || row[total] != want || row[outOf] != points {
				t.Errorf("%s: %s should get %s of %s points, but has the row %q", name, submission, want, points, row)
			} else if submission == "lazy" && !strings.HasPrefix(row[reason], "failed: ") {
				t.Errorf("%s: the lazy answer should run, and miss the budget, but: %s", name, row[reason])
			}
		}
	})
}

// Another processor rounds differently, which changes a trained model about as much as another seed does.
func TestLabBudgetsHoldForOtherSeeds(t *testing.T) {
	if *labSeeds == 0 {
		t.Skip("takes about half a minute for each seed; give -lab-seeds")
	}
	folder := t.TempDir()
	fresh, measured := regexp.MustCompile(`(build_model\(.*?, data)\)`), regexp.MustCompile(`(?m)^(.*% accuracy|\w+\.weight ).*$`)
	eachLab(t, func(name, text string) {
		t.Run(name, func(t *testing.T) {
			d := desk{t, folder}
			for status, answered := range []string{text, lazily(name, text)} {
				for seed := 1; seed <= *labSeeds; seed++ {
					d.write(name, fresh.ReplaceAllString(answered, fmt.Sprintf("$1, seed=%d)", seed)))
					t.Logf("lazy %v, seed %d: %q", status == 1, seed, measured.FindAllString(d.pith(status, "run", name).stdout, -1))
				}
			}
		})
	})
}
