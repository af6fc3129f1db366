package onnximport

import (
	"errors"
	"maps"
	"math/rand/v2"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/kernels"
)

// encode writes a protobuf message from pairs of a field's number and its value.
func encode(pairs ...any) (m []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		id := protowire.Number(pair[0].(int))
		switch v := pair[1].(type) {
		case int:
			m = protowire.AppendVarint(protowire.AppendTag(m, id, protowire.VarintType), uint64(v))
		case []int:
			for _, number := range v {
				m = append(m, encode(int(id), number)...)
			}
		case string:
			m = protowire.AppendString(protowire.AppendTag(m, id, protowire.BytesType), v)
		case []byte:
			m = protowire.AppendBytes(protowire.AppendTag(m, id, protowire.BytesType), v)
		}
	}
	return m
}

// op returns a graph's node from "OUTPUT OPERATOR INPUT...", and pairs of an attribute's name and its value.
func op(text string, attributes ...any) []byte {
	words := strings.Fields(text)
	n := encode(2, words[0], 3, "to_"+words[0], 4, words[1])
	for _, input := range words[2:] {
		n = append(n, encode(1, input)...)
	}
	for pair := range slices.Chunk(attributes, 2) {
		id := attributeInts
		switch pair[1].(type) {
		case int:
			id = attributeI
		case string:
			id = attributeS
		}
		n = append(n, encode(5, encode(attributeName, pair[0], id, pair[1]))...)
	}
	return encode(1, n)
}

func list(name string, values ...int) []byte {
	return encode(5, encode(8, name, 1, len(values), 2, typeInt64, 7, values))
}

func floats(name string, dims ...int) []byte {
	values := make([]float32, product(dims))
	for i := range values {
		values[i] = float32(1+i%5) / 4
	}
	return encode(5, encode(8, name, 1, dims, 2, typeFloat, 9, kernels.Cast[uint8](values)))
}

func elsewhere(name, location, offset string) []byte {
	return encode(5, encode(8, name, 1, 6, 2, typeFloat, 14, 1, 13, encode(1, "location", 2, location), 13, encode(1, "offset", 2, offset)))
}

// file returns a model whose graph takes x, of a shape in which zero is open, and gives y.
func file(opset int, shape []int, parts ...[]byte) []byte {
	var dims []byte
	for _, side := range shape {
		dims = append(dims, encode(1, encode(1, side))...)
	}
	ports := encode(11, encode(1, "x", 2, encode(1, encode(1, typeFloat, 2, dims))), 12, encode(1, "y"))
	return encode(8, encode(2, opset), 7, slices.Concat(append(parts, ports)...))
}

func usual(parts ...[]byte) []byte { return file(13, []int{0, 3, 4, 6}, parts...) }

