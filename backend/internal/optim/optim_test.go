package optim

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
)

func keyText(t *testing.T, o Options) string {
	text, err := json.Marshal(o.Key())
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestPlainSGDKeepsItsKey(t *testing.T) {
	o := Usual()
	o.Accumulate, o.DecayBiases = 1, true // neither changes anything
	if got := keyText(t, o); got != `{"optimizer":{"decay_all":true,"momentum":0.9,"name":"sgd","nesterov":false,"weight_decay":0.0005}}` {
		t.Error(got)
	}
}

func TestEveryFieldChangesTheKey(t *testing.T) {
	var o Options
	seen := map[string]string{keyText(t, o): "nothing"}
	var vary func(name string, v reflect.Value)
	vary = func(name string, v reflect.Value) {
		switch v.Kind() {
		case reflect.Struct:
			for i := range v.NumField() {
				vary(name+"."+v.Type().Field(i).Name, v.Field(i))
			}
			return
		case reflect.Bool:
			v.SetBool(true)
		case reflect.String:
			v.SetString("adam")
		case reflect.Slice:
			v.Set(reflect.ValueOf([]string{"stem"}))
		default:
			v.Set(reflect.ValueOf(2).Convert(v.Type()))
		}
		key := keyText(t, o)
		if seen[key] != "" {
			t.Errorf("%s has the key of %s", name, seen[key])
		}
		seen[key] = name
		v.SetZero()
	}
	vary("Options", reflect.ValueOf(&o).Elem())
}

func TestTheBackboneIsAllButTheHeads(t *testing.T) {
	if diff := cmp.Diff([]string{"stem", "excite", "mix", "narrow", "norm"}, Backbone(modeltest.Menagerie())); diff != "" {
		t.Error(diff)
	}
}

func TestSplitGivesTheLastGroupWhatIsLeft(t *testing.T) {
	for _, c := range []struct {
		groups int
		frozen []string
		want   string
	}{
		{3, nil, "3 map[depthwise:0 flat_norm:2 grouped:1 head:2 hidden:2 norm:1 shared_norm:0 side:2 stem:0 widen:1]"},
		{10, []string{"stem", "depthwise", "side"}, "4 map[flat_norm:2 grouped:1 head:3 hidden:2 norm:0 shared_norm:0 widen:0]"},
	} {
		groupOf, groups := Freezing{Groups: c.groups}.Split(modeltest.Tangle(), c.frozen)
		if got := fmt.Sprint(groups, groupOf); got != c.want {
			t.Errorf("%d groups: %s", c.groups, got)
		}
	}
}

func TestRandomLevelsHaveMindSporesShares(t *testing.T) {
	const updates = 150_000
	f := Freezing{Share: 0.3, Groups: 10}
	levels, counts := f.Levels(updates, 10, 7), make([]float64, 10)
	for _, level := range levels {
		counts[level]++
	}
	if levels[0] != 0 || math.Abs(counts[0]-0.7*updates) > 1 {
		t.Errorf("the first level is %d, and %g updates are whole", levels[0], counts[0])
	}
	for level := 1; level < 10; level++ {
		if want := 0.3 * updates * float64(10-level) / 45; math.Abs(counts[level]-want) > 4*math.Sqrt(want) {
			t.Errorf("level %d comes %g times, and not about %g", level, counts[level], want)
		}
	}
	if !slices.Equal(f.Levels(100, 10, 7), levels[:100]) || slices.Equal(f.Levels(100, 10, 8), levels[:100]) {
		t.Error("the levels should follow from the seed alone")
	}
}

func TestACycleTakesEachLevelInTurn(t *testing.T) {
	cycle := append(make([]uint8, 21), 1, 2, 3, 4, 5, 6, 7, 8, 9)
	if got := (Freezing{Share: 0.3, Cycle: true}).Levels(60, 10, 0); !slices.Equal(got, slices.Repeat(cycle, 2)) {
		t.Error(got)
	}
	// However many updates are frozen, the first layers get their turn.
	if got := (Freezing{Share: 0.9, Cycle: true}).Levels(6, 3, 0); !slices.Equal(got, []uint8{0, 1, 2, 0, 1, 2}) {
		t.Error(got)
	}
}

func TestDampingHalvesInTenEpochs(t *testing.T) {
	if got := (Curvature{Damping: 0.03, Decay: 0.5}).DampingAt(999, 100); got != 0.015 {
		t.Error(got)
	}
}

func TestInvert(t *testing.T) {
	block := []float32{2, 2, 2, 4} // halved and damped, (2 1; 1 3), whose inverse is (3 -1; -1 2)/5
	if Invert(block, 2, 0.5, 1, 10); modeltest.Distance(block, []float32{6, -2, -2, 4}, 0) > 1e-6 {
		t.Error(block)
	}
	for _, singular := range [][]float32{{0, 0, 0, 0}, {1e9, 1.001e9, 1.001e9, 1e9}} {
		if Invert(singular, 2, 1, 0, 1); slices.ContainsFunc(singular, model.NotFinite) || singular[0] <= 0 {
			t.Errorf("without damping, the inverse is %v", singular)
		}
	}
}
