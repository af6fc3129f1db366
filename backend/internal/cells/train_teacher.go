package cells

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"pith/backend/internal/data"
	"pith/backend/internal/data/format"
	"pith/backend/internal/lang"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
)

// teacherParameters lists the options of train that say how a teacher is followed.
func teacherParameters() []parameter {
	return []parameter{
		{"temperature=4", number("a number from 0.01 to 100", func(x float64) bool { return x >= 0.01 && x <= 100 }),
			"What the logits of the teacher and of the model are divided by before they are compared. The comparison is multiplied by its square."},
		{"teacher_weight=0.5", number("a number above 0 and at most 1", func(x float64) bool { return x > 0 && x <= 1 }),
			"The teacher's share of the loss. The labels have the rest."},
	}
}

// resolveTeacher fits the teacher, if there is one, to the model.
func (t *trainCall) resolveTeacher(c *cell, a arguments) error {
	teacher := get[*modelValue](a, "teacher")
	if teacher == nil {
		if a.given.Has("teacher") { // a loop may try the same call with a teacher and with None
			return nil
		}
		for _, p := range teacherParameters() {
			if a.given.Has(p.name()) {
				return fmt.Errorf("%s is given, but there is no teacher; add teacher=, or leave it out", p.name())
			}
		}
		return nil
	}
	outputs, notes, err := teacherOutputs(t.Model, teacher.Model, get[*dataValue](a, "data").Data)
	if err != nil {
		return err
	}
	t.Teacher = &runner.Teacher{Model: teacher.Model, Outputs: outputs, Temperature: single(a, "temperature"), Weight: single(a, "teacher_weight")}
	if err := t.Teacher.Suits(t.Model); err != nil {
		return err
	} else if err := runner.Resized(teacher.Model, t.Size).Validate(); err != nil {
		return fmt.Errorf("train_size cannot be %d by %d for this teacher, which must see the same batch: %w", t.Size[0], t.Size[1], err)
	}
	c.notes("train", notes)
	if teacher.Input.Shape.C != t.Model.Input.Shape.C {
		c.note("train: the teacher sees the model's images in grey, as it takes %v and the model %v", teacher.Input.Shape, t.Model.Input.Shape)
	}
	if !teacher.Trained {
		c.note("train: the teacher has never been trained")
	}
	c.note("train: the teacher has %g of the loss, at a temperature of %g; the loss that is shown is that of the labels alone", t.Teacher.Weight, t.Teacher.Temperature)
	t.key["teacher"] = map[string]any{"model": teacher.hash(), "outputs": outputs, "temperature": t.Teacher.Temperature, "weight": t.Teacher.Weight}
	return nil
}

// teacherOutputs returns the teacher's output for each of the student's.
func teacherOutputs(student, teacher *model.Model, d *data.Data) (outputs []int32, notes []string, err error) {
	wanted, offered := outputNames(student), outputNames(teacher)
	switch {
	case !numbered(wanted) && !numbered(offered):
	case len(wanted) != len(offered):
		return nil, nil, fmt.Errorf("teacher has %d outputs, but the model has %d; give it a head for the data with load_model(..., head_for=data), and train that",
			len(offered), len(wanted))
	case strings.Trim(strings.Join(slices.Concat(wanted, offered), ""), "0123456789") == "": // numbers serve as names
	case d.Named && !numbered(d.Classes):
		return nil, nil, errors.New("teacher's outputs have no names, but the classes do; use load_model(..., classes=[...]) to name them in order")
	default:
		// Outputs without names are in the order of the data's labels, and those with names may be in another.
		notes = append(notes, "the outputs of the teacher or of the model have no names, so they match the data's classes by index")
		switch {
		case numbered(d.Classes) || len(d.Classes) != len(wanted):
			offered = wanted
		case numbered(wanted):
			wanted = d.Classes
		default:
			offered = d.Classes
		}
	}
	if len(offered) > len(wanted) {
		notes = append(notes, fmt.Sprintf("the teacher has %d classes, and chooses among the model's %d, matched by name", len(offered), len(wanted)))
	}
	places := map[string][]int32{} // some sets have two classes of one name, and those match in order
	for i, name := range offered {
		name = norm.NFC.String(name)
		places[name] = append(places[name], int32(i))
	}
	outputs = make([]int32, len(wanted))
	for i, name := range wanted {
		if name = norm.NFC.String(name); len(places[name]) == 0 {
			return nil, nil, fmt.Errorf("the model has the class %q, but none of the teacher's %d outputs has that name%s; use load_model(..., classes=[...]) to rename them",
				name, len(offered), lang.Suggest(name, offered))
		}
		outputs[i], places[name] = places[name][0], places[name][1:]
	}
	return outputs, notes, nil
}

// outputNames returns a model's classes, or else the numbers of its outputs.
func outputNames(m *model.Model) []string {
	if len(m.Classes) > 0 {
		return m.Classes
	}
	return format.Numbers(m.Outputs())
}

// numbered reports whether the names say nothing but the order.
func numbered(names []string) bool { return slices.Equal(names, format.Numbers(len(names))) }
