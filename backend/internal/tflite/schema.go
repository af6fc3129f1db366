package tflite

import (
	"fmt"
	"math"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

// operator is a built-in operator of LiteRT's schema.
type operator struct {
	name string
	// code is its BuiltinOperator, and version the oldest that does what Pith asks of it.
	code, version int32
	// table is the BuiltinOptions of its options, or zero if Pith sets none.
	table uint8
}

var (
	opAdd         = operator{"add", 0, 2, 11}
	opConcat      = operator{"concatenation", 2, 2, 10}
	opConv        = operator{"conv_2d", 3, 3, 1}
	opGroupedConv = operator{"conv_2d", 3, 6, 1}
	opDepthwise   = operator{"depthwise_conv_2d", 4, 3, 2}
	opMaxPool     = operator{"max_pool_2d", 17, 2, 5}
	opMul         = operator{"mul", 18, 3, 21}
	opReshape     = operator{"reshape", 22, 1, 0}
	opPad         = operator{"pad", 34, 2, 0}
	opGather      = operator{"gather", 36, 2, 23}
	opTranspose   = operator{"transpose", 39, 2, 0}
	opMean        = operator{"mean", 40, 2, 27}
	opSub         = operator{"sub", 41, 2, 28}
	opSlice       = operator{"strided_slice", 45, 2, 32}
	opCast        = operator{"cast", 53, 1, 0}
)

// fused is an ActivationFunctionType.
type fused = int8

// The values of the schema's enumerations.
const (
	typeInt32, typeInt8  int8  = 2, 9
	padSame, padValid    int8  = 0, 1
	fusedNone, fusedReLU fused = 0, 1
)

type offset = flatbuffers.UOffsetT

// encoder writes a flatbuffer, which grows from its end: whatever a table refers to is written before the table.
type encoder struct{ *flatbuffers.Builder }

// table writes fields in the schema's order. Those that are nil are left out.
func (e encoder) table(fields ...any) offset {
	e.StartObject(len(fields))
	for slot, field := range fields {
		switch v := field.(type) {
		case int8:
			e.PrependInt8(v)
		case uint8:
			e.PrependUint8(v)
		case bool:
			e.PrependBool(v)
		case int32:
			e.PrependInt32(v)
		case int:
			e.PrependInt32(int32(v))
		case offset:
			e.PrependUOffsetT(v)
		default:
			continue
		}
		e.Slot(slot)
	}
	return e.EndObject()
}

func vector[T any](e encoder, size int, prepend func(T), values []T) offset {
	e.StartVector(size, len(values), size)
	for _, v := range slices.Backward(values) {
		prepend(v)
	}
	return e.EndVector(len(values))
}

func (e encoder) ints(values ...int) offset { return vector(e, 4, e.PrependInt32, int32s(values)) }

func (e encoder) tables(list ...offset) offset { return vector(e, 4, e.PrependUOffsetT, list) }

// each writes a table for each of some values, and the list of those.
func each[T any](e encoder, values []T, write func(T) offset) offset {
	list := make([]offset, len(values))
	for i, v := range values {
		list[i] = write(v)
	}
	return e.tables(list...)
}

// buffer writes a Buffer: data. Runtimes read it in place, and want it aligned for their vector instructions.
func (e encoder) buffer(content string) offset {
	const alignment = 16
	if content == "" {
		return e.table()
	}
	e.Prep(alignment, len(content))
	return e.table(e.CreateByteVector([]byte(content)))
}

// tensor writes a Tensor: shape, type, buffer, name and quantization.
func (e encoder) tensor(t *tensor) offset {
	scales, zeros := t.scales, make([]int64, len(t.scales))
	if t.grid.Scale != 0 && scales == nil {
		scales, zeros = []float32{t.grid.Scale}, []int64{int64(t.grid.Zero)}
	}
	var quantization any
	if scales != nil { // min, max, scale, zero_point, details_type, details and quantized_dimension
		quantization = e.table(nil, nil, vector(e, 4, e.PrependFloat32, scales), vector(e, 8, e.PrependInt64, zeros), nil, nil, t.axis)
	}
	return e.table(e.ints(t.shape...), t.dataType, t.buffer, e.CreateString(t.name), quantization)
}

// node writes an Operator: opcode_index, inputs, outputs, builtin_options_type and builtin_options.
func (e encoder) node(n node, opcode int) offset {
	var inputs []int
	for _, x := range n.inputs {
		inputs = append(inputs, x.index)
	}
	var options any
	if n.table != 0 {
		options = e.table(n.options...)
	}
	return e.table(opcode, e.ints(inputs...), e.ints(n.output.index), n.table, options)
}

// size returns a bound on the bytes of the file.
func (g *graph) size() int {
	const perTable = 256
	size := perTable * (8 + len(g.buffers) + len(g.tensors) + len(g.nodes))
	for _, content := range g.buffers {
		size += len(content)
	}
	for _, t := range g.tensors {
		size += len(t.name) + 12*len(t.scales)
	}
	return size
}

// encode returns the file.
func (g *graph) encode(name string, input, output *tensor, metadata [][2]string) ([]byte, error) {
	for _, pair := range metadata {
		g.buffer(pair[1])
	}
	if g.size() > math.MaxInt32 {
		return nil, fmt.Errorf("the model takes %d MiB, and a .tflite file holds at most 2048; export it as .safetensors", g.size()>>20)
	}
	e := encoder{flatbuffers.NewBuilder(g.size())}
	buffers := each(e, g.buffers, e.buffer)
	var used []operator
	nodes := each(e, g.nodes, func(n node) offset {
		if !slices.Contains(used, n.operator) {
			used = append(used, n.operator)
		}
		return e.node(n, slices.Index(used, n.operator))
	})
	// An OperatorCode has deprecated_builtin_code, custom_code, version and builtin_code.
	codes := each(e, used, func(op operator) offset { return e.table(int8(op.code), nil, op.version, op.code) })
	// A SubGraph has tensors, inputs, outputs, operators and name.
	subgraph := e.table(each(e, g.tensors, e.tensor), e.ints(input.index), e.ints(output.index), nodes, e.CreateString(name))
	// A Metadata has name and buffer.
	entries := each(e, metadata, func(pair [2]string) offset { return e.table(e.CreateString(pair[0]), g.buffer(pair[1])) })
	// A SignatureDef has inputs, outputs and signature_key, and a TensorMap has name and tensor_index.
	port := func(t *tensor) offset { return e.tables(e.table(e.CreateString(t.name), t.index)) }
	signature := e.table(port(input), port(output), e.CreateString("serving_default"))
	// A Model has version, operator_codes, subgraphs, description, buffers, metadata_buffer, metadata and signature_defs.
	const version = 3
	root := e.table(version, codes, e.tables(subgraph), e.CreateString("pith"), buffers, nil, entries, e.tables(signature))
	e.FinishWithFileIdentifier(root, []byte("TFL3"))
	return e.FinishedBytes(), nil
}
