package sparse

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dense returns a model whose only weights are those of the layer "fc", row by row.
func dense(inputs int, weights ...float32) *model.Model {
	m := modeltest.New(modeltest.Input(inputs, 1, 1), modeltest.Layer(model.Flatten, "flat", model.InputName), modeltest.Dense("fc", "flat", len(weights)/inputs))
	m.Weights["fc.weight"].F32 = weights
	return m
}

func sparsify(t *testing.T, m *model.Model, o Options) *model.Model {
	t.Helper()
	before := m.Hash()
	if o.Method == "" {
		o.Method = Methods[0]
	}
	sparse, _, err := Sparsify(t.Context(), m, o)
	must(t, err)
	same(t, "the model that was given", m.Hash(), before)
	return sparse
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s differs: %s", what, diff)
	}
}

var everywhere = Pattern{TwoOfFour: true}

// The tile is that of Paddle's documentation. Signs are added, and must not matter.
func TestTheMethodsKeepTheKnownSums(t *testing.T) {
	m := dense(4, 2, 8, -9, 9, -9, 1, 3, 9, 5, -6, 3, 9, 2, 4, -6, -9)
	for method, want := range map[string][2]float32{"mask_1d": {66, 8}, "mask_2d_greedy": {56, 7}, "mask_2d_best": {61, 8}} {
		var got [2]float32
		for _, x := range sparsify(t, m, Options{Pattern: everywhere, Method: method}).Weights["fc.weight"].F32 {
			if x != 0 {
				got[0], got[1] = got[0]+max(x, -x), got[1]+1
			}
		}
		same(t, "the sum and the count of "+method, got, want)
	}
	same(t, "the number of balanced choices", len(balanced()), 90)
	same(t, "a row of ties", sparsify(t, dense(4, 1, -1, 1, 1), Options{Pattern: everywhere}).Weights["fc.weight_mask"].I8, []int8{0, 0, 1, 1})
}

// The 3·2·5 rows end in half a tile, and most tiles straddle two places of the window.
func TestAConvolutionIsTheMatrixOfItsTransposedWeights(t *testing.T) {
	const outputs, inputs, height, width = 5, 8, 3, 2
	conv := modeltest.New(modeltest.Input(inputs, height, width),
		modeltest.Conv("conv", model.InputName, outputs, 1, model.Window{Size: [2]int{height, width}, Stride: [2]int{1, 1}}), modeltest.Layer(model.Flatten, "flat", "conv"))
	matrix := func(m *model.Model) (rows []float32) {
		for w := range width {
			for h := range height {
				for o := range outputs {
					for i := range inputs {
						rows = append(rows, m.Weights["conv.weight"].F32[((o*inputs+i)*height+h)*width+w])
					}
				}
			}
		}
		return rows
	}
	for _, method := range Methods {
		o := Options{Pattern: everywhere, Method: method}
		sparse := sparsify(t, conv, o)
		got, padded := matrix(sparse), append(matrix(conv), make([]float32, 2*inputs)...)
		same(t, method, got, sparsify(t, dense(inputs, padded...), o).Weights["fc.weight"].F32[:len(got)])
		for four := range slices.Chunk(got, 4) {
			if (&model.Tensor{F32: four}).Zeros() < 2 {
				t.Fatalf("%s keeps %v", method, four)
			}
		}
		same(t, method+", done twice,", sparsify(t, sparse, o).Hash(), sparse.Hash())
		same(t, "the pattern", Describe(sparse)[0].Pattern, TwoOfFour)
	}
}

func TestSharesAndMasks(t *testing.T) {
	m := dense(5, 3, -1, 1, 0, -7, 1, 2, 9, -8, 4)
	given := &model.Tensor{Shape: []int{2, 5}, I8: []int8{1, 1, 1, 1, 1, 1, 1, 0, 0, 1}}
	masked := sparsify(t, m, Options{ByLayer: map[string]Pattern{"fc.weight": {Mask: given}}})
	for _, c := range []struct {
		from  *model.Model
		share float64
		want  []int8
	}{
		{m, 0.3, []int8{1, 0, 0, 0, 1, 1, 1, 1, 1, 1}},
		{m, 0.59, []int8{1, 0, 0, 0, 1, 0, 0, 1, 1, 1}},
		{m, math.Nextafter(1, 0), []int8{0, 0, 0, 0, 0, 0, 0, 1, 0, 0}},
		{masked, 0.1, given.I8},
		{masked, 0.2, given.I8}, // and not the weight that merely happens to be zero
		{masked, 0.4, []int8{1, 0, 1, 0, 1, 1, 1, 0, 0, 1}},
	} {
		same(t, "the mask", sparsify(t, c.from, Options{Pattern: Pattern{Share: c.share}}).Weights["fc.weight_mask"].I8, c.want)
	}
	same(t, "the weights", masked.Weights["fc.weight"].F32, []float32{3, -1, 1, 0, -7, 1, 2, 0, 0, 4})
	same(t, "the model at a share of zero", sparsify(t, m, Options{}).Hash(), m.Hash())
	hundred := dense(100, slices.Repeat([]float32{1}, 100)...)
	same(t, "0.29 of 100", Describe(sparsify(t, hundred, Options{Pattern: Pattern{Share: 0.29}}))[0].Zeros, 29)
}

