package engine

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"pith/kernels"
)

// Line is one op of a compiled program, for people to read.
type Line struct {
	Op string
	// Layer is the one whose weights the op uses, if any.
	Layer string
	// Fused lists the work that the op has taken over from its neighbours.
	Fused string
	// Reads and Writes list the intermediate tensors, which are numbered in the order that they are made.
	Reads, Writes string
	// Live is the bytes of the intermediate tensors that are in use while it runs.
	Live int
}

// fusedFields says what an op does besides its own work, for each optional field that it may have.
var fusedFields = []struct{ op, field, work string }{
	{"", "Bias", "bias"},
	{"", "Residual", "add"},
	{"ConvGradInput", "Addend", "add"},
	{"", "Activation", "relu"},
	{"NormalizeGradSums", "Y", "relu gradient"},
	{"NormalizeGradSums", "Mask", "relu gradient"},
	{"NormalizeGradInput", "Mask", "relu gradient"},
	{"Normalize", "Range", "fake quantize"},
	{"Normalize", "Peaks", "peaks"},
	{"Moments", "Extremes", "extremes"},
	{"IntConv", "Then", "add"},
	{"SoftmaxLoss", "DLogits", "gradient"},
}

// Listing returns the program that was built first, after fusion and the memory plan.
func (c *machine) Listing() []Line {
	ops := c.compiled[0]
	layers := map[*kernels.Tensor]string{}
	for key, t := range c.operands {
		layers[t] = key.layer
	}
	var made []*kernels.Tensor
	name := func(tensors []*kernels.Tensor, withShape bool) string {
		var names []string
		for _, t := range tensors {
			if t == nil || t.Buffer != c.arena {
				continue
			}
			if !slices.Contains(made, t) {
				made = append(made, t)
			}
			text := fmt.Sprint("t", slices.Index(made, t)+1)
			if withShape {
				text += " " + t.String()
			}
			names = append(names, text)
		}
		return strings.Join(names, ", ")
	}

	lines, live := make([]Line, len(ops)), c.liveBytes(ops)
	for i, op := range ops {
		reads, writes := op.Operands()
		fields := reflect.ValueOf(op).Elem()
		l := Line{Op: fields.Type().Name(), Reads: name(reads, false), Writes: name(writes, true), Live: live[i]}
		for _, t := range reads {
			if layers[t] != "" {
				l.Layer = layers[t]
			}
		}
		var fused []string
		for _, f := range fusedFields {
			if v := fields.FieldByName(f.field); (f.op == "" || f.op == l.Op) && v.IsValid() && !v.IsZero() {
				fused = append(fused, f.work)
			}
		}
		l.Fused = strings.Join(fused, ", ")
		lines[i] = l
	}
	return lines
}

// liveBytes returns how much of the arena each op finds in use. Tensors that share a place count once.
func (c *machine) liveBytes(ops []kernels.Op) []int {
	spans := map[*kernels.Tensor][2]int{}
	for i, op := range ops {
		for _, t := range slices.Concat(op.Operands()) {
			if span, seen := spans[t]; seen {
				spans[t] = [2]int{span[0], i}
			} else if t != nil && t.Buffer == c.arena {
				spans[t] = [2]int{i, i}
			}
		}
	}
	live := make([]int, len(ops))
	for i := range ops {
		places := map[int]bool{}
		for t, span := range spans {
			if span[0] <= i && i <= span[1] && !places[t.Offset] {
				live[i], places[t.Offset] = live[i]+t.Bytes(), true
			}
		}
	}
	return live
}
