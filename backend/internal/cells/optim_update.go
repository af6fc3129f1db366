package cells

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/lang"
	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/kernels"
)

// updateParameters lists the options of train that say how gradients become updates.
func updateParameters() []parameter {
	return []parameter{
		{"optimizer=optim.sgd()", instance[*optimizer]("an optimizer, such as optim.sgd()"), "How weights are updated."},
		{"clip=None", optional(positive), "The greatest length of all the gradients, taken as one vector. Longer ones are scaled down to it."},
		{"accumulate=1", whole(1, 1<<20), "The batches whose gradients are averaged into one update. An epoch's last update takes those that are left."},
		{"centralize=False", boolean, "Take its own mean from the gradient of each filter of the conv and dense layers."},
		{`loss_scale="auto"`, either(oneOf("auto"), scaleKind, instance[*lossScale]("optim.dynamic_scale()")),
			"What the loss is multiplied by, so that small gradients survive `fp16`. An update that overflows is skipped. " +
				"`auto` is `optim.dynamic_scale()` with `fp16`, and otherwise no scale."},
		{"frozen=[]", either(oneOf("backbone", "batch_norm"), listOf("a list of layers' names", text(""), 0)),
			"The layers that do not learn. `\"layer1\"` in a list also stands for `layer1.0.conv1`, and `\"backbone\"` is all but the head. " +
				"A frozen batch norm uses its running statistics, and keeps them."},
		{"gradient_freezing=None", optional(instance[*freezing]("optim.gradient_freezing()")), "Saves time by leaving the first layers out of some updates."},
	}
}

// atMost narrows a listOf kind to lists of at most n items.
func atMost(n int, list kind) kind {
	return kind{wants: list.wants, convert: func(v starlark.Value) (any, bool) {
		items, ok := list.convert(v)
		return items, ok && starlark.Len(v) <= n
	}}
}

// lossScale is a loss scale that changes as training goes.
type lossScale struct {
	setting
	optim.Scale
}

var scaleKind = number(fmt.Sprintf("a number from %d to %d", kernels.LeastScale, kernels.MostScale),
	func(x float64) bool { return x >= kernels.LeastScale && x <= kernels.MostScale })

func dynamicScaleFunction() *function {
	usual := optim.UsualScale()
	return &function{
		name:   "optim.dynamic_scale",
		help:   "Returns a `loss_scale` for `train` that falls when gradients overflow, and rises while they do not.",
		params: []parameter{{fmt.Sprint("initial=", usual.Initial), scaleKind, "The scale of the first step."}},
		options: []parameter{
			{fmt.Sprint("growth=", usual.Growth), number("a number of at least 1", func(x float64) bool { return x >= 1 }), "What it is multiplied by to rise."},
			{fmt.Sprint("interval=", usual.Interval), whole(1, 1<<24), "It rises after this many good updates in a row."},
			{fmt.Sprint("backoff=", usual.Backoff), number("a number between 0 and 1", func(x float64) bool { return x > 0 && float32(x) < 1 }), "What it is multiplied by to fall."},
			{fmt.Sprint("patience=", usual.Patience), whole(1, 1000), "It falls after this many skipped updates in a row."},
		},
		run: func(_ *cell, a arguments) (any, error) {
			return &lossScale{setting{"loss_scale", a.String()}, optim.Scale{
				Initial: single(a, "initial"), Growth: single(a, "growth"), Backoff: single(a, "backoff"),
				Interval: get[int](a, "interval"), Patience: get[int](a, "patience"),
			}}, nil
		},
	}
}

// freezing is a plan for leaving layers out of some updates.
type freezing struct {
	setting
	optim.Freezing
}

