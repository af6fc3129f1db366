package cells

import (
	"fmt"
	"slices"
	"strconv"

	"pith/backend/internal/array"
	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/score"
	"pith/backend/internal/store"
	"pith/backend/protocol"
	"pith/internal/gallery"
)

// predictRevision rises whenever the same model and images start to give other logits.
const predictRevision = 1

// defaultBatch is the batch in which images are scored.
const defaultBatch = 256

// logits returns what a model makes of images that fit it. evaluate, predict and compare all share these results.
func (c *cell) logits(function string, m *modelValue, images *data.Images, batch int) (*model.Tensor, error) {
	const name = "logits"
	if unobserved := m.Unobserved(); len(unobserved) > 0 {
		c.note("%s: %d ranges of %s were never observed, so those values are not rounded; train it first, or give fake_quantize data",
			function, len(unobserved), m.label())
	}
	request := store.Request{Function: "predict", Revision: predictRevision, Arguments: map[string]any{
		"model": m.hash(), "images": images.Hash(), "batch": batch,
	}}
	result, found, err := c.stored(request, func(work making) error {
		progress := &bar{cell: c, label: fmt.Sprintf("%s: %s on %s", function, m.label(), work.Device)}
		defer progress.close()
		logits, err := do(c, runner.Predict{Model: m.Model, Images: images, Batch: batch}, progress.report)
		if err != nil {
			return err
		}
		if m.Quantized() {
			work.Precision = "int8"
		}
		file, err := safetensors.Encode(map[string]*model.Tensor{name: logits}, nil)
		work.Files = map[string][]byte{logitsFile: file}
		return err
	})
	if err != nil {
		return nil, err
	}
	if key, _ := request.Key(); found && !c.made[key] {
		c.noteStored(function+": the logits of "+m.label(), result)
	}
	tensors, _, err := safetensors.Decode(result.Files[logitsFile])
	return tensors[name], err
}

// classNames returns a name for each of a model's outputs.
func (m *modelValue) classNames() []string {
	names := slices.Clone(m.Classes)
	for outputs := m.Outputs(); len(names) < outputs; {
		names = append(names, strconv.Itoa(len(names)))
	}
	return names
}

// evaluation is a model's scores on some images.
type evaluation struct {
	score.Scores
	k       int
	classes []string
	answers *answers
}

func evaluateFunction() *function {
	return &function{
		name: "evaluate",
		help: "Returns an evaluation of the model on every validation image. An int8 model runs on the integer kernels. The logits are stored. " +
			"It is shown with a confusion matrix whose cells open their images.",
		params: []parameter{
			{"model", modelKind, "The model to score."},
			{"data", dataKind, "Its classes are matched to the model's by name."},
		},
		options: []parameter{
			{"batch=" + strconv.Itoa(defaultBatch), batchKind, "The images run at once."},
			{"top_k=5", countKind, "How many guesses `topk` allows."},
		},
		run: func(c *cell, a arguments) (any, error) {
			m, d := get[*modelValue](a, "model"), get[*dataValue](a, "data")
			images, err := d.fit(c, "evaluate", d.Val, m.Model)
			if err != nil {
				return nil, err
			}
			logits, err := c.logits("evaluate", m, images, get[int](a, "batch"))
			if err != nil {
				return nil, err
			}
			k := min(get[int](a, "top_k"), m.Outputs())
			answers, err := newAnswers(m, d, logits)
			return &evaluation{score.Evaluate(logits, images.Labels, k), k, m.classNames(), answers}, err
		},
	}
}

func (e *evaluation) String() string {
	return fmt.Sprintf("<evaluation top-1 %.2f%%, top-%d %.2f%% and loss %.4f, over %s images>", e.Top1, e.k, e.TopK, e.Loss, protocol.Count(float64(e.Count)))
}

func (e *evaluation) show(c *cell) error {
	table := newTableBuilder(textColumn("class"), percentColumn("recall"), percentColumn("precision"))
	for i, name := range e.classes {
		table.add(name, e.Recall[i], e.Precision[i])
	}
	c.showTable(caption(e), table.Table)
	return e.answers.showConfusion(c)
}

