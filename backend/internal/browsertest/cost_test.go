package browsertest

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"pith/backend/internal/pagetest"
	"pith/backend/protocol"
)

// socketPage is a page without a browser.
type socketPage struct {
	testing.TB
	*pagetest.Page
}

func dialSocket(s *served) *socketPage {
	p := &socketPage{s.t, new(pagetest.Page)}
	must(s.t, p.Open(&url.URL{Host: s.address.Host, RawQuery: s.address.RawQuery}, "my notes.pith.md"))
	s.t.Cleanup(p.Close)
	return p
}

func (p *socketPage) until(done func() bool) {
	p.Helper()
	must(p.TB, p.Until(done))
}

func (p *socketPage) cell(i int) protocol.CellState { return p.State.Cells[p.Cells()[i].ID] }

// start runs a cell, with a value for the parameter seed, and waits until it has begun.
func (p *socketPage) start(i, seed int) {
	last := p.cell(i).Run
	p.Send(protocol.Command{Action: protocol.ActionSetParam, Name: "seed", Value: fmt.Sprint(seed)})
	p.Send(protocol.Command{Action: protocol.ActionRun, Cell: p.Cells()[i].ID})
	p.until(func() bool { return p.cell(i).Run != last })
}

// finish waits for a cell to end in some way, and returns the seconds that it took.
func (p *socketPage) finish(i int, want protocol.Status) float64 {
	p.Helper()
	p.until(func() bool { return p.cell(i).Status != protocol.Running })
	if p.cell(i).Status != want {
		p.Fatalf("the cell is %s, with the outputs %v", p.cell(i).Status, p.Outputs[p.Cells()[i].ID])
	}
	return p.cell(i).Seconds
}

// BenchmarkOpenTab trains by turns with no tab and with one that shows the curve. It reports the median ratio of the
// times.
func BenchmarkOpenTab(b *testing.B) {
	chromium := startBrowser(b)
	s := serveNotebook(b, cells(`data = load_data("fashion-mini")`+"\n"+
		`m = train(build_model("resnet20", data), data, epochs=3, batch=32, seed=param("seed", 0))`))
	driver, seed := dialSocket(s), 0
	driver.Send(driver.SetHidden(true))
	train := func(watched bool) float64 {
		if watched {
			p := openTab(chromium, b, s.address).toFront()
			defer p.close()
			p.await(`button("Run all") && all(".charts").length > 0 && !document.hidden`)
			time.Sleep(2 * time.Second) // The browser goes on compiling the page for a while.
		}
		seed++
		driver.start(0, seed)
		return driver.finish(0, protocol.Done)
	}
	train(false)
	var ratios []float64
	for b.Loop() { // The order cancels a steady drift in the machine's speed.
		without, with := train(false), train(true)
		with, without = with+train(true), without+train(false)
		ratios = append(ratios, with/without)
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "with/without")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkInterrupt interrupts cells a while after they began. It reports the longest wait until a page is told that
// the cell has stopped, and the longest until the next cell has run, which includes saving and bringing values back.
func BenchmarkInterrupt(b *testing.B) {
	const setup = `small, large = load_data("fashion-mini"), synthetic_data((3, 224, 224), 10, 64)` + "\n" +
		`lenet, resnet = train(build_model("lenet", small), small), build_model("resnet50", large)`
	for _, c := range []struct {
		name, source string
		// The interrupt comes this long after so many steps.
		after time.Duration
		steps int64
	}{
		{"loop", "while True:\n    pass", 200 * time.Millisecond, 0},
		{"built-in", "max(range(1 << 60))", 200 * time.Millisecond, 0},
		{"data", `synthetic_data((3, 224, 224), 10, 8000 + param("seed", 0))`, 100 * time.Millisecond, 0},
		{"short-steps", `train(lenet, small, epochs=10000, seed=param("seed", 0))`, time.Second, 0},
		{"compiling", `train(resnet, large, epochs=100, batch=16, seed=param("seed", 0))`, 400 * time.Millisecond, 0},
		{"long-steps", `train(resnet, large, epochs=100, batch=16, seed=param("seed", 0))`, 500 * time.Millisecond, 1},
		{"compress", `compress(lenet, small, max_drop=0.5 + param("seed", 0) / 1000)`, time.Second, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := dialSocket(serveNotebook(b, cells(setup, c.source, "None")))
			p.start(0, 0)
			p.finish(0, protocol.Done)
			var stopped, ready time.Duration
			for seed := 0; b.Loop(); seed++ {
				p.start(1, seed)
				p.until(func() bool { return p.cell(1).Progress.Done >= c.steps })
				time.Sleep(c.after)
				asked := time.Now()
				p.Send(protocol.Command{Action: protocol.ActionInterrupt})
				p.finish(1, protocol.Interrupted)
				stopped = max(stopped, time.Since(asked))
				p.start(2, seed)
				p.finish(2, protocol.Done)
				ready = max(ready, time.Since(asked))
			}
			b.ReportMetric(stopped.Seconds(), "s-to-stop")
			b.ReportMetric(ready.Seconds(), "s-to-next-cell")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkBesideALargeOutput reports the longest that the server takes to confirm a key, and to run a small cell, just
// after another cell has shown a million rows.
func BenchmarkBesideALargeOutput(b *testing.B) {
	p := dialSocket(serveNotebook(b, cells(`table([{"x": i, "y": i / 7} for i in range(1000000)])`, "None")))
	var key, cell time.Duration
	for b.Loop() {
		p.start(0, 0)
		p.finish(0, protocol.Done)
		p.until(func() bool { return len(p.Outputs[p.Blocks[0].ID]) > 0 })
		for range 20 {
			began := time.Now()
			must(b, p.Set(p.Blocks[1].ID, p.Blocks[1].Source+" "))
			p.until(func() bool { return !p.Pending() })
			key, began = max(key, time.Since(began)), time.Now()
			p.start(1, 0)
			p.finish(1, protocol.Done)
			cell = max(cell, time.Since(began))
		}
	}
	if rows := p.Outputs[p.Blocks[0].ID][0].Table.Rows(); rows != 1_000_000 {
		b.Fatalf("%d rows were shown", rows)
	}
	b.ReportMetric(key.Seconds(), "s-for-a-key")
	b.ReportMetric(cell.Seconds(), "s-for-a-cell")
	b.ReportMetric(0, "ns/op")
}
