package data

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"pith/backend/internal/model"
)

var (
	le        = binary.LittleEndian
	rampShape = model.Shape{C: 3, H: 8, W: 8}
)

// ramp returns a smooth colour image, with its values in the order that the letters of h, w and c give, slowest first.
func ramp(order string, label int) (values []uint8) {
	sides, at := map[byte]int{'h': 8, 'w': 8, 'c': 3}, map[byte]int{}
	for at[order[0]] = range sides[order[0]] {
		for at[order[1]] = range sides[order[1]] {
			for at[order[2]] = range sides[order[2]] {
				values = append(values, uint8(label+2+at['w']+3*at['h']+90*at['c']))
			}
		}
	}
	return values
}

func ramps(labels ...int32) *Images {
	s := &Images{Shape: rampShape, Labels: labels}
	for _, label := range labels {
		s.Pixels = append(s.Pixels, ramp("hwc", int(label))...)
	}
	return s
}

// matFile holds a ramp for each label, in SVHN's layout. The label 10 has the ramp of 0.
func matFile(compressed bool, labels ...int) []byte {
	element := func(kind uint32, data []byte) []byte {
		if len(data) <= 4 {
			return append(le.AppendUint32(nil, kind|uint32(len(data))<<16), append(data, 0, 0, 0)[:4]...)
		}
		return slices.Concat(le.AppendUint32(le.AppendUint32(nil, kind), uint32(len(data))), data, make([]byte, -len(data)&7))
	}
	variable := func(name string, kind uint32, values []byte, sides ...int32) []byte {
		dims, _ := binary.Append(nil, le, sides)
		matrix := element(14, slices.Concat(element(6, make([]byte, 8)), element(5, dims), element(1, []byte(name)), element(kind, values)))
		if !compressed {
			return matrix
		}
		var packed bytes.Buffer
		w := zlib.NewWriter(&packed)
		_, _ = w.Write(matrix)
		_ = w.Close()
		return element(15, packed.Bytes())[:8+packed.Len()]
	}
	var x, y []byte
	for _, label := range labels {
		x, y = append(x, ramp("cwh", label%10)...), le.AppendUint64(y, math.Float64bits(float64(label)))
	}
	n := int32(len(labels))
	return slices.Concat(make([]byte, 124), []byte("\x00\x01IM"), variable("about", 2, []byte{1}, 1, 1), variable("X", 2, x, 8, 8, 3, n), variable("y", 9, y, n, 1))
}

