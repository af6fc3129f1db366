package cells

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/inspect"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/sparse"
	"pith/backend/internal/store"
	"pith/backend/protocol"
	"pith/internal/gallery"
)

// featureMapsRevision rises whenever the same model and image start to give other maps.
const featureMapsRevision = 1

const mapsFile = "maps.safetensors"

func limitOption(usual int, of string) parameter {
	return parameter{fmt.Sprint("limit=", usual), whole(1, 512), "The most " + of + " to draw. The table has them all."}
}

// showLayerPictures shows a line of figures, which is all that a terminal gets, and then the rows that add makes.
func (c *cell) showLayerPictures(summary, caption string, add func(table tableBuilder)) {
	table := newTableBuilder(protocol.Column{Name: protocol.PictureColumn, Format: protocol.FormatPNG},
		textColumn(protocol.LabelColumn), textColumn(protocol.DetailColumn))
	add(table)
	c.print(summary)
	c.output(protocol.Output{Kind: protocol.KindPictures, Text: caption, Table: table.Table})
}

// extents returns a table with a row for each list of numbers, and a few words on them all.
func extents(row string, lists [][]float32) (table *tableValue, words string) {
	t := newTableBuilder(countColumn(row), numberColumn("min"), numberColumn("max"), numberColumn("mean_abs"), percentColumn("zeros"))
	low, high, dead := math.Inf(1), math.Inf(-1), 0
	for i, values := range lists {
		var sum float64
		for _, v := range values {
			sum += math.Abs(float64(v))
		}
		least, most, count := float64(slices.Min(values)), float64(slices.Max(values)), float64(len(values))
		t.add(i, least, most, sum/count, 100*float64((&model.Tensor{F32: values}).Zeros())/count)
		if low, high = min(low, least), max(high, most); sum == 0 {
			dead++
		}
	}
	if words = fmt.Sprintf("with values from %.4g to %.4g", low, high); dead > 0 {
		words += fmt.Sprintf("; %d all zero", dead)
	}
	return &tableValue{table: t.Table}, words
}

// peakText writes the magnitude that ends a picture's scale.
func peakText(values []float32) string {
	if peak := inspect.Peak(values); peak > 0 {
		return fmt.Sprintf("peak %.3g", peak)
	}
	return "all zero"
}

func filtersFunction() *function {
	return &function{
		name: "filters",
		help: "Draws the weights of a layer: a picture for each filter, in colour if it reads a colour image, or one matrix for a dense layer " +
			"or a 1×1 convolution. Quantized weights are drawn as the numbers that they stand for. It returns a table of each " +
			"`filter`'s `min`, `max`, `mean_abs` and `zeros` in percent.",
		params: []parameter{
			{"model", modelKind, "Any model."},
			{"layer=None", optional(layerNameKind), "A conv or dense layer. By default the first."},
		},
		options: []parameter{limitOption(64, "filters")},
		run: func(c *cell, a arguments) (any, error) {
			m, name := get[*modelValue](a, "model"), get[string](a, "layer")
			names := m.FilterLayers()
			if name == "" && len(names) > 0 {
				name = names[0]
			} else if !slices.Contains(names, name) {
				return nil, m.noSuchLayer("layer", name, names)
			}
			filters := inspect.Filters(m.RealWeights(m.Layer(name)))
			var lists [][]float32
			for _, f := range filters {
				lists = append(lists, f.Weights)
			}
			table, words := extents("filter", lists)
			summary := fmt.Sprintf("%s: %d filters of %s, %s", name, len(filters), inspect.ShapeText(filters[0].Shape, m.Layer(name).Kind == model.Dense), words)
			return c.drawn(table, func(c *cell) error {
				c.showFilters(summary, m, m.Layer(name), filters, get[int](a, "limit"))
				return nil
			}), nil
		},
	}
}

