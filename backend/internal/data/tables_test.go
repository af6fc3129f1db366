package data

import (
	"fmt"
	"strings"
	"testing"

	"pith/backend/internal/model"
)

const pixelTable = "label,pixel1,pixel2,pixel3,pixel4\n1,10,20,30,240\n0,50,60,70,80\n2,90,100,110,0\n"

// untidy returns a table of commas as other programs and people save it.
func untidy(table string) map[string]string {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(table) }
	utf16 := "\xff\xfe"
	for _, r := range replace(",", "\t", "\n", "\r\n") {
		utf16 += string([]byte{byte(r), byte(r >> 8)})
	}
	header, _, _ := strings.Cut(table, "\n")
	return map[string]string{
		"clean": table, "mark": "\ufeff" + table, "CRLF": replace("\n", "\r\n"), "CR": replace("\n", "\r"), "UTF-16": utf16,
		"semicolons": "sep=;\n" + replace(",", ";"), "tabs": replace(",", "\t"), "bars": replace(",", "|"), "padded": replace(",", " , "),
		"blank rows": "\n,,\n" + replace("\n", "\n\n, ,\n"), "trailing commas": replace("\n", ",,\n"), "no last newline": strings.TrimSpace(table),
		"title":  "Our images, spring 2024\nLabel the rest by Monday\n\n" + table,
		"quoted": `"` + strings.TrimSuffix(replace(",", `","`, "\n", "\"\n\""), `"`),
		"joined": table + header + "\n", "upper case": replace(header, strings.ToUpper(header)), "gzip": string(gzipped([]byte(table))),
	}
}

func TestTablesOfPixels(t *testing.T) {
	tables := untidy(pixelTable)
	for name, table := range map[string]string{
		"label last":            "p1,p2,p3,p4,class\n10,20,30,240,1\n50,60,70,80,0\n90,100,110,0,2\n",
		"label in the middle":   "1x1,1x2,y,2x1,2x2\n10,20,1,30,240\n50,60,0,70,80\n90,100,2,110,0\n",
		"label of any name":     "id,p1,p2,kind,p3,p4\n7,10,20,1,30,240\n8,50,60,0,70,80\n9,90,100,2,110,0\n",
		"sorted as text":        "label,p10,p11,p8,p9\n1,30,240,10,20\n0,70,80,50,60\n2,110,0,90,100\n",
		"no header":             "1,10,20,30,240\n0,50,60,70,80\n2,90,100,110,0\n",
		"no header, label last": "10,20,30,240,1\n50,60,70,80,0\n90,100,110,0,2\n",
		"pandas":                ",0,1,2,3,label\n0,10,20,30,240,1.0\n1,50,60,70,80,0.0\n2,90,100,110,0,2.0\n",
		"R":                     "label,p1,p2,p3,p4\n1,1,10,20,30,240\n2,0,50,60,70,80\n3,2,90,100,110,0\n",
		"NumPy":                 "1.0e+00 1e1 2e1 3e1 2.4e2\n0.0e+00 50 60 70 80\n2.0e+00 90 100 110 0\n",
		"decimal commas":        "label;a;b;c;d\n1;0,04;0,08;0,118;0,94\n0;0,196;0,235;0,275;0,314\n2;0,353;0,392;0,431;0\n",
		"one cell":              "emotion,pixels\n1,10 20 30 240\n0,50 60 70 80\n2,\"[90, 100, 110, 0]\"\n",
	} {
		tables[name] = table
	}
	want := &Images{Shape: model.Shape{C: 1, H: 2, W: 2}, Pixels: []uint8{10, 20, 30, 240, 50, 60, 70, 80, 90, 100, 110, 0}, Labels: []int32{1, 0, 2}}
	for name, table := range tables {
		t.Run(name, func(t *testing.T) {
			d := files{"mine.csv": []byte(table)}.load(t, Request{Val: "."})
			same(t, "images", d.Val, want)
			same(t, "classes", d.Classes, numbers(3))
			skipped(t, d)
		})
	}
}

func TestDarkCornerIsNotTheLabel(t *testing.T) {
	table := "1,9,9,9,0\n" + strings.Repeat("0,9,9,9,1\n0,9,9,9,0\n", 20)
	same(t, "labels", files{"a.csv": []byte(table)}.load(t, Request{Val: "a.csv"}).Val.Labels[:3], []int32{0, 1, 0})
}

func TestColourTablesInEitherOrder(t *testing.T) {
	for _, order := range []string{"chw", "hwc"} {
		table := ""
		for label := range 2 {
			table += strings.Trim(fmt.Sprintf("%d", ramp(order, label)), "[]") + []string{" cat\n", " dog\n"}[label]
		}
		same(t, order, files{"a.txt": []byte(table)}.load(t, Request{Val: "a.txt"}).Val, ramps(0, 1))
	}
}

var listed = files{"images/a 1.png": pngFile(noise("a", 9, 12)), "images/é.png": pngFile(noise("b", 12, 9)), "images/c.png": pngFile(noise("c", 9, 9))}

