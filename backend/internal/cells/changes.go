package cells

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pith/backend/protocol"
	"pith/internal/gallery"
)

// changeKinds lists the ways in which an answer can change, as the table's column and the grid's headings say them.
var changeKinds = [...]struct{ name, heading string }{
	broken: {"broken", "Broken"}, fixed: {"fixed", "Fixed"}, stillWrong: {"still wrong", "Wrong in another way"},
}

const (
	broken = iota
	fixed
	stillWrong
)

// picturesOfChange bounds the images that are drawn for each kind of change.
const picturesOfChange = 48

func changesFunction() *function {
	return &function{
		name: "changes",
		help: "Returns a table of the validation images on which two models give different answers, which is shown with their pictures. " +
			"Its columns are `image` (the place in the validation part, as for `predict`), `change` (`broken`, `fixed` or `still wrong`), " +
			"`class`, `before`, `before_confidence`, `after`, `after_confidence` (in percent) and `file`. " +
			"Within each kind of change, the answers that `after` is surest of come first. It shares its stored logits with `evaluate`.",
		params: []parameter{
			{"before", modelKind, "The original model."},
			{"after", modelKind, "The compressed one. It may take another size, and have its classes in another order."},
			{"data", dataKind, "Its classes are matched to each model's by name."},
		},
		run: func(c *cell, a arguments) (any, error) {
			var both [2]*answers
			for i, name := range []string{"before", "after"} {
				var err error
				if both[i], err = c.answersOf(get[*modelValue](a, name), get[*dataValue](a, "data")); err != nil {
					return nil, fmt.Errorf("%s: %w", name, err)
				}
			}
			list := newChanges(both[0], both[1])
			t := &tableValue{table: list.table(), caption: list.summary()}
			return c.drawn(t, func(c *cell) error {
				if err := list.show(c); err != nil {
					return err
				}
				return t.show(c)
			}), nil
		},
	}
}

func (c *cell) answersOf(m *modelValue, d *dataValue) (*answers, error) {
	images, err := d.fit(c, "changes", d.Val, m.Model)
	if err != nil {
		return nil, err
	}
	logits, err := c.logits("changes", m, images, defaultBatch)
	if err != nil {
		return nil, err
	}
	return newAnswers(m, d, logits)
}

// changes is the images on which two models differ.
type changes struct {
	before, after *answers
	// images lists them for each kind of change.
	images [len(changeKinds)][]int
}

func newChanges(before, after *answers) *changes {
	list := &changes{before: before, after: after}
	// A class of the data is the same class wherever each model has it. Beyond those only the models' names can tell,
	// unless there are none, or the lists are one list, in which a name may come twice.
	alike := slices.Equal(before.classes, after.classes)
	same := func(old, now int) bool {
		switch {
		case before.labels[old] >= 0 || after.labels[now] >= 0:
			return before.labels[old] == after.labels[now]
		case alike || before.numbered(old) || after.numbered(now):
			return old == now
		}
		return before.classes[old] == after.classes[now]
	}
	for image, old := range before.each {
		now, kind := after.each[image], stillWrong
		switch was, is := old.Guess == old.Actual, now.Guess == now.Actual; {
		case was && !is:
			kind = broken
		case is && !was:
			kind = fixed
		case is || same(old.Guess, now.Guess):
			continue
		}
		list.images[kind] = append(list.images[kind], image)
	}
	for _, images := range list.images {
		slices.SortStableFunc(images, func(i, j int) int { return cmp.Compare(after.each[j].Confidence, after.each[i].Confidence) })
	}
	return list
}

// names returns an image's class and both guesses. Where only one model has a name for a class, it serves for both.
func (l *changes) names(image int) (class, before, after string) {
	name := func(own, other *answers, output int) string {
		if label := own.labels[output]; label >= 0 && own.numbered(output) && slices.Contains(other.labels, label) {
			return other.classes[slices.Index(other.labels, label)]
		}
		return own.classes[output]
	}
	old := l.before.each[image]
	return name(l.before, l.after, old.Actual), name(l.before, l.after, old.Guess), name(l.after, l.before, l.after.each[image].Guess)
}

func (l *changes) table() *protocol.Table {
	table := newTableBuilder(
		countColumn("image"), textColumn("change"), textColumn("class"), textColumn("before"), percentColumn("before_confidence"),
		textColumn("after"), percentColumn("after_confidence"), textColumn("file"),
	)
	for kind, images := range l.images {
		for _, image := range images {
			class, before, after := l.names(image)
			table.add(image, changeKinds[kind].name, class, before, l.before.each[image].Confidence, after, l.after.each[image].Confidence, l.before.images.Name(image))
		}
	}
	return table.Table
}

func (l *changes) summary() string {
	var parts []string
	total := 0
	for kind, images := range l.images {
		parts, total = append(parts, protocol.Count(float64(len(images)))+" "+changeKinds[kind].name), total+len(images)
	}
	all := gallery.Counted(len(l.before.each), "image")
	if total == 0 {
		return "No answer changed, on " + all
	}
	return fmt.Sprintf("The answer changed on %s of %s: %s", protocol.Count(float64(total)), all, strings.Join(parts, ", "))
}

func (l *changes) show(c *cell) error {
	var chosen []int
	var headings []string
	for kind, images := range l.images {
		heading := changeKinds[kind].heading + ": " + gallery.Counted(len(images), "image")
		if len(images) > picturesOfChange {
			heading = fmt.Sprintf("%s: %d of %s", changeKinds[kind].heading, picturesOfChange, gallery.Counted(len(images), "image"))
		}
		for _, image := range images[:min(len(images), picturesOfChange)] {
			chosen, headings = append(chosen, image), append(headings, heading)
		}
	}
	pngs, files, err := thumbnails(l.before.images, chosen)
	if err != nil || chosen == nil {
		return err
	}
	table := newPictureTable()
	for i, image := range chosen {
		class, before, after := l.names(image)
		detail := fmt.Sprintf("%s\t%.0f%%\n→ %s\t%.0f%%", before, l.before.each[image].Confidence, after, l.after.each[image].Confidence)
		table.add(pngs[i], class, detail, headings[i], files[i])
	}
	c.showPictureTable("Each image's true class, and the answers before → after"+channelRemark(l.before.images.Shape), table)
	return nil
}
