package data

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/testenv"
)

func TestIDXInEverySpelling(t *testing.T) {
	respell := func(pack bool, end string, pairs ...string) files {
		f := files{}
		for name, contents := range smallIDX {
			if pack {
				contents = gzipped(contents)
			}
			f[strings.NewReplacer(pairs...).Replace(name)+end] = contents
		}
		return f
	}
	both := respell(true, ".gz")
	maps.Copy(both, smallIDX)
	for name, f := range map[string]files{
		"plain":                 smallIDX,
		"gzip":                  respell(true, ".gz"),
		"unpacked by a browser": respell(false, ".gz"),
		"dots":                  respell(false, "", "-idx", ".idx"),
		"underscores":           respell(false, "", "-", "_"),
		"upper case":            respell(true, ".GZ", "train", "TRAIN", "images", "Images"),
		"prefix":                respell(true, ".gz", "train", "emnist-digits-train", "t10k", "emnist-digits-test"),
		"torchvision's layout":  both.under("MNIST/raw"),
		"hidden files":          smallIDX.with("._"+trainImages, []byte("x")).with(".ipynb_checkpoints/a", []byte("x")),
		"archive":               {"set.tgz": gzipped(smallIDX.under("set").tar())},
	} {
		t.Run(name, func(t *testing.T) {
			d := f.load(t, Request{Source: "."})
			same(t, "train", d.Train, wantTrain)
			same(t, "val", d.Val, wantTest)
			same(t, "classes", d.Classes, []string{"0", "1", "2"})
			noted(t, d, "own test part")
		})
	}
}

func TestOneIDXFileFindsItsPartner(t *testing.T) {
	d := smallIDX.load(t, Request{Source: trainLabels, Val: testImages})
	same(t, "train", d.Train, wantTrain)
	same(t, "val", d.Val, wantTest)
}

func TestColourIDX(t *testing.T) {
	d := smallIDX.with(testImages, idxFile(counting(0, 12), 2, 1, 2, 3)).load(t, Request{Val: testImages})
	same(t, "shape", d.Shape(), model.Shape{C: 3, H: 1, W: 2})
}

func TestCIFAR10(t *testing.T) {
	packed := files{"c.tar.gz": gzipped(smallCIFAR.with("._test_batch.bin", []byte("x")).under("./cifar-10-batches-bin").tar())}
	for source, f := range map[string]files{".": smallCIFAR, "c.tar.gz": packed, "c.tar": {"c.tar": smallCIFAR.tar()}} {
		d := f.load(t, Request{Source: source})
		same(t, "classes", d.Classes, smallClasses)
		same(t, "problems", d.Problems, nil)
		same(t, "training labels", d.Train.Labels, []int32{0, 1, 2, 2, 1, 0})
		same(t, "validation labels", d.Val.Labels, []int32{1, 2})
		same(t, "second row", d.Val.image(1)[32*3:][:9], []uint8{12, 22, 32, 12, 255, 32, 12, 22, 32})
	}
}

func TestCIFARBatchesGoByNumber(t *testing.T) {
	f := smallCIFAR.with("data_batch_10.bin", cifarFile(nil, 1)).with("data_batch_1 (copy).bin", cifarFile(nil, 1))
	d := f.with("batches.meta.txt", nil).load(t, Request{Source: "."})
	same(t, "labels", d.Train.Labels, []int32{0, 1, 2, 2, 1, 0, 1})
	same(t, "classes", d.Classes, numbers(10))
	noted(t, d, "no batch 3")
	noted(t, d, "batches.meta.txt is missing")
	noted(t, d, "only 3 of the 10 classes")
	same(t, "problems", d.Problems, []string{"data_batch_1 (copy).bin: skipped: it is not named like data_batch_1.bin or test_batch.bin"})
}

