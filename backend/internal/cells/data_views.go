package cells

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pith/backend/internal/data"
	"pith/backend/protocol"
	"pith/internal/gallery"
)

func dataViewFunctions() []*function { return []*function{previewFunction(), changesFunction()} }

// What is drawn of data is bounded, however many classes and skipped files it has. A terminal draws none of it.
const (
	classesOfChart, classesOfGrid = 30, 48
	skippedListed                 = 600
)

// dataPart is a part of data, by its name in cells and in words.
type dataPart struct {
	name, words string
	images      *data.Images
}

// parts returns the parts that the data has.
func (d *dataValue) parts() []dataPart {
	all := []dataPart{{"train", "training", d.Train}, {"val", "validation", d.Val}, {"test", "test", d.Test}}
	return slices.DeleteFunc(all, func(p dataPart) bool { return p.images == nil })
}

// members lists the places of each class's images.
func (d *dataValue) members(images *data.Images) [][]int {
	members := make([][]int, len(d.Classes))
	for image, label := range images.Labels {
		members[label] = append(members[label], image)
	}
	return members
}

// showCounts draws the size of each class in each part. Of many classes it keeps the extremes, which show any imbalance.
func (d *dataValue) showCounts(c *cell) {
	parts, labels := d.parts(), make([]int, len(d.Classes))
	for label := range labels {
		labels[label] = label
	}
	o := protocol.Output{Kind: protocol.KindChart, Table: &protocol.Table{Columns: []protocol.Column{textColumn("class")}}}
	if half := classesOfChart / 2; len(labels) > classesOfChart {
		counts := d.counts(parts[0].images)
		slices.SortStableFunc(labels, func(a, b int) int { return counts[b] - counts[a] })
		o.Text = fmt.Sprintf("The %d largest and the %[1]d smallest of %s classes", half, protocol.Count(float64(len(labels))))
		labels = slices.Delete(labels, half, len(labels)-half)
	}
	for _, label := range labels {
		o.Table.Columns[0].Texts = append(o.Table.Columns[0].Texts, d.Classes[label])
	}
	for _, part := range parts {
		column, counts := countColumn(part.name), d.counts(part.images)
		for _, label := range labels {
			column.Numbers = append(column.Numbers, float64(counts[label]))
		}
		o.Table.Columns = append(o.Table.Columns, column)
		title := strings.ToUpper(part.words[:1]) + part.words[1:] + " images"
		o.Charts = append(o.Charts, protocol.Chart{Title: title, Form: protocol.FormBars, X: "class", Y: []string{part.name}})
	}
	c.output(o)
}

// showImages draws the first images of each class.
func (d *dataValue) showImages(c *cell) error {
	part := d.parts()[0]
	classes := slices.DeleteFunc(d.members(part.images), func(images []int) bool { return images == nil })
	each, large := 6, min(d.Shape().H, d.Shape().W) >= 48
	switch {
	case len(classes) > 16 && large:
		each = 2
	case len(classes) > 16 || len(classes) > 4 && large:
		each = 4
	case len(classes) <= 4:
		each = map[bool]int{true: 8, false: 12}[large]
	}
	var chosen []int
	for _, images := range classes[:min(len(classes), classesOfGrid)] {
		chosen = append(chosen, images[:min(len(images), each)]...)
	}
	pngs, files, err := thumbnails(part.images, chosen)
	if err != nil {
		return err
	}
	table := newPictureTable()
	for i, image := range chosen {
		table.add(pngs[i], "", "", d.Classes[part.images.Labels[image]], files[i])
	}
	which := "each class"
	if len(classes) > classesOfGrid {
		which = fmt.Sprintf("the first %d of %s classes; preview(data, classes=[...]) shows others", classesOfGrid, protocol.Count(float64(len(classes))))
	}
	c.showPictureTable(fmt.Sprintf("The first %s images of %s%s", part.words, which, channelRemark(d.Shape())), table)
	return nil
}

// showSkipped lists the files that could not be used, as pictures that have only their words.
func (d *dataValue) showSkipped(c *cell) {
	if len(d.Problems) == 0 {
		return
	}
	table := newPictureTable()
	for _, problem := range d.Problems[:min(len(d.Problems), skippedListed)] {
		file, cause, _ := strings.Cut(problem, ": skipped: ")
		table.add("", file, cmp.Or(cause, "skipped"), "", "")
	}
	caption := gallery.Counted(len(d.Problems), "skipped file")
	if len(d.Problems) > skippedListed {
		caption = fmt.Sprintf("The first %d of %s; the data's problems lists them all", skippedListed, caption)
	}
	c.showPictureTable(caption, table)
}
