package data

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pith/backend/internal/model"
)

// noise returns a colour picture that its name decides.
func noise(name string, w, h int) *image.NRGBA {
	picture := image.NewNRGBA(image.Rect(0, 0, w, h))
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(name))), 0))
	for i := range picture.Pix {
		if picture.Pix[i] = uint8(random.Uint32()); i%4 == 3 {
			picture.Pix[i] = 255
		}
	}
	return picture
}

func pngFile(picture image.Image) []byte {
	var out bytes.Buffer
	_ = png.Encode(&out, picture) // it goes to memory
	return out.Bytes()
}

// photoFolders gives each class the pictures 1.png, of 30x20 pixels, and 2.png, of 16x32.
func photoFolders(folder string, classes ...string) files {
	f := files{}
	for _, class := range classes {
		for name, size := range map[string][2]int{"1.png": {30, 20}, "2.png": {16, 32}} {
			f[filepath.Join(folder, class, name)] = pngFile(noise(folder+class+name, size[0], size[1]))
		}
	}
	return f
}

var (
	eight      = [2]int{8, 8}
	eightInput = model.Input{Shape: model.Shape{C: 3, H: 8, W: 8}, Resize: "crop"}
)

// seenBy returns what a model sees of each file on its own.
func (f files) seenBy(t *testing.T, in model.Input, names ...string) (pixels []uint8) {
	t.Helper()
	for _, name := range names {
		s, err := ReadImage(f[name], in)
		check(t, err)
		pixels = append(pixels, s.Pixels...)
	}
	return pixels
}

func TestImageFoldersInEveryArrangement(t *testing.T) {
	clean := photoFolders("train", "cat", "crème").and(photoFolders("val", "cat", "crème"))
	renamed := func(pairs ...string) files {
		f := files{}
		for name, contents := range clean {
			f[strings.NewReplacer(pairs...).Replace(name)] = contents
		}
		return f
	}
	junk := []byte("x")
	for name, f := range map[string]files{
		"clean":             clean,
		"other part names":  renamed("train", "seg_Train", "val", "Testing"),
		"wrong extensions":  renamed("1.png", "1 (é).JPG", "2.png", "2"),
		"macOS accents":     renamed("val/crème", "val/cre\u0300me"),
		"nested":            renamed("cat/2", "cat/more/2").under("download/set"),
		"hidden":            clean.and(photoFolders("train", ".ipynb_checkpoints", "__MACOSX")).with("train/cat/._1.png", junk).with("val/cat/Thumbs.db", junk),
		"archive":           {"set.tar.gz": gzipped(clean.under("set").tar())},
		"unlabelled test":   clean.with("test/1.png", clean["val/cat/1.png"]),
		"a log and a table": clean.with("train.json", []byte(`DLLL {"step": 1}`)).with("summary.csv", []byte("epoch,loss\n1,2\n")),
	} {
		t.Run(name, func(t *testing.T) {
			d := f.load(t, Request{Source: ".", Size: eight})
			same(t, "classes", d.Classes, []string{"cat", "crème"})
			same(t, "labels", slices.Concat(d.Train.Labels, d.Val.Labels), []int32{0, 0, 1, 1, 0, 0, 1, 1})
			same(t, "pixels", pixelsOf(t, d.Val), clean.seenBy(t, eightInput, "val/cat/1.png", "val/cat/2.png", "val/crème/1.png", "val/crème/2.png"))
			skipped(t, d)
		})
	}
}

func TestFoldersWithoutParts(t *testing.T) {
	d := photoFolders("", "bus", "car", "train").load(t, Request{Source: "."})
	same(t, "classes", d.Classes, []string{"bus", "car", "train"})
	same(t, "shape", d.Shape(), model.Shape{C: 3, H: 224, W: 224})
	same(t, "val", d.Val.Labels, []int32{0, 1, 2})

	same(t, "classes", photoFolders("", "negative test", "positive test").load(t, Request{Source: ".", Size: eight}).Classes, []string{"negative test", "positive test"})

	d = photoFolders("", "10", "2", "1").load(t, Request{Source: ".", Size: eight})
	same(t, "classes", d.Classes, []string{"1", "2", "10"})
	noted(t, d, `the labels are 0 for "1", 1 for "2", 2 for "10"`)
	noted(t, photoFolders("", "Cat", "dog").with("list.csv", []byte("Cat/1.png,Cat\nCat/2.png,cat\ndog/1.png,cat")).load(t, Request{Val: "list.csv"}), `"Cat" and "cat" are two classes`)

	for _, f := range []files{photoFolders("", ""), photoFolders("", "train", "test")} {
		_, err := Load(t.Context(), inside(t, f.write(t), Request{Source: "."}))
		fails(t, err, "the images have no labels; put each class in a folder of its own")
	}
}