func TestTablesOfPaths(t *testing.T) {
	tables := untidy("path,label\nimages/a 1.png,sea lion\nimages/é.png,cat\nimages/c.png,sea lion\n")
	for name, table := range map[string]string{
		"list":              "images/a 1.png sea lion\nimages/é.png\tcat\n  ./images/c.png   sea lion  \n",
		"label first":       "sea lion,images/a 1.png\ncat,images/é.png\nsea lion,images/c.png\n",
		"more columns":      "id,Class,width,file,note\n1,sea lion,9,images/a 1.png,\"two\nlines\"\n2,cat,12,images/é.png\n3,sea lion,9,images/c.png,\n",
		"Windows and macOS": "images\\a 1.png,sea lion\nimages\\e\u0301.png,cat\nimages\\c.png,sea lion\n",
		"names alone":       "a 1.png,sea lion\né.png,cat\nc.png,sea lion\n",
		"no extensions":     "id,breed\na 1,sea lion\né,cat\nc,sea lion\n",
	} {
		tables[name] = table
	}
	want := &Images{Shape: eightInput.Shape, Pixels: listed.seenBy(t, eightInput, "images/a 1.png", "images/é.png", "images/c.png"), Labels: []int32{1, 0, 1}}
	for name, table := range tables {
		t.Run(name, func(t *testing.T) {
			d := listed.with("mine.csv", []byte(table)).load(t, Request{Val: ".", Size: eight})
			same(t, "images", d.Val, want)
			same(t, "classes", d.Classes, []string{"cat", "sea lion"})
			skipped(t, d)
		})
	}
}

func TestListsOfParts(t *testing.T) {
	f := photoFolders("train", "x").and(photoFolders("val", "")).and(files{
		"train_list.txt": []byte("train/x/1.png 2\ntrain/x/2.png 0\ntrain/x/3.png 1\n"), "val_list.txt": []byte("2.png 1\n"),
		"test_list.txt": []byte("val/1.png\n"),
	})
	d := f.load(t, Request{Source: ".", Size: eight})
	same(t, "train", d.Train.Labels, []int32{2, 0})
	same(t, "val", d.Val, &Images{Shape: eightInput.Shape, Pixels: f.seenBy(t, eightInput, "val/2.png"), Labels: []int32{1}})
	same(t, "classes", d.Classes, numbers(3))
	skipped(t, d, "train_list.txt, line 3: skipped: train/x/3.png: no such file")
	noted(t, d, "passed over test_list.txt: the images have no labels")

	same(t, "names", f.with("labels.txt", []byte("cat\ndog\ncafé crème")).load(t, Request{Source: ".", Size: eight}).Classes, smallClasses)
	noted(t, f.with("labels.txt", []byte("Pets\ncat\ndog\nowl")).load(t, Request{Source: ".", Size: eight}), "labels.txt has 4 names for 3 labels")
}

func TestTableThatNamesItsParts(t *testing.T) {
	table := "label,pixels,Usage\n0,2 2 2 2,Training\n1,3 3 3 3,PublicTest\n1,4 4 4 4,Training\n0,5 5 5 5,PrivateTest\n0,6 6 6 6,later\n"
	d := files{"faces.csv": []byte(table)}.load(t, Request{Source: "faces.csv", Test: "faces.csv"})
	same(t, "pixels", [][]uint8{d.Train.Pixels, d.Val.Pixels, d.Test.Pixels}, [][]uint8{{2, 2, 2, 2, 4, 4, 4, 4}, {3, 3, 3, 3}, {5, 5, 5, 5}})
	skipped(t, d, "faces.csv, line 6: skipped: its Usage is not train, val or test")
}

func TestBadRowsAreListed(t *testing.T) {
	d := files{"a.csv": []byte(pixelTable + "1,2,3\nN/A,2,3,5,7\n1,2,x,4,5\n1,2,3,4,300\n1,2,3,4,5,6\nTotal: 8\n")}.load(t, Request{Val: "a.csv"})
	same(t, "labels", d.Val.Labels, []int32{1, 0, 2})
	skipped(t, d, `a.csv, line 5: skipped: it has "" where pixel 3`, "a.csv, line 6: skipped: it has no label", `a.csv, line 7: skipped: it has "x"`,
		"a.csv, line 9: skipped: it has 6 cells", "a.csv, line 10: skipped", "a.csv, line 8: skipped: it has the value 300")
}

func TestAmbiguousTablesNameTheCause(t *testing.T) {
	for table, want := range map[string]string{
		"1,9,9,9,0\n0,9,9,9,1\n":                                 "the labels could be in the first column or in the last; add a header",
		"file,colour,size\nimages/c.png,red,big\n":               `the labels could be in the column "colour" or "size"; name one of them label`,
		"p1,p2,p3,p4\n1,2,3,9\n":                                 "the images have no labels; add a column called label",
		"label,a,b,c,d,e\n1,9,2,3,4,5\n":                         "its 6 columns of numbers are not a label and a square image",
		"images/c.png,caf\xe9\n":                                 "a.csv: line 1 is not UTF-8 text",
		"images/c.png,a\nimages/c.png,\"b\nimages/c.png,c":       "line 2 has a quote that runs on",
		strings.Repeat("images/c.png,1\n", 5) + "images/c.png,l": `line 6 has the label "l", but nearly all the others are numbers`,
		"gone.png,1\n":                                           "the first of 1 problems is a.csv, line 1: skipped: gone.png: no such file",
		"path,label\n":                                           "no line near its start holds a label",
		"":                                                       "a.csv: the file is empty",
	} {
		_, err := Load(t.Context(), inside(t, listed.with("a.csv", []byte(table)).write(t), Request{Val: "a.csv"}))
		fails(t, err, want)
	}
}