func (e *evaluation) class() class {
	return class{
		name: "evaluation",
		help: "What `evaluate` returns. Accuracies are in percent, and lists follow the order of the model's outputs.",
		attributes: []attribute{
			{"top1", "The share of images whose best guess is right.", func() any { return e.Top1 }},
			{"topk", "The share whose class is among the best `top_k` guesses.", func() any { return e.TopK }},
			{"loss", "The mean cross-entropy.", func() any { return e.Loss }},
			{"count", "The number of images.", func() any { return e.Count }},
			{"classes", "The name of each class.", func() any { return e.classes }},
			{"confusion", "A tensor of counts, with a row for each true class and a column for each guess.", func() any {
				return array.From([]int{len(e.Confusion), len(e.Confusion)}, slices.Concat(e.Confusion...))
			}},
			{"recall", "For each class, the share of its images that were found. It is 0 for a class with no images.", func() any { return e.Recall }},
			{"precision", "For each class, the share of its guesses that were right. It is 0 for a class that was never guessed.", func() any { return e.Precision }},
		},
	}
}

// prediction is what a model makes of some images.
type prediction struct {
	logits  *array.Array
	labels  []int32
	classes []string
	// images are the data's own, or the one picture as the model took it, in which case file is its path and bgr says
	// that its colours are in that order.
	images *data.Images
	file   string
	bgr    bool
}

func predictFunction() *function {
	return &function{
		name: "predict",
		help: "Returns the model's prediction for each image. The logits are stored. It is shown with the picture, or with a sample of the images.",
		params: []parameter{
			{"model", modelKind, "Its own preprocessing is applied."},
			{"images", either(dataKind, text("the path of a picture")), "Of data, the validation part is used, in its order."},
		},
		run: func(c *cell, a arguments) (any, error) {
			m := get[*modelValue](a, "model")
			images, err := c.imagesFor(m, a.values["images"])
			if err != nil {
				return nil, err
			}
			logits, err := c.logits("predict", m, images, defaultBatch)
			if err != nil {
				return nil, err
			}
			p := &prediction{logits: toArray(logits), labels: score.Labels(logits), classes: m.classNames()}
			if d, ok := a.values["images"].(*dataValue); ok {
				p.images = d.Val
			} else {
				p.images, p.file, p.bgr = images, get[string](a, "images"), m.Input.Color == "bgr"
			}
			return p, nil
		},
	}
}

// imagesFor fits data or a picture's file to a model. Labels play no part, so the classes need not match.
func (c *cell) imagesFor(m *modelValue, source any) (*data.Images, error) {
	if d, ok := source.(*dataValue); ok {
		if d.Shape() != m.Input.Shape {
			c.note("predict: the images are fitted from the shape %v to the model's %v", d.Shape(), m.Input.Shape)
		}
		watch, done := c.watchData("predict")
		defer done()
		return watch.Fit(d.Val, m.Input)
	}
	file, err := c.readFile(source.(string))
	if err != nil {
		return nil, err
	}
	images, err := data.ReadImage(file, m.Input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return images, nil
}

func (p *prediction) names() []string {
	names := make([]string, len(p.labels))
	for i, label := range p.labels {
		names[i] = p.classes[label]
	}
	return names
}

func (p *prediction) String() string {
	if len(p.labels) == 1 {
		return fmt.Sprintf("<prediction %s (label %d)>", p.names()[0], p.labels[0])
	}
	return fmt.Sprintf("<prediction for %s images>", protocol.Count(float64(len(p.labels))))
}

func (p *prediction) show(c *cell) error {
	const sampled = 24
	c.print(p.String())
	count, classes := len(p.labels), len(p.classes)
	logits := func(image int) []float64 { return p.logits.Values()[image*classes:][:classes] }
	if p.file != "" {
		return c.showGuesses("", p.file, p.images, p.bgr, p.classes, confidences(logits(0)))
	}
	chosen := make([]int, min(count, sampled))
	for i := range chosen {
		chosen[i] = i * count / len(chosen)
	}
	pngs, files, err := thumbnails(p.images, chosen)
	if err != nil {
		return err
	}
	table := newPictureTable()
	for i, image := range chosen {
		label := p.labels[image]
		table.add(pngs[i], p.classes[label], gallery.Percent(confidences(logits(image))[label]), "", files[i])
	}
	c.showPictureTable(fmt.Sprintf("The best guess and its confidence, for %d of %s", len(chosen), gallery.Counted(count, "image"))+channelRemark(p.images.Shape), table)
	return nil
}

func (p *prediction) class() class {
	return class{
		name: "prediction",
		help: "What `predict` returns.",
		attributes: []attribute{
			{"logits", "A tensor of images by classes.", func() any { return p.logits }},
			{"labels", "For each image, the index of its greatest logit.", func() any { return p.labels }},
			{"names", "For each image, the name of that class.", func() any { return p.names() }},
		},
	}
}
