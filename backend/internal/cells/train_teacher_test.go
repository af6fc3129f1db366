package cells

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
)

func TestTeachersOutputsMatchByName(t *testing.T) {
	// A question mark stands for an output without a name.
	with := func(classes string) *model.Model {
		names := strings.Fields(classes)
		m := modeltest.New(modeltest.Input(len(names), 1, 1), modeltest.Layer(model.Flatten, "flat", model.InputName))
		if names[0] != "?" {
			m.Classes = names
		}
		return m
	}
	for _, c := range []struct {
		student, teacher, data string
		folders                bool
		want                   []int32
		refusal                string
	}{
		{"a b c", "c a b", "a b c", true, []int32{1, 2, 0}, ""},
		{"a b", "c b a", "a b", true, []int32{2, 1}, ""},
		{"a b a", "a a b", "a b a", false, []int32{0, 2, 1}, ""},
		{"0 1 2", "2 0 1", "0 1 2", true, []int32{1, 2, 0}, ""},
		{"c a b", "? ? ?", "a b c", false, []int32{2, 0, 1}, ""},
		{"? ? ?", "c a b", "a b c", false, []int32{1, 2, 0}, ""},
		{"c a b", "? ? ?", "0 1 2", false, []int32{0, 1, 2}, ""},
		{"a b c", "? ? ?", "a b c", true, nil, "classes=[...]"},
		{"? ?", "? ? ?", "0 1", false, nil, "teacher has 3 outputs, but the model has 2"},
		{"cat dog", "cats dog", "cat dog", true, nil, `the class "cat", but none of the teacher's 2 outputs has that name (did you mean cats?)`},
	} {
		d := &data.Data{Classes: strings.Fields(c.data), Named: c.folders}
		got, _, err := teacherOutputs(with(c.student), with(c.teacher), d)
		if !cmp.Equal(got, c.want) || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v gives %v, %v", c, got, err)
		}
	}
}

// A teacher that is the model itself agrees with it, so with all of the loss it moves nothing, however the batch is
// varied. It would if it saw another batch.
func TestTheTeacherSeesTheAugmentedBatch(t *testing.T) {
	b := newBook(t)
	b.run(`
def net(x):
    return nn.dense(nn.flatten(nn.global_pool(nn.relu(nn.conv(x, 8, 5)))), 10)
m = train(build_model(net, data), data)
def moved(teacher, **options):
    after = train(m, data, batch=16, teacher=teacher, teacher_weight=1, optimizer=optim.sgd(0.1, weight_decay=0), **options)
    return (after.weights["conv1.weight"] - m.weights["conv1.weight"]).abs().max()`)
	b.gives(map[string]string{
		"moved(m, augment=[transforms.flip(), transforms.pad_crop()]) < 1e-7":                    "True",
		"moved(m, augment=[transforms.rotate(), transforms.cutout()], train_size=20) < 1e-7":     "True",
		"0 < moved(quantize(m, data, method='minmax')) and moved(fake_quantize(m, data)) > 0":    "True",
		"moved(quantize(m, data, method='minmax')) < moved(build_model(net, data, seed=1)) / 10": "True",
	})
	b.refuses(map[string]string{
		"train(m, data, temperature=2)":                                               "temperature is given, but there is no teacher",
		"train(m, data, teacher=m, teacher_weight=0)":                                 "teacher_weight must be a number above 0",
		"train(m, data, teacher=fresh, train_size=20)":                                "train_size cannot be 20 by 20 for this teacher",
		"train(m, data, teacher=build_model(net, synthetic_data((1, 8, 8), 10, 10)))": "teacher takes images of the shape (1, 8, 8), but the model takes (1, 28, 28)",
	})
}

func TestSlimmingShrinksOnlyTheScales(t *testing.T) {
	b := newBook(t)
	b.run(`
def net(x):
    return nn.dense(nn.flatten(nn.global_pool(nn.batch_norm(nn.conv(x, 4, 3), name="norm"))), 10)
def step(slimming):
    return train(build_model(net, data), data, slimming=slimming, optimizer=optim.sgd(0.5), schedule=schedules.constant()).weights
plain, slim = step(0), step(0.25)
train(build_model("lenet", data, batch_norm=False), data, slimming=1e-4)`)
	b.notesHave("slimming has no effect")
	b.gives(map[string]string{
		"[name for name in plain if plain[name] != slim[name]]":             `["norm.weight"]`,
		"[round(x, 5) for x in plain['norm.weight'] - slim['norm.weight']]": "[0.125, 0.125, 0.125, 0.125]",
	})
}