func TestMAT(t *testing.T) {
	d := files{"train_32x32.mat": matFile(true, 10, 1, 9), "test_32x32.mat": matFile(false, 2), "extra_32x32.mat": {}}.load(t, Request{Source: "."})
	same(t, "train", d.Train, ramps(0, 1, 9))
	same(t, "val", d.Val, ramps(2))
	noted(t, d, "the label 10 is taken as the digit 0")
	skipped(t, d, "extra_32x32.mat: skipped")
	same(t, "with a label 0", files{"a.mat": matFile(false, 0, 10)}.load(t, Request{Val: "a.mat"}).Val.Labels, []int32{0, 10})
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

// ofFeature is an entry of a record, with a list of a kind from 1 to 5: bytes, float, double, int32 and int64.
func ofFeature(name string, kind protowire.Number, values ...uint8) []byte {
	var list []byte
	for _, v := range values {
		list = append(list, [][]byte{
			1: {v}, 2: le.AppendUint32(nil, math.Float32bits(float32(v))), 3: le.AppendUint64(nil, math.Float64bits(float64(v))),
			4: protowire.AppendVarint(nil, uint64(v)), 5: protowire.AppendVarint(nil, uint64(v)),
		}[kind]...)
	}
	return field(1, slices.Concat(field(1, []byte(name)), field(2, field(kind, field(1, list)))))
}

func ofRecord(features ...[]byte) []byte {
	record := slices.Concat(features...)
	return append(le.AppendUint64(nil, uint64(len(record))), record...)
}

func ofPart(order string, kind protowire.Number, labels ...uint8) (part []byte) {
	for _, label := range labels {
		part = append(part, ofRecord(ofFeature("images", kind, ramp(order, int(label))...), ofFeature("labels", 4, label))...)
	}
	return part
}

func TestOFRecordOfPixels(t *testing.T) {
	same(t, "the test's own writer", fmt.Sprintf("%x", ofRecord(ofFeature("labels", 4, 7))), "11000000000000000a0f0a066c6162656c73120522030a0107")
	for kind := range protowire.Number(5) {
		for _, order := range []string{"chw", "hwc"} {
			f := files{"train/part-9": ofPart(order, kind+1, 0, 1), "train/part-10": ofPart(order, kind+1, 2), "test/part-00000": ofPart(order, kind+1, 1)}
			d := f.load(t, Request{Source: "."})
			same(t, "train", d.Train, ramps(0, 1, 2))
			same(t, "val", d.Val, ramps(1))
			noted(t, d, "train has no part 0")
		}
	}
	meta := []byte(`{"num_classes": 5, "image_shape": [1, 12, 16], "rgb_mean": [1.5]}`)
	d := files{"test/part-0": ofPart("chw", 2, 1), "meta.json": meta}.load(t, Request{Val: "test"})
	same(t, "with meta.json", d.Val, &Images{Shape: model.Shape{C: 1, H: 12, W: 16}, Pixels: ramp("chw", 1), Labels: []int32{1}})
	same(t, "classes", d.Classes, numbers(5))
}

func TestOFRecordOfPictures(t *testing.T) {
	f := photoFolders("", "a")
	record := func(contents []byte, label uint8) []byte {
		return ofRecord(ofFeature("height", 4, 9), ofFeature("encoded", 1, contents...), ofFeature("class/label", 4, label))
	}
	f["part-00000"] = slices.Concat(record(f["a/1.png"], 3), record(f["a/1.png"][:99], 0), ofRecord([]byte{0xff}))
	f["part-00001"] = record(f["a/2.png"], 1)
	for range 3 {
		d := f.load(t, Request{Val: ".", Size: eight})
		same(t, "images", d.Val, &Images{Shape: eightInput.Shape, Pixels: f.seenBy(t, eightInput, "a/1.png", "a/2.png"), Labels: []int32{3, 1}})
		skipped(t, d, "part-00000, record 3: skipped: it is damaged", "part-00000, record 2: skipped: the file ends before")
		mapAll(t)
	}
}

// dubheJSON holds a ramp for each label, divided by a scale, and then whatever more says.
func dubheJSON(scale float64, more string, labels ...int) []byte {
	rows := make([][]float64, len(labels))
	for i, label := range labels {
		for _, v := range ramp("chw", label) {
			rows[i] = append(rows[i], float64(v)/scale)
		}
	}
	data, _ := json.Marshal(rows)
	list, _ := json.Marshal(labels)
	return fmt.Appendf(nil, `{"about": {"data": [1]}, "name": "label", "data": %s, "label": %s%s}`, data, list, more)
}

func TestDubhesJSON(t *testing.T) {
	for _, scale := range []float64{1, 255} {
		f := files{"train.json": dubheJSON(scale, `, "shape": [3, 8, 8]`, 0, 1), "test.json": append([]byte("\ufeff"), dubheJSON(scale, "", 1)...)}
		d := f.load(t, Request{Source: "."})
		same(t, "train", d.Train, ramps(0, 1))
		same(t, "val", d.Val, ramps(1))
		same(t, "scaling is noted", strings.Contains(strings.Join(d.Notes, ""), "multiplied by 255"), scale == 255)
	}
	f := files{"train.json": dubheJSON(1, `, "shape": [1.0, 12, 16]`, 0), "test.json": dubheJSON(1, "", 1)}
	same(t, "the training file's shape", f.load(t, Request{Val: "test.json"}).Shape(), model.Shape{C: 1, H: 12, W: 16})

	d := files{"a.json": []byte(`{"data": [[9,2,3,4], [1,2,3], [1,null,3,4], [1,2,3,-4], [5,6,7,8]], "label": ["b", "b", "b", "b", "a"]}`)}.load(t, Request{Val: "a.json"})
	same(t, "images", d.Val, &Images{Shape: model.Shape{C: 1, H: 2, W: 2}, Pixels: []uint8{9, 2, 3, 4, 5, 6, 7, 8}, Labels: []int32{1, 0}})
	skipped(t, d, "a.json, image 3: skipped: it is not a flat list", "a.json, image 2: skipped: it has 3 values", "a.json, image 4: skipped: it has the value -4")
}

// huggingFace returns the files that testdata/columns.py wrote with PyArrow. Row i has a grey picture of 3x2 pixels
// that counts from 6i.
func huggingFace(t testing.TB, name string) []byte {
	contents, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func TestHuggingFace(t *testing.T) {
	parquet, arrow := huggingFace(t, "features.parquet"), huggingFace(t, "features.arrow")
	for name, f := range map[string]files{
		"repository": {"README.md": {1}, "data/train-00000-of-00002.parquet": parquet, "data/train-00001-of-00002.parquet": parquet, "data/test-00000-of-00001.parquet": parquet},
		"save_to_disk": {
			"dataset_dict.json": {1}, "train/data-00000-of-00002.arrow": arrow, "train/data-00001-of-00002.arrow": arrow,
			"train/cache-1f.arrow": {1}, "train/state.json": {1}, "test/data-00000-of-00001.arrow": arrow,
		},
	} {
		d := f.load(t, Request{Source: "."})
		same(t, name, d.Val, &Images{Shape: wantTrain.Shape, Pixels: counting(0, 18), Labels: []int32{2, 0, 1}})
		same(t, "train", d.Train.Labels, []int32{2, 0, 1, 2, 0, 1})
		same(t, "classes", d.Classes, []string{"owl", "cat", "dog", "hen"})
		same(t, "an unlabelled row and one without bytes in each file", len(d.Problems), 6)
	}
	for _, name := range []string{"plain.parquet", "plain.arrow"} {
		d := files{name: huggingFace(t, name)}.load(t, Request{Val: name})
		same(t, name, d.Val, &Images{Shape: wantTrain.Shape, Pixels: counting(0, 18), Labels: []int32{1, 0, 1}})
		same(t, "classes", d.Classes, []string{"cat", "dog"})
	}
	noted(t, files{"train-00001-of-00003.parquet": parquet}.load(t, Request{Val: "."}), "is one of 3 files, of which 1 are there")
}

func TestBadRecordsAreNamedWithTheCause(t *testing.T) {
	mat, part := matFile(true, 1, 2), ofPart("chw", 2, 1, 2)
	for want, f := range map[string]files{
		"train.mat: the file is truncated":              {"train.mat": mat[:len(mat)-30]},
		"train.mat: this is not a little-endian":        {"train.mat": slices.Concat(mat[:124], []byte("\x00\x02IM"))},
		"it lacks the variable X or y":                  {"train.mat": mat[:128]},
		"part-0: the file is truncated: record 2":       {"part-0": part[:len(part)-1]},
		"part-0: this is not an OFRecord file":          {"part-0": []byte("some other text")},
		"record 1 has 5 values, which make no square":   {"part-0": ofRecord(ofFeature("images", 2, 1, 2, 3, 4, 5), ofFeature("labels", 4, 1))},
		"part-0: the images have no labels":             {"part-0": ofRecord(ofFeature("images", 2, 1, 2, 3, 4))},
		"meta.json: it gives the shape (0, 1, 1)":       {"part-0": part, "meta.json": []byte(`{"image_shape": [0, 1, 1]}`)},
		"train.json: the file is truncated":             {"train.json": dubheJSON(1, "", 1)[:99]},
		"train.json holds 1 images, but 2 labels":       {"train.json": []byte(`{"data": [[1]], "label": [1, 2]}`)},
		"train.json: it is not valid JSON, in the item": {"train.json": []byte(`{"data": [[NaN]], "label": [1]}`)},
		"Pith standardises them itself":                 {"train.json": []byte(`{"data": [[-1.2, 0, 0, 2]], "label": [1]}`)},
		"train.parquet: the file is truncated or dama":  {"train.parquet": huggingFace(t, "features.parquet")[:999]},
		"train.arrow: the file is truncated or damage":  {"train.arrow": huggingFace(t, "features.arrow")[:1500]},
		"unpack the .zip file":                          {"photos.zip": {1}},
	} {
		_, err := Load(t.Context(), inside(t, f.write(t), Request{Source: "."}))
		fails(t, err, want)
	}
}

// Arrow's readers may hang, or ask for all the memory, after a wrong byte or two, such as these.
func TestDamagedColumnsFail(t *testing.T) {
	for name, places := range map[string]map[int]byte{"features.parquet": {527: 0, 1225: 255}, "plain.arrow": {55: 127, 964: 127}} {
		contents := huggingFace(t, name)
		for place, value := range places {
			contents[place] = value
		}
		_, err := Load(t.Context(), inside(t, files{name: contents}.write(t), Request{Val: name}))
		fails(t, err, name+": the file is truncated or damaged")
	}
}

// Whatever a file holds, Load gives an error or data that is whole.
func FuzzFormats(f *testing.F) {
	names := []string{trainImages, "train.mat", "part-0", "train.json", "train.parquet", "train.arrow", "train.csv", "set.tar", "test_batch.bin", "train.txt", trainLabels}
	for i, contents := range [][]byte{
		smallIDX[trainImages], matFile(false, 1), ofPart("chw", 4, 1), dubheJSON(1, `, "shape": [3, 8, 8]`, 1),
		huggingFace(f, "features.parquet"), huggingFace(f, "features.arrow"), []byte(pixelTable), smallIDX.tar(),
		cifarFile(nil, 1), []byte("a b.png 1\n\"c.png\" 2\n"), smallIDX[trainLabels],
	} {
		f.Add(uint8(i), contents)
	}
	f.Fuzz(func(t *testing.T, kind uint8, contents []byte) {
		name := names[int(kind)%len(names)]
		d, err := Load(t.Context(), inside(t, files{trainImages: smallIDX[trainImages], trainLabels: smallIDX[trainLabels]}.with(name, contents).write(t), Request{Val: name}))
		if err == nil && (len(pixelsOf(t, d.Val)) != d.Val.Count()*d.Shape().Len() || int(slices.Max(d.Val.Labels)) >= len(d.Classes)) {
			t.Errorf("got %d images of %v in %d classes", d.Val.Count(), d.Shape(), len(d.Classes))
		}
	})
}