func gradientFreezingFunction() *function {
	return &function{
		name: "optim.gradient_freezing",
		help: "Returns MindSpore's `gradient_freezing` for `train`. The layers are cut into groups, and in some updates the backward pass stops short of the first few.",
		params: []parameter{
			{"share=0.3", number("a number between 0 and 1", func(x float64) bool { return x > 0 && x < 1 }), "The share of the updates that leave layers out."},
		},
		options: []parameter{
			{"groups=10", whole(2, optim.MostGroups), "The number of groups. The last is never left out."},
			{`order="random"`, oneOf("random", "cycle"), "How many groups are left out: a random number, more often a small one, or each number in turn."},
		},
		run: func(_ *cell, a arguments) (any, error) {
			return &freezing{setting{"gradient_freezing", a.String()}, optim.Freezing{
				Share: get[float64](a, "share"), Groups: get[int](a, "groups"), Cycle: get[string](a, "order") == "cycle",
			}}, nil
		},
	}
}

// updateOptions resolves those options for a model, and returns the learning rate beside them.
func (c *cell) updateOptions(a arguments, m *model.Model) (o optim.Options, rate float64, err error) {
	chosen := get[*optimizer](a, "optimizer")
	o, rate = chosen.Options, chosen.rate
	o.Clip, o.Accumulate, o.Centralize = single(a, "clip"), get[int](a, "accumulate"), get[bool](a, "centralize")
	switch scale := a.values["loss_scale"].(type) {
	case float64:
		o.Scale.Initial = float32(scale)
	case *lossScale:
		o.Scale = scale.Scale
	}
	if o.Frozen, err = frozenLayers(a.values["frozen"], m); err != nil {
		return o, 0, err
	} else if len(o.Frozen) > 0 {
		learning := optim.Learners(m, func(l *model.Layer) bool { return !slices.Contains(o.Frozen, l.Name) })
		if len(learning) == 0 {
			return o, 0, errors.New("frozen leaves no layer to train")
		}
		c.note("train: %d of the %d layers with weights are frozen, and the first that learns is %s", len(o.Frozen), len(o.Frozen)+len(learning), learning[0])
		if err := c.checkHeldRanges(m, o.Frozen); err != nil {
			return o, 0, err
		}
	}
	if o.Slimming = single(a, "slimming"); o.Slimming > 0 &&
		len(optim.Learners(m, func(l *model.Layer) bool { return l.Kind == model.BatchNorm && !slices.Contains(o.Frozen, l.Name) })) == 0 {
		o.Slimming = 0
		c.note("train: slimming has no effect, because the model has no batch norm that learns")
	}
	if f := get[*freezing](a, "gradient_freezing"); f != nil {
		o.Freezing = f.Freezing
		if _, groups := f.Split(m, o.Frozen); groups < 2 {
			return o, 0, errors.New("gradient_freezing needs at least two conv or dense layers that learn")
		} else if groups < f.Groups {
			c.note("train: gradient_freezing has %d groups, one for each conv or dense layer that learns", groups)
		}
	}
	if rate == 0 {
		state := "fresh"
		if rate = freshRate; m.Trained {
			rate, state = trainedRate, "trained"
		}
		c.note("train: the learning rate is %g, the default for a %s model", rate, state)
	}
	return o, rate, nil
}

// frozenLayers names the layers that an argument of frozen= stands for.
func frozenLayers(chosen any, m *model.Model) ([]string, error) {
	switch chosen {
	case "backbone":
		return optim.Backbone(m), nil
	case "batch_norm":
		norms := optim.Learners(m, func(l *model.Layer) bool { return l.Kind == model.BatchNorm })
		if len(norms) == 0 {
			return nil, errors.New(`frozen is "batch_norm", but the model has no batch norm; leave frozen out`)
		}
		return norms, nil
	}
	frozen := map[string]bool{}
	for _, item := range chosen.([]any) {
		prefix := item.(string)
		names := optim.Learners(m, func(l *model.Layer) bool { return strings.HasPrefix(l.Name+".", prefix+".") })
		if len(names) == 0 {
			all := optim.Learners(m, func(*model.Layer) bool { return true })
			return nil, fmt.Errorf("frozen names %q, which is no layer with weights%s; model.layers lists them", prefix, lang.Suggest(prefix, all))
		}
		for _, name := range names {
			frozen[name] = true
		}
	}
	return optim.Learners(m, func(l *model.Layer) bool { return frozen[l.Name] }), nil
}
