package browsertest

import (
	"encoding/csv"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestACellSaysWhatItWaitsFor(t *testing.T) {
	browser, folder := startBrowser(t), t.TempDir()
	roster := filepath.Join(t.TempDir(), "roster.csv")
	must(t, os.WriteFile(roster, []byte("Name\nStudent A\nStudent B\nStudent C\n"), 0o666))
	s := serve(t, folder, "--class", roster, "--student-nice", "0", "--threads", "1")
	links, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(s.read(".pith-class/links.csv"), "\uFEFF"))).ReadAll()
	must(t, err)

	train := func(student int, seed string) *tab {
		link, err := url.Parse(links[student][len(links[student])-1])
		must(t, err)
		text := cells("data = load_data('fashion-mini')\ntrain(build_model('lenet', data), data, epochs=2000, seed=" + seed + ")")
		must(t, os.WriteFile(filepath.Join(folder, ".pith-class", "students", filepath.Base(link.Path), "n.pith.md"), []byte(text), 0o666))
		p := openTab(browser, t, link.JoinPath("notebook", "n.pith.md"))
		p.press("Run all")
		return p
	}
	first := train(1, "1")
	first.await(`points() > 0`)
	second := train(2, "2")
	first.await(`/Waiting.*Paused.*next in line.*turn in about \d+ s/s.test(text(".run-state"))`)
	first.screenshot("queue-paused")
	second.await(`points() > 0`)
	third := train(3, "1")
	third.await(`/Waiting.*Another notebook is making the same call/s.test(text(".run-state"))`)
	third.screenshot("queue-same-call")
}