func TestPartsMatchClassesByName(t *testing.T) {
	train := photoFolders("train", "a", "b", "c")
	same(t, "a class is missing", train.and(photoFolders("val", "b", "c")).load(t, Request{Source: ".", Size: eight}).Val.Labels, []int32{1, 1, 2, 2})
	same(t, "one class", train.and(photoFolders("val", "c")).load(t, Request{Source: ".", Size: eight}).Val.Labels, []int32{2, 2})

	root := train.and(photoFolders("val", "b", "c", "d")).write(t)
	check(t, os.Mkdir(filepath.Join(root, "val/a"), 0o755))
	for _, r := range []Request{{Source: ".", Size: eight}, {Source: "train", Val: "val", Size: eight}} {
		d, err := Load(t.Context(), inside(t, root, r))
		check(t, err)
		same(t, "classes", d.Classes, []string{"a", "b", "c"})
		same(t, "labels", d.Val.Labels, []int32{1, 1, 2, 2})
		noted(t, d, `val has classes that train lacks ("d")`)
		noted(t, d, "val/a holds no pictures")
		skipped(t, d, `val/d/1.png: skipped: the training images have no class "d"`, "val/d/2.png")
	}

	d := photoFolders("train", "1", "2").and(photoFolders("val", "0", "1")).load(t, Request{Source: ".", Size: eight})
	same(t, "numbers are names too", d.Val.Labels, []int32{0, 0})
	skipped(t, d, "val/0/1.png", "val/0/2.png")

	d = train.and(photoFolders("val", "b")).and(photoFolders("test", "c")).load(t, Request{Source: ".", Test: ".", Size: eight})
	same(t, "three parts", slices.Concat(d.Val.Labels, d.Test.Labels), []int32{1, 1, 2, 2})
}

func TestUnreadablePicturesAreListedAndStopNothing(t *testing.T) {
	var whole bytes.Buffer
	check(t, jpeg.Encode(&whole, noise("", 64, 64), nil))
	unequal := slices.Clone(whole.Bytes()) // 2x2, 1x1 and 1x2
	unequal[bytes.Index(unequal, []byte("\xff\xc0"))+17] = 0x12
	clean := photoFolders("", "0", "1", "2", "3", "4", "5", "6", "7", "8")
	root := clean.and(files{
		"0/empty.jpg": {}, "0/half.jpg": whole.Bytes()[:whole.Len()/2], "1/huge.gif": []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"),
		"1/notes.txt": []byte("hello"), "2/unequal.jpg": unequal, "loose.png": clean["0/1.png"],
	}).write(t)
	check(t, os.Symlink("nowhere", filepath.Join(root, "3/broken.png")))
	check(t, os.Symlink("..", filepath.Join(root, "4/loop")))
	want := clean.load(t, Request{Val: ".", Size: eight}).Val.Hash()
	r := inside(t, root, Request{Val: ".", Size: eight})
	for range 2 {
		d, err := Load(t.Context(), r)
		check(t, err)
		same(t, "images", d.Val.Hash(), want)
		skipped(t, d, "3/broken.png: skipped: no such file", "4/loop: skipped: it is a link", "loose.png: skipped: it is not in the folder of a class",
			"0/empty.jpg: skipped: the file is empty", "0/half.jpg: skipped: the file ends before the image does",
			"1/huge.gif: skipped: the picture has 65535x65535 pixels", "1/notes.txt: skipped: the file is not a PNG", "2/unequal.jpg: skipped: ")
	}
	_, err := Load(t.Context(), inside(t, files{"a/1.jpg": {}, "b/1.jpg": {}}.write(t), Request{Source: "."}))
	fails(t, err, "holds no image that can be read; the first of 2 problems is a/1.jpg")
}

func TestSmallPicturesOfOneSizeKeepIt(t *testing.T) {
	grey := func(first int) []byte {
		return pngFile(&image.Gray{Pix: counting(first, 6), Stride: 3, Rect: image.Rect(0, 0, 3, 2)})
	}
	f := files{}
	for i := range 40 {
		f[fmt.Sprintf("%d/%02d.png", i/20, i)] = grey(6 * i)
	}
	d := f.load(t, Request{Val: "."})
	same(t, "shape", d.Shape(), model.Shape{C: 1, H: 2, W: 3})
	same(t, "pixels", d.Val.Pixels, counting(0, 240))
	noted(t, d, "give size= to scale them")
	same(t, "with a size", f.load(t, Request{Val: ".", Size: eight}).Shape(), eightInput.Shape)
	// The guess from a few files passes over this one.
	same(t, "one in colour", f.with("0/01.png", pngFile(noise("", 3, 2))).load(t, Request{Val: "."}).Shape(), model.Shape{C: 3, H: 2, W: 3})
	same(t, "one larger", f.with("0/01.png", pngFile(noise("", 4, 2))).load(t, Request{Val: "."}).Shape(), model.Shape{C: 3, H: 224, W: 224})

	mixed := smallIDX.under("idx").and(f.under("more")).load(t, Request{Source: "idx", Val: "more"})
	same(t, "pictures beside IDX", mixed.Val.Pixels, counting(0, 240))
}

