package onnximport

import (
	"math"
	"slices"

	"pith/backend/internal/model"
)

// value is one of the file's tensors, for a batch of one image: a constant, or else a view of a layer's output.
type value struct {
	dims     []int
	dataType int
	// label is the name of the initializer that a constant comes from, or the name for a layer that makes a view real.
	label string

	// at returns an element of a constant, counting in row-major order.
	at func(i int) float64
	// stored says that a constant is an initializer, perhaps in another shape.
	stored bool
	// steps, for a constant that was dequantized, has the scale of each element.
	steps *value
	// narrow says that it was dequantized from 4 bits.
	narrow bool
	// centres, for a constant that was looked up in a list by stored places, is the length of that list.
	centres int

	layer *layer
	// digits says where each element lies in the layer's output.
	digits []digit
	// sole says that nothing else sees the layer's output, so the layer may still be changed.
	sole bool
	// coded is set where the file has the integers of this grid. The layer gives the numbers that they stand for.
	coded *model.Grid
	// scores is what a softmax over all the elements made this value from.
	scores *value
	// padded is set if this is another value with a constant around it.
	padded *padding
}

func product(dims []int) int {
	need(len(dims) <= maxRank, "a tensor has %d axes, and Pith reads up to %d", len(dims), maxRank)
	// An empty tensor's other sides are bounded too.
	count, bound := 1, 1
	for _, side := range dims {
		need(side >= 0 && side <= maxValues/bound, "no tensor can have the shape %v", dims)
		count, bound = count*side, bound*max(side, 1)
	}
	return count
}

func (v *value) count() int { return product(v.dims) }

func (v *value) whole() bool { return dataTypes[v.dataType].whole }

// axis returns an axis that may count from the end as one that counts from the start.
func (v *value) axis(axis int) int { return place(axis, len(v.dims), "axis") }

func place(i, count int, what string) int {
	need(-count <= i && i < count, "there is no %s %d among %d", what, i, count)
	return (i + count) % count
}

// with returns the value's shape with another side along one axis.
func (v *value) with(axis, side int) []int {
	dims := slices.Clone(v.dims)
	dims[axis] = side
	return dims
}

// reshaped returns the same elements in another shape.
func (v *value) reshaped(dims ...int) *value {
	need(product(dims) == v.count(), "the shape %v cannot become %v; if the model was exported for one size of image, leave out size=", v.dims, dims)
	out := *v
	out.dims, out.padded = dims, nil
	if v.steps != nil {
		out.steps = v.steps.reshaped(dims...)
	}
	return &out
}

func ones(count int) []int { return slices.Repeat([]int{1}, count) }

// ranked puts sides of 1 in front until the value has that many axes.
func (v *value) ranked(rank int) *value {
	return v.reshaped(append(ones(max(rank-len(v.dims), 0)), v.dims...)...)
}

// span returns the numbers from first to just before end.
func span(first, end int) (list []int) {
	for i := first; i < end; i++ {
		list = append(list, i)
	}
	return list
}

func pick(list, places []int) []int {
	picked := make([]int, len(places))
	for i, at := range places {
		picked[i] = list[at]
	}
	return picked
}

func scalar(x float64) *value {
	return &value{dataType: typeFloat, at: func(int) float64 { return x }}
}

func wholeNumbers(list []int) *value {
	return &value{dims: []int{len(list)}, dataType: typeInt64, at: func(i int) float64 { return float64(list[i]) }}
}

// compute returns a new constant. element gets each index in turn, in row-major order.
func (b *builder) compute(dims []int, dataType int, element func(index []int) float64) *value {
	b.spend(product(dims))
	data, index := make([]float64, product(dims)), make([]int, len(dims))
	for i := range data {
		data[i] = element(index)
		for axis := len(dims) - 1; axis >= 0; axis-- {
			if index[axis]++; index[axis] < dims[axis] {
				break
			}
			index[axis] = 0
		}
	}
	return &value{dims: dims, dataType: dataType, at: func(i int) float64 { return data[i] }}
}

// get returns an element of a constant. Sides of 1 are repeated, and the index may have more axes in front.
func (v *value) get(index []int) float64 {
	i := 0
	for axis, side := range v.dims {
		i = i*side + min(index[len(index)-len(v.dims)+axis], side-1)
	}
	return v.at(i)
}

// moved returns a constant whose elements come from another. source turns an index of the result into one of that.
func (b *builder) moved(v *value, dims []int, source func(index, from []int)) *value {
	from := make([]int, len(v.dims))
	out := b.compute(dims, v.dataType, func(index []int) float64 {
		source(index, from)
		return v.get(from)
	})
	if out.stored, out.label, out.narrow, out.centres = v.stored, v.label, v.narrow, v.centres; v.steps != nil {
		out.steps = b.moved(v.steps, dims, source)
	}
	return out
}

// uniform returns the one number that a constant repeats, if it does.
func (b *builder) uniform(v *value) (x float64, ok bool) {
	b.spend(v.count())
	for i := range v.count() {
		if v.at(i) != v.at(0) {
			return 0, false
		}
	}
	if v.count() == 0 {
		return 0, false
	}
	return v.at(0), true
}

// toInt bounds a number so that sums of a few cannot overflow. Files use the largest int64 for "to the end".
func toInt(x float64) int {
	need(!math.IsNaN(x), "a size or a place is NaN")
	return int(max(min(x, 2*maxValues), -2*maxValues))
}

func (b *builder) ints(v *value) []int {
	b.spend(v.count())
	list := make([]int, v.count())
	for i := range list {
		list[i] = toInt(v.at(i))
	}
	return list
}

// tensor returns a constant as a model holds it.
func (b *builder) tensor(v *value, shape ...int) *model.Tensor {
	need(v.count() == product(shape), "a tensor has the shape %v where %v is needed", v.dims, shape)
	b.spend(v.count())
	t := model.Floats(shape...)
	for i := range t.F32 {
		t.F32[i] = float32(v.at(i))
	}
	return t
}

// finite turns an infinity into the largest float32, which serves as well for a bound.
func finite(x float64) float64 { return max(min(x, math.MaxFloat32), -math.MaxFloat32) }
