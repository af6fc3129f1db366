package cpu

import (
	"reflect"
	"slices"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
	"pith/kernels/host"
)

// No op here knows of 16-bit floats. An op that has such operands is planned on float32 twins of them, between stages
// that fill the twins and stages that round the results back.

// twins maps the 16-bit operands of one op to their float32 twins.
type twins map[*kernels.Tensor]*kernels.Tensor

// halvesOf lists an op's 16-bit operands, each once.
func halvesOf(op kernels.Op) (halves []*kernels.Tensor) {
	reads, writes := op.Operands()
	for _, t := range slices.Concat(reads, writes) {
		if t != nil && t.Type.Half() && t.Len() > 0 && !slices.Contains(halves, t) {
			halves = append(halves, t)
		}
	}
	return halves
}

// makeTwins returns the twins of each op. They lie in the program's own memory, since an op takes their addresses as
// it is planned. Those of constants keep their place, and all the others are used again by the next op.
func (p *program) makeTwins(ops []kernels.Op) ([]twins, error) {
	var lasting, passing floorPlan
	all := make([]twins, len(ops))
	for i, op := range ops {
		all[i], passing.used = twins{}, 0
		for _, t := range halvesOf(op) {
			plan := &passing
			if t.Constant {
				plan = &lasting
			}
			room := reserve[float32](plan, roundUp(t.Len(), kernels.Alignment/4))
			all[i][t] = &kernels.Tensor{Type: kernels.F32, Shape: t.Shape, Offset: room.offset, Constant: t.Constant}
		}
	}
	err := p.twins.grow(lasting.most + passing.most)
	for _, of := range all {
		for _, twin := range of {
			if twin.Buffer = p.twins.buffer; !twin.Constant {
				twin.Offset += lasting.most
			}
		}
	}
	return all, err
}

// widened plans an op on its twins. Those of outputs are filled too, in case the op leaves some values as they are.
func (c *compiler) widened(op kernels.Op, of twins) error {
	if len(of) == 0 {
		return c.compile(op)
	}
	halves := halvesOf(op)
	for _, t := range halves {
		kernel, p := c.micro.FromHalves[t.Type], micro.Halves{Bits: host.View[uint16](t), Values: floats(of[t])}
		if t.Constant {
			kernel(p, 0, t.Len())
		} else {
			c.spans(t.Len(), grain, func(_ *worker, lo, hi int) { kernel(p, lo, hi) })
		}
	}
	if err := c.compile(of.into(op)); err != nil {
		return err
	}
	_, writes := op.Operands()
	for _, t := range halves {
		if slices.Contains(writes, t) {
			kernel, p := c.micro.ToHalves[t.Type], micro.Halves{Bits: host.View[uint16](t), Values: floats(of[t])}
			c.spans(t.Len(), grain, func(_ *worker, lo, hi int) { kernel(p, lo, hi) })
		}
	}
	return nil
}

// into returns a copy of an op with twins in the place of its tensors.
func (of twins) into(op kernels.Op) kernels.Op {
	return of.replace(reflect.ValueOf(op)).Interface().(kernels.Op)
}

// replace does that for a part of an op, at any depth.
func (of twins) replace(v reflect.Value) reflect.Value {
	if t, ok := v.Interface().(*kernels.Tensor); ok {
		if twin := of[t]; twin != nil {
			return reflect.ValueOf(twin)
		}
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if field := copied.Field(i); field.CanSet() {
				field.Set(of.replace(field))
			}
		}
	case kind == reflect.Pointer && !v.IsNil():
		copied.Set(reflect.New(v.Type().Elem()))
		copied.Elem().Set(of.replace(v.Elem()))
	case kind == reflect.Slice && !v.IsNil():
		copied.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		fallthrough
	case kind == reflect.Array:
		for i := range v.Len() {
			copied.Index(i).Set(of.replace(v.Index(i)))
		}
	}
	return copied
}