func TestModelsSeeTheOriginals(t *testing.T) {
	f := photoFolders("", "a", "b")
	names := []string{"a/1.png", "a/2.png", "b/1.png", "b/2.png"}
	d := f.load(t, Request{Val: ".", Size: [2]int{4, 4}, Resize: "pad"})
	m := head(model.Shape{C: 3, H: 14, W: 7}, 2, "b", "a")
	m.Input.Resize, m.Input.Crop, m.Input.Filter, m.Input.Color = "crop", 0.9, "bicubic", "bgr"
	fitted, err := d.For(m)
	check(t, err)
	same(t, "fitted", fitted.Val, &Images{Shape: m.Input.Shape, Pixels: f.seenBy(t, m.Input, names...), Labels: []int32{1, 1, 0, 0}})

	again, err := fitted.Val.Fit(eightInput)
	check(t, err)
	same(t, "fitted twice", again.Pixels, f.seenBy(t, eightInput, names...))

	whole, err := fitted.Val.ForCropping(m.Input)
	check(t, err)
	stretched := model.Input{Shape: model.Shape{C: 3, H: 16, W: 8}, Resize: "stretch", Filter: "bicubic", Color: "bgr"}
	same(t, "for cropping", whole, &Images{
		Shape: stretched.Shape, Pixels: f.seenBy(t, stretched, names...), Labels: []int32{1, 1, 0, 0}, Aspects: []float32{1.5, 0.5, 1.5, 0.5},
	})
	same(t, "the fitted list's aspects", fitted.Val.Aspects, nil)
}

func TestListsOfOneSizeKeepItForCropping(t *testing.T) {
	m := head(model.Shape{C: 3, H: 8, W: 8}, 3, "2", "1", "0")
	d, err := smallIDX.load(t, Request{Source: "."}).For(m)
	check(t, err)
	whole, err := d.Val.ForCropping(m.Input)
	check(t, err)
	var want []uint8
	for _, v := range wantTest.Pixels {
		want = append(want, v, v, v)
	}
	same(t, "images", whole, &Images{Shape: model.Shape{C: 3, H: 2, W: 3}, Pixels: want, Labels: []int32{0, 2}})
}

func TestOnlyChangedFilesAreReadAgain(t *testing.T) {
	f := photoFolders("", "a", "b")
	root := f.write(t)
	r := inside(t, root, Request{Val: ".", Size: eight})
	other := model.Input{Shape: model.Shape{C: 1, H: 5, W: 5}, Resize: "stretch"}
	load := func(in model.Input) (*Images, error) {
		d, err := Load(t.Context(), r)
		check(t, err)
		return d.Val.Fit(in)
	}
	first, err := load(other)
	check(t, err)

	// A file that is spoilt behind the same size and time shows whether it is read.
	path := filepath.Join(root, "a/1.png")
	info, err := os.Stat(path)
	check(t, errors.Join(err, os.WriteFile(path, make([]byte, info.Size()), 0o644), os.Chtimes(path, time.Time{}, info.ModTime())))
	second, err := load(other)
	check(t, err)
	same(t, "unchanged", second, first)

	f["a/0.png"] = pngFile(noise("new", 9, 9))
	check(t, errors.Join(os.WriteFile(filepath.Join(root, "a/0.png"), f["a/0.png"], 0o644), os.Remove(filepath.Join(root, "b/1.png"))))
	third, err := load(eightInput)
	check(t, err)
	same(t, "one added and one removed", third.Pixels, f.seenBy(t, eightInput, "a/0.png", "a/1.png", "a/2.png", "b/2.png"))
	_, err = third.Fit(other)
	fails(t, err, "a/1.png has changed since it was loaded")

	check(t, os.Chtimes(path, time.Time{}, info.ModTime().Add(time.Second)))
	fourth, err := load(eightInput)
	check(t, err)
	same(t, "once its time changes", fourth.Count(), 3)
}

func TestDecodingReportsAndStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var heard []int64
	watch := Watch{ctx, func(_ string, done, _ int64) { heard = append(heard, done) }}
	d, err := Load(ctx, inside(t, photoFolders("", "a", "b").write(t), Request{Val: ".", Size: eight, Progress: watch.Progress}))
	check(t, err)
	same(t, "while loading", heard, []int64{0, 1, 2, 3, 4})

	fitted, err := watch.Fit(d.Val, d.Input())
	check(t, err)
	same(t, "the data's own frame takes no second pass", len(heard), 5)
	cancel()
	if _, err := fitted.ForCropping(d.Input()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
}

func TestPicturesNeedPermission(t *testing.T) {
	f := photoFolders("", "a", "b", "secret").with("list.txt", []byte("a/1.png 0\nsecret/1.png 1\nb/1.png 1\n"))
	root := f.write(t)
	for source, problem := range map[string]string{".": "secret: skipped: forbidden", "list.txt": "list.txt, line 2: skipped: forbidden"} {
		d, err := Load(t.Context(), Request{Val: source, Size: eight, Resolve: func(path string) (string, error) {
			if strings.Contains(path, "secret") {
				return "", errors.New("forbidden")
			}
			return filepath.Join(root, path), nil
		}})
		check(t, err)
		same(t, "classes", len(d.Classes), 2)
		skipped(t, d, problem)
	}
}