func (c *cell) showFilters(summary string, m *modelValue, l *model.Layer, filters []inspect.Filter, limit int) {
	first, scale := filters[0], inspect.Diverging()
	if first.H*first.W == 1 {
		matrix := inspect.Matrix(filters, scale)
		c.showLayerPictures(summary, "A row for each filter and a column for each input: "+scale.Words, func(t tableBuilder) { t.add(matrix.PNG, l.Name, "") })
		if matrix.Rows < len(filters) || matrix.Columns < first.C {
			c.note("filters: only the first %d of the %d filters and %d of the %d inputs are drawn", matrix.Rows, len(filters), matrix.Columns, first.C)
		}
		return
	}
	source := m.Layer(l.Inputs[0])
	for source != nil && slices.Contains([]model.Kind{model.Quantizer, model.Pad, model.Arithmetic, model.BatchNorm}, source.Kind) {
		source = m.Layer(source.Inputs[0])
	}
	caption, draw := "Each filter, with a square for each input channel: "+scale.Words, func(f inspect.Filter) string { return f.Mosaic(scale) }
	if source == nil && first.C == 3 && m.Input.Shape.C == 3 {
		caption, draw = "Each filter's three channels as red, green and blue: mid grey is zero", func(f inspect.Filter) string { return f.InColour(m.Input.Color == "bgr") }
	} else if first.C == 1 {
		caption = "Each filter: " + scale.Words
	}
	c.showLayerPictures(summary, caption+". Each is scaled to its own peak", func(t tableBuilder) {
		for i, f := range filters[:min(len(filters), limit)] {
			t.add(draw(f), fmt.Sprint("filter ", i), peakText(f.Weights[:f.Kernels()*f.H*f.W]))
		}
	})
	if len(filters) > limit {
		c.note("filters: only the first %d of the %d filters are drawn; raise limit for more", limit, len(filters))
	}
	if first.Kernels() < first.C {
		c.note("filters: only the first %d of each filter's %d input channels are drawn", first.Kernels(), first.C)
	}
}

func featureMapsFunction() *function {
	return &function{
		name: "feature_maps",
		help: "Draws what a layer makes of one image, with a picture for each channel. An int8 model runs on the integer kernels. It returns " +
			"a table of each `channel`'s `min`, `max`, `mean_abs` and `zeros` in percent. The maps are stored.",
		params: []parameter{
			{"model", modelKind, "Its own preprocessing is applied."},
			{"images", either(dataKind, text("the path of a picture")), "Of data, one validation image is used."},
			{"layer=None", optional(layerNameKind), "Any layer, or `\"input\"`. By default the first convolution, after its batch norm and activation."},
		},
		options: []parameter{{"index=0", whole(0, math.MaxInt32), "Which of the data's validation images, counted from 0."}, limitOption(64, "channels")},
		run:     runFeatureMaps,
	}
}

func runFeatureMaps(c *cell, a arguments) (any, error) {
	m, name := get[*modelValue](a, "model"), get[string](a, "layer")
	if name == "" {
		name, _ = inspect.Completed(m.Model, append(m.FilterLayers(), m.Output())[0])
	} else if !slices.Contains(m.valueNames(), name) {
		return nil, m.noSuchLayer("layer", name, m.valueNames())
	}
	image, of, err := c.oneImage("feature_maps", m, a.values["images"], get[int](a, "index"))
	if err != nil {
		return nil, err
	}
	maps, err := c.tap("feature_maps", m, image, name)
	if err != nil {
		return nil, err
	}
	planes := inspect.Planes(maps)
	var lists [][]float32
	for _, p := range planes {
		lists = append(lists, p.Values)
	}
	table, words := extents("channel", lists)
	summary := fmt.Sprintf("%s for %s: %d channels of %d×%d, %s", name, of, len(planes), planes[0].H, planes[0].W, words)
	return c.drawn(table, func(c *cell) error {
		c.showMaps(summary, name, maps, planes, get[int](a, "limit"))
		return nil
	}), nil
}