func TestRefusalsNameTheCause(t *testing.T) {
	whole := export(t, modeltest.Tangle())
	added := [][]byte{op("a Add x w"), op("y Flatten a")}
	beside := func(name string) ([]byte, error) {
		if name != "data" {
			t.Errorf("%s was read", name)
		}
		return make([]byte, 30), nil
	}
	for want, content := range map[string][]byte{
		"the file is empty": nil,
		"truncated":         whole[:len(whole)/2],
		"not an ONNX file":  []byte("PK\x03\x04 a zip archive"),
		"git lfs pull":      []byte("version https://git-lfs.github.com/spec/v1"),
		"upgrade Pith":      slices.Concat(whole, encode(14, encode(1, formatKey, 2, "2"))),
		"opset 6":           file(6, []int{1, 4}, op("y Relu x")),
		`LSTM (node "to_a"), nor for TopK (node "`:               usual(op("a LSTM x"), op("b LSTM a"), op("y TopK b"), op("unread Det x")),
		`Conv (node "to_y"): its input "x" depends on the image`: usual(op("y Conv x x")),
		`ReduceMean (node "to_y"): it mixes the images`:          usual(op("y ReduceMean x", "axes", []int{0, 2, 3})),
		"the shape [1 3 4 6], but a classifier":                  usual(op("y Relu x")),
		"cannot become [1 70]":                                   usual(list("s", 1, 70), op("y Reshape x s")),
		`"later" comes from no earlier node`:                     usual(op("y Flatten later"), op("later Relu x"), op("z Relu x"), op("y Add y x")),
		"far more constants than it holds":                       usual(list("s", 1<<15, 1<<15), op("w ConstantOfShape s"), op("y Add x w")),
		"more than 10000 slices":                                 usual(list("s", 20_000), op("w ConstantOfShape s"), op("y Gather x w")),
		"no tensor can have the shape":                           usual(list("s", 1<<29, 1<<29), op("y Expand x s")),
		"has 0 bytes, but its shape [1000000000]":                usual(append(added, encode(5, encode(8, "w", 1, 1_000_000_000, 2, typeFloat)))...),
		`"../data", but external data must be`:                   usual(append(added, elsewhere("w", "../data", "0"))...),
		`"/data", but external data must be`:                     usual(append(added, elsewhere("w", "/data", "0"))...),
		"data is truncated":                                      usual(append(added, elsewhere("w", "./data", "8"))...),
		`cannot have the offset "-4"`:                            usual(append(added, elsewhere("w", "data", "-4"))...),
	} {
		if _, err := Read(content, Options{ReadBeside: beside}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
	barred := errors.New("barred")
	if _, err := Read(usual(append(added, elsewhere("w", "data", "0"))...), Options{ReadBeside: func(string) ([]byte, error) { return nil, barred }}); !errors.Is(err, barred) {
		t.Errorf("got the error %v", err)
	}
}

func TestInputsAndWhatIsLearned(t *testing.T) {
	graph := [][]byte{
		floats("mean", 3, 1, 1), floats("stem.weight", 2, 3, 1, 1), floats("gain", 2, 1, 1), floats("val_3"),
		op("a Sub x mean"), op("b Conv a stem.weight"), op("c Mul b gain"), op("d Mul c val_3"), op("y GlobalAveragePool d"),
	}
	described := slices.Concat(file(13, []int{0, 3, 0, 0}, graph...),
		encode(14, encode(1, "Image.BitmapPixelFormat", 2, "Bgr8"), 14, encode(1, "Image.NominalPixelRange", 2, "Normalized_1_1")))
	for size, shape := range map[[2]int]model.Shape{{}: {C: 3, H: 224, W: 224}, {20, 30}: {C: 3, H: 20, W: 30}} {
		result, err := Read(described, Options{Size: size})
		check(t, err)
		m, halves := result.Model, []float32{0.5, 0.5, 0.5}
		got := []any{m.Input, len(result.Notes) > 0, kinds(m), m.Layer("mean").Constant.Learned, m.Layer("gain").Constant.Learned, m.Layers[1].Name}
		want := []any{
			model.Input{Shape: shape, Resize: "crop", Color: "bgr", Mean: halves, Std: halves}, size == [2]int{},
			"arithmetic conv arithmetic function global_pool flatten", false, true, "stem",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
	for _, shape := range [][]int{{0, 784}, {1, 28, 28}, {5, 28, 28, 1}} {
		if result, err := Read(file(13, shape, op("y Flatten x")), Options{}); err != nil || result.Model.Input.Shape != (model.Shape{C: 1, H: 28, W: 28}) {
			t.Errorf("the input %v gives %+v, %v", shape, result, err)
		}
	}
}

// survive reads a file, which must give a model or an error, in bounded memory.
func survive(t *testing.T, content []byte) {
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(heap)
	before := heap[0].Value.Uint64()
	result, err := Read(content, Options{})
	metrics.Read(heap)
	if allocated := heap[0].Value.Uint64() - before; (result == nil) == (err == nil) || allocated > 1<<30 {
		t.Errorf("got %v and %v, with %d bytes allocated", result, err, allocated)
	}
}

func FuzzBytes(f *testing.F) {
	f.Add(export(f, modeltest.Menagerie()))
	f.Add(usual(floats("w", 2, 3, 2, 2), op("a Conv x w", "auto_pad", "SAME_LOWER"), op("b Flatten a"), op("y Softmax b")))
	f.Fuzz(survive)
}

// FuzzGraphs makes well-formed files of any operators, with any inputs and attributes. They reach much further than
// changed bytes do.
func FuzzGraphs(f *testing.F) {
	for seed := range 12 {
		f.Add(uint64(seed))
	}
	names := slices.Sorted(maps.Keys(operators))
	numbers := []int{0, 0, 1, 1, 1, 1, 2, 2, 3, 4, 6, -1, -1, -2, 24, 1 << 30, 1<<63 - 1, -1 << 63}
	attributes := strings.Fields("axis axes perm pads strides dilations kernel_shape group keepdims to size blocksize num_groups " +
		"starts ends split transA transB ceil_mode output_padding value_int value_ints start end")
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		some := func(from []int, most int) []int {
			picked := make([]int, r.IntN(most+1))
			for i := range picked {
				picked[i] = from[r.IntN(len(from))]
			}
			return picked
		}
		// A node stays if the graph can be read up to it, so that later nodes meet all sorts of values.
		parts, known := [][]byte{op("v Relu x")}, []string{"x", "v"}
		opset, shape := 7+r.IntN(18), []int{r.IntN(3), 3, 4, 6}
		for i := range 60 {
			name := strconv.Itoa(i)
			more := [][]byte{list("l"+name, some(numbers, 1<<r.IntN(4))...), floats("f"+name, some([]int{0, 1, 1, 1, 2, 3, 3, 4, 6}, 4)...)}
			text, settings := name+" "+names[r.IntN(len(names))], []any{}
			for j := range r.IntN(6) {
				choices := []string{known[r.IntN(len(known))], "l" + name, "f" + name}
				text += " " + choices[r.IntN(3)*min(j+r.IntN(4)/3, 1)]
			}
			for range r.IntN(12) {
				values := []any{numbers[r.IntN(len(numbers))], some(numbers, 4), some([]int{1, 2, 3}, 2)}
				settings = append(settings, attributes[r.IntN(len(attributes))], values[r.IntN(3)])
			}
			more = append(more, op(text, settings...))
			content := file(opset, shape, slices.Concat(parts, more, [][]byte{op("m Shape " + name), op("z Flatten x"), op("n Size m"), op("y Mul z n")})...)
			if _, err := Read(content, Options{}); err == nil {
				parts, known = append(parts, more...), append(known, name)
				survive(t, file(opset, shape, append(slices.Clone(parts), op("y Flatten "+name, "axis", 0))...))
			}
		}
	})
}