func TestTheLongestNameCountsAndSkipWins(t *testing.T) {
	m := modeltest.New(modeltest.Input(4, 1, 1), modeltest.Layer(model.Flatten, "flat", model.InputName),
		modeltest.Dense("a.1", "flat", 4), modeltest.Dense("a.2", "a.1", 4), modeltest.Dense("a.3", "a.2", 4), modeltest.Dense("ab", "a.3", 4))
	var got []int
	for _, row := range Describe(sparsify(t, m, Options{ByLayer: map[string]Pattern{"a": everywhere, "a.2.weight": {Share: 0.25}}, Skip: model.Names{"a.3"}})) {
		got = append(got, row.Zeros)
	}
	same(t, "the count of zeros", got, []int{8, 4, 0, 0})
}

func TestEveryKindOfGraphStaysValid(t *testing.T) {
	for _, m := range []*model.Model{modeltest.Tangle(), modeltest.Menagerie()} {
		for _, p := range []Pattern{everywhere, {Share: 0.8}} {
			for bits := 1; bits <= MostBits; bits++ {
				shared, _, err := Cluster(t.Context(), m, bits, nil)
				must(t, err)
				both, _, err := Cluster(t.Context(), sparsify(t, m, Options{Pattern: p}), bits, nil)
				must(t, err)
				for _, out := range []*model.Model{both, sparsify(t, shared, Options{Pattern: p})} {
					for _, row := range Describe(out) {
						if row.Centres < 1 || row.Centres > max(1<<bits, 3) || (!p.TwoOfFour || row.Inputs%4 == 0) && row.Zeros < row.Weights/2 {
							t.Errorf("with %d bits and %+v, a layer is %+v", bits, p, row)
						}
					}
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	m, integer := dense(4, 1, 2, 3, 4), dense(4, 1, 2, 3, 4)
	integer.Input.Grid = &model.Grid{Scale: 1}
	mask := func(shape []int, values ...int8) map[string]Pattern {
		return map[string]Pattern{"fc": {Mask: &model.Tensor{Shape: shape, I8: values}}}
	}
	refusal := func(_ *model.Model, _ []string, err error) error { return err }
	with := func(o Options) error {
		o.Method = Methods[0]
		return refusal(Sparsify(t.Context(), m, o))
	}
	for want, err := range map[string]error{
		"sparsify the float or fake-quantized one": refusal(Sparsify(t.Context(), integer, Options{})),
		"cluster the float or fake-quantized one":  refusal(Cluster(t.Context(), integer, 4, nil)),
		"bits must be from 1 to 8":                 refusal(Cluster(t.Context(), m, 9, nil)),
		"method must be one of mask_1d":            refusal(Sparsify(t.Context(), m, Options{Method: "best"})),
		`skip names "fc2"`:                         with(Options{Skip: model.Names{"fc2"}}),
		"skip leaves no layer":                     with(Options{Skip: model.Names{"fc"}}),
		`pattern names "fc.bias"`:                  with(Options{ByLayer: map[string]Pattern{"fc.bias": {}}}),
		"names the layer fc twice":                 with(Options{ByLayer: map[string]Pattern{"fc": {}, "fc.weight": {}}}),
		"but not including, 1":                     with(Options{Pattern: Pattern{Share: 1}}),
		"which is [1 4], not [4]":                  with(Options{ByLayer: mask([]int{4}, 1, 1, 0, 0)}),
		"a mask of 0 and 1":                        with(Options{ByLayer: mask([]int{1, 4}, 1, 2, 0, 0)}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}
