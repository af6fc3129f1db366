package cells

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/backend/protocol"
)

// dataValue is data, with the cell text that gives it.
type dataValue struct {
	*data.Data
	call string
}

var (
	dataKind   = instance[*dataValue]("data")
	sideKind   = whole(1, 1<<14)
	countKind  = whole(1, 1<<30)
	resizeKind = oneOf("crop", "stretch", "pad")
	sizeKind   = either(sideKind, sides("(height, width)", 2))
)

// sides takes a list of n sides.
func sides(wants string, n int) kind {
	k := listOf(wants, sideKind, n)
	return kind{wants: wants, convert: func(v starlark.Value) (any, bool) {
		list, ok := k.convert(v)
		return list, ok && starlark.Len(v) == n
	}}
}

// getSize returns an argument of sizeKind as height and width.
func getSize(a arguments) [2]int {
	if side, ok := a.values["size"].(int); ok {
		return [2]int{side, side}
	}
	return [2]int(getList[int](a, "size"))
}

func (d *dataValue) String() string {
	return fmt.Sprintf("<data %s: %s training and %s validation images of the shape %v, in %d classes>",
		d.Name, protocol.Count(float64(d.Train.Count())), protocol.Count(float64(d.Val.Count())), d.Shape(), len(d.Classes))
}

func (d *dataValue) show(c *cell) error {
	train, val := d.counts(d.Train), d.counts(d.Val)
	table := newTableBuilder(countColumn("label"), textColumn("class"), countColumn("train"), countColumn("val"))
	for label, name := range d.Classes {
		table.add(label, name, train[label], val[label])
	}
	c.showTable(caption(d), table.Table)
	err := d.showImages(c)
	d.showCounts(c)
	d.showSkipped(c)
	return err
}

// counts returns how many of the images each class has.
func (d *dataValue) counts(images *data.Images) []int {
	counts := make([]int, len(d.Classes))
	for i := range images.Count() {
		counts[images.Labels[i]]++
	}
	return counts
}

// caption returns a subject's text without its brackets and type.
func caption(s subject) string {
	return strings.TrimSuffix(strings.TrimPrefix(s.String(), "<"+s.class().name+" "), ">")
}

func (d *dataValue) class() class {
	return class{
		name: "data",
		help: "Labelled images, in a training part and a validation part.",
		attributes: []attribute{
			{"train_count", "The number of training images.", func() any { return d.Train.Count() }},
			{"val_count", "The number of validation images.", func() any { return d.Val.Count() }},
			{"val_labels", "The label of each validation image, as a list in the order that `predict` uses.", func() any { return d.Val.Labels }},
			{"classes", "The name of each label.", func() any { return d.Classes }},
			{"shape", "(channels, height, width).", func() any { return toTuple(d.Shape().C, d.Shape().H, d.Shape().W) }},
			{"problems", "A string for each file that was skipped.", func() any { return d.Problems }},
			{"test", "Data whose validation part is the `test=` of `load_data`, for `evaluate`; or `None`.", d.test},
		},
		methods: []*function{{
			name:    "sample",
			help:    "Data with that many images in each part, drawn from every class in proportion. `None` keeps a part whole.",
			options: []parameter{{"train=None", optional(countKind), ""}, {"val=None", optional(countKind), ""}},
			run: func(c *cell, a arguments) (any, error) {
				sample, err := d.Sample(get[int](a, "train"), get[int](a, "val"))
				if err != nil {
					return nil, err
				}
				c.notes("sample", d.newNotes(sample))
				return &dataValue{sample, d.call + "." + a.String()}, nil
			},
		}},
	}
}

func (d *dataValue) test() any {
	if d.Test == nil {
		return nil
	}
	return &dataValue{d.only(d.Test), d.call + ".test"}
}

// only returns data whose one part, for validation, is the given images.
func (d *dataValue) only(images *data.Images) *data.Data {
	part := *d.Data
	part.Train, part.Val, part.Test = nil, images, nil
	return &part
}

// newNotes returns the notes that data made from this data has gained.
func (d *dataValue) newNotes(made *data.Data) []string {
	return slices.DeleteFunc(slices.Clone(made.Notes), func(note string) bool { return slices.Contains(d.Notes, note) })
}