// oneImage fits a picture's file or a validation image to a model, and says which it is.
func (c *cell) oneImage(function string, m *modelValue, source any, index int) (image *data.Images, words string, err error) {
	d, isData := source.(*dataValue)
	switch {
	case !isData && index > 0:
		return nil, "", errors.New("index chooses among the images of data, but images is one picture; leave index out")
	case !isData:
		image, err = c.imagesFor(m, source)
		return image, source.(string), err
	case index >= d.Val.Count():
		return nil, "", fmt.Errorf("index is %d, but the data's %d validation images are counted from 0", index, d.Val.Count())
	}
	image, err = c.fitUnlabelled(function, d.Val.Pick([]int{index}), m)
	return image, fmt.Sprintf("validation image %d (%s)", index, d.Classes[d.Val.Labels[index]]), err
}

// fitUnlabelled returns images as a model takes them. Labels play no part, so the classes need not match.
func (c *cell) fitUnlabelled(function string, images *data.Images, m *modelValue) (*data.Images, error) {
	if images.Shape != m.Input.Shape {
		c.note("%s: the images are fitted from the shape %v to the model's %v", function, images.Shape, m.Input.Shape)
	}
	watch, done := c.watchData(function)
	defer done()
	return watch.Fit(images, m.Input)
}

// tap returns a value of a model for some images, as (N,H,W,C).
func (c *cell) tap(function string, m *modelValue, images *data.Images, value string) (*model.Tensor, error) {
	const name = "maps"
	request := store.Request{Function: "feature_maps", Revision: featureMapsRevision, Arguments: map[string]any{
		"model": m.hash(), "images": images.Hash(), "layer": value,
	}}
	result, found, err := c.stored(request, func(work making) error {
		maps, err := do(c, runner.Tap{Model: m.Model, Images: images, Value: value}, nil)
		if err != nil {
			return err
		}
		if m.Quantized() {
			work.Precision = "int8"
		}
		file, err := safetensors.Encode(map[string]*model.Tensor{name: maps}, nil)
		work.Files = map[string][]byte{mapsFile: file}
		return err
	})
	if err != nil {
		return nil, err
	} else if found {
		c.noteStored(function, result)
	}
	tensors, _, err := safetensors.Decode(result.Files[mapsFile])
	if t := tensors[name]; err == nil && (t == nil || len(t.Shape) != 4 || len(t.F32) == 0) {
		err = errors.New("the stored result holds no maps; run with --fresh to make it again")
	}
	return tensors[name], err
}

func (c *cell) showMaps(summary, layer string, maps *model.Tensor, planes []inspect.Plane, limit int) {
	scale := inspect.Sequential()
	if slices.Min(maps.F32) < 0 {
		scale = inspect.Diverging()
	}
	if len(planes[0].Values) == 1 {
		units := inspect.Units(maps.F32, scale)
		c.showLayerPictures(summary, fmt.Sprintf("A square for each channel, %d to a row: %s", units.Columns, scale.Words), func(t tableBuilder) { t.add(units.PNG, layer, "") })
		if drawn := units.Rows * units.Columns; drawn < len(planes) {
			c.note("feature_maps: only the first %d of the %d channels are drawn", drawn, len(planes))
		}
		return
	}
	c.showLayerPictures(summary, "Each channel: "+scale.Words+". Each is scaled to its own peak", func(t tableBuilder) {
		for i, p := range planes[:min(len(planes), limit)] {
			t.add(p.Draw(scale), fmt.Sprint("channel ", i), peakText(p.Values))
		}
	})
	if len(planes) > limit {
		c.note("feature_maps: only the first %d of the %d channels are drawn; raise limit for more", limit, len(planes))
	}
	if stride := planes[0].Stride(); stride > 1 {
		c.note("feature_maps: only one in %d of the rows and columns is drawn", stride)
	}
}