func TestCIFAR100TakesTheFineLabel(t *testing.T) {
	var names strings.Builder
	for i := range 100 {
		fmt.Fprintf(&names, "fine_%d\n", i)
	}
	f := files{
		"train.bin": cifarFile([]byte{19}, 99, 0), "test.bin": cifarFile([]byte{4}, 42),
		"fine_label_names.txt": []byte(names.String()), "coarse_label_names.txt": []byte("coarse\n"),
	}
	d := f.load(t, Request{Source: "."})
	same(t, "labels", d.Train.Labels, []int32{99, 0})
	same(t, "class", d.Classes[d.Val.Labels[0]], "fine_42")
	same(t, "pixel", d.Val.Pixels[:3], []uint8{52, 62, 72})
}

func TestSizeTellsCIFARLayoutsApart(t *testing.T) {
	f := files{"mine.bin": cifarFile(nil, 7), "yours.bin": cifarFile([]byte{1}, 77), "train.bin": cifarFile(nil, 3)}
	for name, want := range map[string]int32{"mine.bin": 7, "yours.bin": 77, "train.bin": 3} {
		same(t, name, f.load(t, Request{Val: name}).Val.Labels, []int32{want})
	}
}

func TestClassNamesAsEditorsSaveThem(t *testing.T) {
	utf16 := []byte{0xff, 0xfe}
	for _, r := range "cat\r\ndog\r\ncafé crème\r\n" {
		utf16 = append(utf16, byte(r), 0)
	}
	for _, text := range []string{
		"cat\r\ndog\r\ncafé crème", "cat\rdog\rcafé crème\r", "\ufeffcat\ndog\ncafé crème\n",
		"\n cat \n\n\tdog\u00a0\n \ncafé crème\n", "cat\ndog\ncafe\u0301 cre\u0300me\n", string(utf16),
	} {
		d := smallCIFAR.with("batches.meta.txt", []byte(text)).load(t, Request{Source: "."})
		same(t, fmt.Sprintf("%q", text), d.Classes, smallClasses)
	}
}

