package cells

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/array"
	"pith/backend/internal/model"
	"pith/backend/internal/sparse"
	"pith/backend/protocol"
)

func sparseSkip() parameter {
	return parameter{"skip=[]", listOf("a list of layer names", text(""), 0), "Layers that stay as they are. `\"layer1\"` also stands for `\"layer1.0.conv1\"`."}
}

var (
	// plainPatternKind takes the patterns that suit any layer.
	plainPatternKind = either(oneOf(sparse.TwoOfFour), number("a share from 0 up to, but not including, 1", func(x float64) bool { return x >= 0 && x < 1 }))
	layerPatternKind = either(plainPatternKind, is[tensorObject]("a tensor of 0 and 1"))
)

func sparsifyFunction() *function {
	return &function{
		name: "sparsify",
		help: "Returns a model in which masks hold the smallest weights at zero, through any later training and quantizing. " +
			"A new mask combines with an old one. [sparsity.md](sparsity.md) is the manual.",
		params: []parameter{
			{"model", modelKind, "A float or fake-quantized model."},
			{`pattern="2:4"`, either(plainPatternKind, is[*starlark.Dict]("a dict of those or of masks, by layer")),
				"`\"2:4\"` keeps two of every four weights along the input channels, wherever those divide by 4. A share zeroes that much of each layer. " +
					"A dict's keys name layers or their weights, and a mask is a tensor with 1 where a weight is kept."},
		},
		options: []parameter{
			{`method="mask_1d"`, oneOf(sparse.Methods...), "How 2:4 chooses: in each row alone, or in tiles of 4 by 4 whose columns are 2:4 as well."},
			sparseSkip(),
		},
		run: runSparsify,
	}
}

func runSparsify(c *cell, a arguments) (any, error) {
	m := get[*modelValue](a, "model")
	o := sparse.Options{Method: get[string](a, "method"), Skip: getList[string](a, "skip")}
	call := a.String()
	if dict, ok := a.values["pattern"].(*starlark.Dict); ok {
		var err error
		if o.ByLayer, err = patternsByLayer(dict); err != nil {
			return nil, err
		}
		call = strings.Replace(call, dict.String(), patternsText(dict), 1)
	} else {
		o.Pattern = toPattern(a.values["pattern"])
	}
	if o.Method != sparse.Methods[0] && !o.Pattern.TwoOfFour &&
		!slices.ContainsFunc(slices.Collect(maps.Values(o.ByLayer)), func(p sparse.Pattern) bool { return p.TwoOfFour }) {
		return nil, fmt.Errorf(`method is %q, but only the pattern "2:4" has a method; leave it out`, o.Method)
	}
	masked, notes, err := sparse.Sparsify(c.ctx, m.Model, o)
	if err != nil {
		return nil, err
	}
	c.notes("sparsify", notes)
	return newModel(masked, m.Model, call), nil
}

func patternsByLayer(dict *starlark.Dict) (map[string]sparse.Pattern, error) {
	patterns := map[string]sparse.Pattern{}
	for key, v := range dict.Entries() {
		name, ok := key.(starlark.String)
		if !ok {
			return nil, fmt.Errorf("pattern's keys must be names of layers, not %s", brief(key))
		}
		converted, err := layerPatternKind.check(fmt.Sprintf("pattern[%s]", key), v)
		if err != nil {
			return nil, err
		}
		patterns[string(name)] = toPattern(converted)
	}
	return patterns, nil
}

// patternsText returns a dict of patterns for a lineage, which has no room for masks.
func patternsText(dict *starlark.Dict) string {
	var entries []string
	for key, v := range dict.Entries() {
		text := "..."
		if _, isMask := v.(tensorObject); !isMask {
			text = v.String()
		}
		entries = append(entries, key.String()+": "+text)
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// toPattern takes what layerPatternKind gives.
func toPattern(v any) sparse.Pattern {
	switch v := v.(type) {
	case float64:
		return sparse.Pattern{Share: v}
	case tensorObject:
		return sparse.Pattern{Mask: toMask(v.array())}
	}
	return sparse.Pattern{TwoOfFour: true}
}

// toMask turns every number but 0 and 1 into -1, which Sparsify refuses.
func toMask(a *array.Array) *model.Tensor {
	mask := &model.Tensor{Shape: slices.Clone(a.Shape()), I8: slices.Repeat([]int8{-1}, len(a.Values()))}
	for i, x := range a.Values() {
		if x == 0 || x == 1 {
			mask.I8[i] = int8(x)
		}
	}
	return mask
}

func clusterFunction() *function {
	return &function{
		name: "cluster",
		help: "Returns a model in which the weights of each conv and dense layer share a few values, found by k-means. " +
			"Training moves those centres, and keeps the sharing. [sparsity.md](sparsity.md) is the manual.",
		params: []parameter{
			{"model", modelKind, "A float or fake-quantized model."},
			{"bits", whole(1, sparse.MostBits), "Each layer gets at most 2 to this power of values. A mask's zero is one of them."},
		},
		options: []parameter{sparseSkip()},
		run: func(c *cell, a arguments) (any, error) {
			m := get[*modelValue](a, "model")
			shared, notes, err := sparse.Cluster(c.ctx, m.Model, get[int](a, "bits"), getList[string](a, "skip"))
			if err != nil {
				return nil, err
			}
			c.notes("cluster", notes)
			return newModel(shared, m.Model, a.String()), nil
		},
	}
}

func (m *modelValue) sparsity() *protocol.Table {
	table := newTableBuilder(textColumn("name"), countColumn("inputs"), countColumn("weights"), percentColumn("zeros"), textColumn("pattern"),
		countColumn("centres"), textColumn("tensor_cores"))
	for _, row := range sparse.Describe(m.Model) {
		cores := "yes"
		if row.Obstacle != "" {
			cores = "no: " + row.Obstacle
		}
		table.add(row.Layer, row.Inputs, row.Weights, 100*float64(row.Zeros)/float64(row.Weights), row.Pattern, row.Centres, cores)
	}
	return table.Table
}
