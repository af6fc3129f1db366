package cells

import (
	"math"
	"slices"
	"strconv"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/score"
	"pith/backend/protocol"
	"pith/internal/gallery"
)

// answers is what a model made of data's validation images. Its classes are numbered as the model's outputs are.
type answers struct {
	// images are the data's own, so that a value keeps no second copy of them.
	images *data.Images
	each   []gallery.Answer
	// classes names each output. One that has only a number takes the name that the data gives it.
	classes []string
	// labels holds the data's label for each output, or -1 for a class that the data lacks.
	labels []int
}

func newAnswers(m *modelValue, d *dataValue, logits *model.Tensor) (*answers, error) {
	places, err := d.only(d.Val).Places(m.Model)
	if err != nil {
		return nil, err
	}
	a := &answers{images: d.Val, classes: m.classNames(), labels: slices.Repeat([]int{-1}, m.Outputs())}
	for label, output := range places {
		if output < 0 {
			continue
		}
		if a.labels[output] = label; a.numbered(int(output)) {
			a.classes[output] = d.Classes[label]
		}
	}
	outputs := len(a.classes)
	for image, guess := range score.Labels(logits) {
		a.each = append(a.each, gallery.Answer{
			Actual: int(places[d.Val.Labels[image]]), Guess: int(guess), Confidence: confidences(logits.F32[image*outputs:][:outputs])[guess],
		})
	}
	return a, nil
}

// numbered reports whether an output's name is no more than its place.
func (a *answers) numbered(output int) bool { return a.classes[output] == strconv.Itoa(output) }

// confidences returns the softmax of one image's logits, in percent.
func confidences[T float32 | float64](logits []T) []float64 {
	shares, largest, sum := make([]float64, len(logits)), float64(slices.Max(logits)), 0.0
	for i, logit := range logits {
		shares[i] = math.Exp(float64(logit) - largest)
		sum += shares[i]
	}
	for i := range shares {
		shares[i] = 100 * (shares[i] / sum)
	}
	return shares
}

func (a *answers) showConfusion(c *cell) error {
	table, err := gallery.ConfusionTable(a.classes, a.each, thumbnailRoom(a.images.Shape), func(chosen []int) (pngs, files []string, err error) {
		return thumbnails(a.images, chosen)
	})
	if err != nil {
		return err
	}
	mistakes := 0
	for _, answer := range a.each {
		if answer.Guess != answer.Actual {
			mistakes++
		}
	}
	caption := "Confusion: " + gallery.Counted(mistakes, "mistake") + " in " + gallery.Counted(len(a.each), "image") + channelRemark(a.images.Shape)
	c.output(protocol.Output{Kind: protocol.KindConfusion, Text: caption, Table: table})
	return nil
}