func masksFunction() *function {
	return &function{
		name: "masks",
		help: "Draws which weights are zero, with a row for each filter and the input channels in fours, so that a 2:4 pattern shows. " +
			"It returns a table of each `layer`'s `weights`, `zeros` in percent and `pattern`.",
		params: []parameter{
			{"model", modelKind, "Any model. `sparsify` makes one with masks."},
			{"layer=None", optional(layerNameKind), "A conv or dense layer, of which more is then drawn. `\"layer1\"` also stands for `\"layer1.0.conv1\"`. " +
				"By default those that have a mask, or all if none has."},
		},
		options: []parameter{limitOption(24, "layers")},
		run:     runMasks,
	}
}

func runMasks(c *cell, a arguments) (any, error) {
	m, name, limit := get[*modelValue](a, "model"), get[string](a, "layer"), get[int](a, "limit")
	names := slices.DeleteFunc(m.FilterLayers(), func(layer string) bool { return !m.Layer(layer).Masked })
	if name != "" {
		names = m.layersUnder(name)
	} else if len(names) == 0 {
		names = m.FilterLayers()
		c.note("masks: no layer has a mask, so these are the weights that happen to be zero; sparsify makes masks")
	}
	if len(names) == 0 {
		return nil, m.noSuchLayer("layer", name, m.FilterLayers())
	}
	rows := slices.DeleteFunc(sparse.Describe(m.Model), func(r sparse.Row) bool { return !slices.Contains(names, r.Layer) })
	table := newTableBuilder(textColumn("layer"), countColumn("weights"), percentColumn("zeros"), textColumn("pattern"))
	weights, zeros, patterns := 0, 0, map[string]int{}
	for _, r := range rows {
		table.add(r.Layer, r.Weights, 100*float64(r.Zeros)/float64(r.Weights), r.Pattern)
		weights, zeros = weights+r.Weights, zeros+r.Zeros
		patterns[r.Pattern]++
	}
	summary := fmt.Sprintf("%s: %.1f%% of %s weights are zero", cmp.Or(name, m.label()), 100*float64(zeros)/float64(weights), protocol.Count(float64(weights)))
	for _, pattern := range []string{sparse.TwoOfFour, sparse.Unstructured, sparse.Dense} {
		if patterns[pattern] > 0 {
			summary += fmt.Sprintf("; %s in %s", pattern, gallery.Counted(patterns[pattern], "layer"))
		}
	}
	return c.drawn(&tableValue{table: table.Table}, func(c *cell) error {
		c.showMasks(summary, m, rows, limit)
		return nil
	}), nil
}

func (c *cell) showMasks(summary string, m *modelValue, rows []sparse.Row, limit int) {
	var cut inspect.Corner
	c.showLayerPictures(summary, "A row for each filter, with its input channels in fours: "+inspect.Binary().Words, func(t tableBuilder) {
		for _, r := range evenly(rows, limit) {
			w := m.Weights[r.Layer+model.Weight] // A fake-quantized layer's are not rounded here, as in the table.
			if l := m.Layer(r.Layer); l.Integer {
				w = m.RealWeights(l)
			}
			corner := inspect.Zeros(inspect.Filters(w), len(rows) > 1)
			t.add(corner.PNG, r.Layer, fmt.Sprintf("%.1f%% zeros, %s", 100*float64(r.Zeros)/float64(r.Weights), r.Pattern))
			if corner.Rows*corner.Columns < r.Weights {
				cut.Rows, cut.Columns = max(cut.Rows, corner.Rows), max(cut.Columns, corner.Columns)
			}
		}
	})
	if cut.Rows > 0 {
		c.note("masks: a picture has at most the first %d filters, and the first %d weights of each; the shares count them all", cut.Rows, cut.Columns)
	}
	if len(rows) > limit {
		c.note("masks: only %d of the %d layers are drawn, evenly spaced; name a layer, or raise limit", limit, len(rows))
	}
}
