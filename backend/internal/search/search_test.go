package search

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

// world is a Lab whose models follow formulas. Each trial takes ten seconds of its clock.
type world struct {
	// Pruning to less than the cliff loses accuracy, and so do 4 bits, unless they are trained.
	cliff, fourBits float64
	left            time.Duration
	fault           error
	tries, overhead int
}

func share(r Recipe) float64 {
	if r.KeepMACs > 0 {
		return r.KeepMACs
	}
	return (1 - r.Ratio) * (1 - r.Ratio)
}

func (w *world) measure(r Recipe) Candidate {
	bits := r.Bits
	if bits == 0 {
		bits = 32
	}
	c := Candidate{Recipe: r, Bytes: w.overhead + int(1000*share(r)*bits), MACs: int64(1e6 * share(r)), Milliseconds: share(r) * max(bits, 16)}
	c.Drop = max(0, 20*(w.cliff-share(r)))
	if r.Bits == 4 && r.Repair.Epochs == 0 {
		c.Drop += w.fourBits
	}
	c.Top1, c.RecallDrop = 90-c.Drop, 5*c.Drop
	return c
}

func (w *world) Left() time.Duration { return w.left }

func (w *world) Try(r Recipe) (Candidate, error) {
	if w.tries, w.left = w.tries+1, w.left-10*time.Second; w.left < 0 {
		return Candidate{}, ErrTimeUp
	} else if w.fault != nil && share(r) < 1 {
		return Candidate{}, w.fault
	}
	return w.measure(r), nil
}

func (w *world) search(b Budget) ([]Candidate, bool, error) {
	return Run(Problem{Budget: b, Original: w.measure(Recipe{}), Images: 50000, ValImages: 1000, Classes: 10, ImagesPerSecond: 10000}, w)
}

var none = math.Inf(1)

func TestFindsTheCheapestModelWithinTheBudget(t *testing.T) {
	for _, cliff := range []float64{0.05, 0.3, 0.7} {
		for _, b := range []Budget{{0.5, none, none, Bytes}, {0.5, none, none, MACs}, {0.5, none, none, Latency}, {5, 0.5, none, Bytes}, {0.5, none, 3500, MACs}} {
			w := &world{cliff: cliff, fourBits: 2, left: time.Hour}
			tried, finished, err := w.search(b)
			if err != nil || !finished {
				t.Fatal(finished, err)
			}
			best, least := tried[b.Best(tried)], cliff-min(b.MaxDrop, b.MaxRecallDrop/5)/20
			if !b.Meets(best) || share(best.Recipe) > least*resolution*1.05 {
				t.Errorf("%+v: the best is %+v, but a share of %g meets it", b, best, least)
			}
			if narrow := best.Recipe.Bits == 4 && best.Recipe.Repair.Epochs > 0; b.Minimize == Bytes && !narrow || best.Recipe.Bits == 0 {
				t.Errorf("%+v: the best is %s", b, best.Recipe)
			}
			if w.tries != len(tried)-1 {
				t.Errorf("%d tries gave %d candidates", w.tries, len(tried)-1)
			}
		}
	}
}

func TestNearestMissIsCloseToBothLimits(t *testing.T) {
	b := Budget{0.5, none, 1000, Bytes}
	tried, _, err := (&world{cliff: 0.3, left: time.Hour}).search(b)
	if nearest := tried[b.Best(tried)]; err != nil || b.Meets(nearest) || nearest.Bytes > 1250 || nearest.Drop > 1.1 {
		t.Errorf("the nearest is %+v, %v", nearest, err)
	}
	if got := b.Misses(Candidate{Drop: 1.25, Bytes: 2000}); got != "loses 1.25 points, against max_drop=0.5, and takes 2,000 bytes, against max_bytes=1000" {
		t.Error(got)
	}
}

func TestSurvivesTheClockAndRefusalsOnly(t *testing.T) {
	b := Budget{0.5, none, none, Bytes}
	if tried, finished, err := (&world{left: 25 * time.Second}).search(b); err != nil || finished || len(tried) != 3 {
		t.Errorf("out of time: %d candidates, %v, %v", len(tried), finished, err)
	}
	if tried, finished, err := (&world{left: time.Hour, fault: ErrRefused}).search(b); err != nil || !finished || tried[b.Best(tried)].Recipe != (Recipe{Bits: 4}) {
		t.Errorf("refused: %+v, %v, %v", tried, finished, err)
	}
	fault := errors.New("interrupted")
	if _, _, err := (&world{left: time.Hour, fault: fault}).search(b); !errors.Is(err, fault) {
		t.Errorf("got %v", err)
	}
}

func TestTrainingFitsTheTime(t *testing.T) {
	s := search{Problem: Problem{Images: 50000, ValImages: 10000, Classes: 10, ImagesPerSecond: 1400}}
	for d, want := range map[time.Duration]Training{
		0:                 {Epochs: 1, Images: 1024, ValImages: 100},
		20 * time.Second:  {Epochs: 1, Images: 16384, ValImages: 100},
		160 * time.Second: {Epochs: 3},
		time.Hour:         {Epochs: 10},
	} {
		if got := s.training(d); got != want {
			t.Errorf("%v: got %+v, want %+v", d, got, want)
		}
	}
}

func TestRecipeText(t *testing.T) {
	r := Recipe{KeepMACs: 0.5, Tuning: Training{Epochs: 2}, Bits: 4, Repair: Training{Epochs: 1, Images: 2048, ValImages: 100}}
	want := []string{
		"small = prune(base, data, keep_macs=0.5)",
		"small = train(small, data, epochs=2, teacher=base, val_every=2)",
		"small = fake_quantize(small, data, weight_bits=4)",
		"small = train(small, data.sample(train=2048, val=100), epochs=1, teacher=base)",
		"small = freeze(small)",
	}
	names := Names{"base", "data", "small"}
	if got := r.Text(names); got != strings.Join(want, "\n") || (Recipe{}).Text(names) != "small = base" {
		t.Error(got)
	}
}

func TestTrainsNoShareThatCannotFit(t *testing.T) {
	// 4 bits take 1,500 bytes more than the first guess allows for.
	w := &world{cliff: 0.9, overhead: 1500, left: 3 * time.Minute}
	tried, finished, _ := w.search(Budget{0.5, none, 2000, Bytes})
	if !finished || len(tried) < 5 || slices.ContainsFunc(tried[4:], func(c Candidate) bool { return c.Recipe.Ratio < tried[3].Recipe.Ratio }) {
		t.Errorf("%v: it tried %+v", finished, tried)
	}
}