func TestBadFilesAreNamedWithTheCause(t *testing.T) {
	images, batch, archive := smallIDX[trainImages], smallCIFAR["data_batch_2.bin"], gzipped(smallCIFAR.tar())
	flipped := func(packed []byte) []byte {
		damaged := slices.Clone(packed)
		damaged[len(damaged)-6] ^= 1 // in gzip's checksum
		return damaged
	}
	names := func(text string) files { return smallCIFAR.with("batches.meta.txt", []byte(text)) }
	twice := smallCIFAR.under("a")
	maps.Copy(twice, smallCIFAR.under("b"))
	for _, c := range []struct {
		files files
		want  string
	}{
		{smallIDX.with(trainLabels, nil), "d/train-labels-idx1-ubyte is missing"},
		{smallIDX.with(testImages, nil), "d/t10k-images-idx3-ubyte is missing"},
		{smallIDX.with(trainLabels, nil).with(trainImages, nil), `d/train-images-idx3-ubyte is missing; to evaluate on what is there, use load_data(val="d")`},
		{smallIDX.with(trainImages, []byte{}), "d/train-images-idx3-ubyte: the file is empty"},
		{smallIDX.with(trainImages, idxFile(nil, 0, 2, 3)), "d/train-images-idx3-ubyte: the file is empty"},
		{smallIDX.with(trainImages, images[:2]), "d/train-images-idx3-ubyte: the file is truncated"},
		{smallIDX.with(trainImages, images[:10]), "d/train-images-idx3-ubyte: the file is truncated"},
		{smallIDX.with(trainImages, images[:40]), "d/train-images-idx3-ubyte: the file is truncated: it holds 4 of the 6"},
		{smallIDX.with(trainImages, gzipped(images)[:40]), "d/train-images-idx3-ubyte: the file is truncated"},
		{smallIDX.with(trainImages, flipped(gzipped(images))), "d/train-images-idx3-ubyte: gzip: invalid checksum"},
		{smallIDX.with(trainImages, slices.Concat(images, []byte{0})), "d/train-images-idx3-ubyte: it goes on after the 6"},
		{smallIDX.with(trainImages, []byte("<html>Not found")), `d/train-images-idx3-ubyte: this is not an IDX file: it starts with "<htm"`},
		{smallIDX.with(trainImages, []byte{0, 0, 0x0d, 3}), "reads only unsigned bytes"},
		{smallIDX.with(trainImages, idxFile(nil, 1<<31, 1<<31, 1<<31)), "from 1 to 120 million pixels"},
		{smallIDX.with(trainImages, smallIDX[trainLabels]), "d/train-images-idx3-ubyte: it has the shape [6]"},
		{smallIDX.with(trainLabels, images), "d/train-labels-idx1-ubyte: it has the shape [6 2 3]"},
		{smallIDX.with(trainLabels, smallIDX[testLabels]), "holds 6 images, but train-labels-idx1-ubyte holds 2 labels"},
		{smallIDX.with(testImages, idxFile(counting(0, 12), 2, 3, 2)), "d/t10k-images-idx3-ubyte holds images of the shape (1, 3, 2)"},
		{smallIDX.with("other-"+trainImages, images), "holds both other-train-images-idx3-ubyte and train-images-idx3-ubyte"},
		{smallIDX.with("test_batch.bin", batch), "holds both IDX"},
		{smallCIFAR.with("data_batch_2.bin", []byte{}), "d/data_batch_2.bin: the file is empty"},
		{smallCIFAR.with("data_batch_2.bin", batch[:4000]), "d/data_batch_2.bin: the file is truncated, or is not CIFAR-10 binary: record 2 has 927"},
		{files{"train.bin": cifarFile([]byte{0}, 1, 2)[:4000]}, "d/train.bin: the file is truncated, or is not CIFAR-100"},
		{files{"data_batch_1.bin": cifarFile(nil, 0, 10)}, "d/data_batch_1.bin: record 2 has the label 10"},
		{files{"test_batch.bin": batch}, "d/data_batch_1.bin is missing"},
		{files{"data_batch_1": batch}, "CIFAR's Python version"},
		{names("cat\ndog\n"), "record 3 has the label 2, but batches.meta.txt names only 2 classes"},
		{names("Classes\ncat\ndog\nowl\n"), `d/batches.meta.txt names 4 classes, starting with "Classes", but the labels count 3`},
		{names("cat\ndog\ncat\n"), `d/batches.meta.txt names the class "cat" twice`},
		{names("cat\ndog\ncaf\xe9\n"), "d/batches.meta.txt is not UTF-8"},
		{names(" \n"), "d/batches.meta.txt: the file is empty"},
		{files{"c.tar.gz": {}}, "d/c.tar.gz: the file is empty"},
		{files{"c.tar.gz": archive[:len(archive)/2]}, "d/c.tar.gz: the file is truncated"},
		{files{"c.tar.gz": flipped(archive)}, "d/c.tar.gz: gzip: invalid checksum"},
		{files{"c.tar": twice.tar()}, "d/c.tar: no data that Pith can read"},
		{files{"notes.txt": {}}, "d: no data that Pith can read"},
	} {
		_, err := Load(t.Context(), inside(t, c.files.under("d").write(t), Request{Source: "d"}))
		fails(t, err, c.want)
	}
}

// The first labels and the first pixel are those of the published set.
func TestRealCIFAR10(t *testing.T) {
	d, err := Load(t.Context(), Request{Source: testenv.CIFAR10(t)})
	check(t, err)
	var first []string
	for _, label := range d.Train.Labels[:5] {
		first = append(first, d.Classes[label])
	}
	same(t, "classes", first, []string{"frog", "truck", "truck", "deer", "automobile"})
	same(t, "pixel", d.Train.Pixels[:3], []uint8{59, 62, 63})
	same(t, "test labels", d.Val.Labels[:5], []int32{3, 8, 8, 0, 6})
}