// fit returns some of the data's images as a model takes them, and shows what that assumed.
func (d *dataValue) fit(c *cell, function string, images *data.Images, m *model.Model) (*data.Images, error) {
	watch, done := c.watchData(function)
	defer done()
	fitted, err := watch.For(d.only(images), m)
	if err != nil {
		return nil, err
	}
	c.notes(function, d.newNotes(fitted))
	return fitted.Val, nil
}

// watchData returns a watch that stops with the cell and draws a bar for slow work, and a function that takes the bar away.
func (c *cell) watchData(function string) (data.Watch, func()) {
	const interval = 100 * time.Millisecond
	progress, last := &bar{cell: c}, time.Now()
	return data.Watch{Context: c.ctx, Progress: func(what string, done, total int64) {
		if done >= total {
			progress.close()
			progress = &bar{cell: c}
		} else if time.Since(last) >= interval {
			progress.label, last = function+": "+what, time.Now()
			progress.report(runner.Event{Done: int(done), Total: int(total)})
		}
	}}, func() { progress.close() }
}

func loadDataFunction() *function {
	place := text("a name or a path")
	place.choices = data.Names()
	return &function{
		name: "load_data",
		help: "Returns data. [data.md](data.md) describes the named sets and the formats.",
		params: []parameter{{"source=None", optional(place), "One of `" + strings.Join(data.Names(), "`, `") +
			"`, or a file or folder, whose format is detected. Without it, `val` alone gives data for evaluation."}},
		options: []parameter{
			{"val=None", either(place, number("a fraction between 0 and 1", func(x float64) bool { return x > 0 && x < 1 }), none),
				"The validation images, or the share of the training images to set aside. By default the source's own test part, or else a stratified tenth."},
			{"test=None", optional(place), "Images for `data.test`, which nothing tunes on."},
			{"size=224", sizeKind, "The size that a model built on photographs will take. Without it, smaller pictures that all have one size keep that."},
			{`resize="crop"`, resizeKind, "How that model fits a picture of another size."},
			{"seed=0", seedKind, "Decides which images are set aside, and which `sample` draws."},
		},
		run: runLoadData,
	}
}

func runLoadData(c *cell, a arguments) (any, error) {
	watch, done := c.watchData("load_data")
	defer done()
	request := data.Request{
		Source: get[string](a, "source"), Test: get[string](a, "test"),
		Resize: get[string](a, "resize"), Seed: int64(get[int](a, "seed")),
		Folders: c.config.Guard.Folders(), Resolve: c.config.Guard.Readable, Offline: c.Replay,
		Progress: watch.Progress,
	}
	if a.given.Has("size") { // otherwise small pictures of one size keep it
		request.Size = getSize(a)
	}
	request.Val, _ = a.values["val"].(string)
	request.ValFraction, _ = a.values["val"].(float64)
	d, err := data.Load(c.ctx, request)
	if err != nil {
		return nil, err
	}
	c.notes("load_data", d.Notes)
	const listed = 10
	c.notes("load_data", d.Problems[:min(listed, len(d.Problems))])
	if len(d.Problems) > listed {
		c.note("load_data: %d more files were skipped; the data's problems lists them all", len(d.Problems)-listed)
	}
	return &dataValue{d, a.String()}, nil
}

func syntheticDataFunction() *function {
	return &function{
		name: "synthetic_data",
		help: "Returns random images with random labels, for measuring speed. The same call gives the same data.",
		params: []parameter{
			{"shape", sides("(channels, height, width)", 3), "The shape of each image."},
			{"classes", whole(1, 1<<20), "The number of classes."},
			{"count", countKind, "The number of training images. A few more are made for validation."},
		},
		run: func(c *cell, a arguments) (any, error) {
			shape := getList[int](a, "shape")
			d, err := data.Synthetic(model.Shape{C: shape[0], H: shape[1], W: shape[2]}, get[int](a, "classes"), get[int](a, "count"))
			if err != nil {
				return nil, err
			}
			c.notes("synthetic_data", d.Notes)
			return &dataValue{d, a.String()}, nil
		},
	}
}
