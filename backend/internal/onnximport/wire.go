package onnximport

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// field is one field of a protobuf message: a number, or some of the file's bytes.
type field struct {
	id        protowire.Number
	delimited bool
	number    uint64
	bytes     []byte
}

// message is a protobuf message, split into its fields. The functions below name the fields of onnx.proto where they
// read them.
type message []field

const damaged = "the file is truncated or damaged, or is not an ONNX file"

func split(encoded []byte) (m message) {
	for len(encoded) > 0 {
		id, wireType, n := protowire.ConsumeTag(encoded)
		need(n > 0, damaged)
		f, rest := field{id: id}, encoded[n:]
		switch wireType {
		case protowire.VarintType:
			f.number, n = protowire.ConsumeVarint(rest)
		case protowire.BytesType:
			f.delimited = true
			f.bytes, n = protowire.ConsumeBytes(rest)
		case protowire.Fixed32Type, protowire.Fixed64Type:
			n = protowire.ConsumeFieldValue(id, wireType, rest)
			f.bytes = rest[:max(n, 0)]
		default:
			refuse(damaged)
		}
		need(n > 0, damaged)
		m, encoded = append(m, f), rest[n:]
	}
	return m
}

// last returns a field that is not repeated, which is zero if it is absent.
func (m message) last(id protowire.Number) field {
	for _, f := range slices.Backward(m) {
		if f.id == id {
			return f
		}
	}
	return field{}
}

func (m message) has(id protowire.Number) bool      { return m.last(id).id == id }
func (m message) int(id protowire.Number) int       { return int(m.last(id).number) }
func (m message) text(id protowire.Number) string   { return string(m.last(id).bytes) }
func (m message) child(id protowire.Number) message { return split(m.last(id).bytes) }

func each[T any](m message, id protowire.Number, read func([]byte) T) (list []T) {
	for _, f := range m {
		if f.id == id {
			list = append(list, read(f.bytes))
		}
	}
	return list
}

func (m message) texts(id protowire.Number) []string {
	return each(m, id, func(b []byte) string { return string(b) })
}

// fixed returns the bytes of a repeated float or double, packed or not.
func (m message) fixed(id protowire.Number) []byte {
	return slices.Concat(each(m, id, func(b []byte) []byte { return b })...)
}

// ints returns a repeated integer, packed or not.
func (m message) ints(id protowire.Number) (list []int) {
	for _, f := range m {
		if f.id == id && !f.delimited {
			list = append(list, int(f.number))
		}
		for rest := f.bytes; f.id == id && len(rest) > 0; {
			v, n := protowire.ConsumeVarint(rest)
			need(n > 0, damaged)
			list, rest = append(list, int(v)), rest[n:]
		}
	}
	return list
}

// pairs returns a repeated StringStringEntryProto.
func (m message) pairs(id protowire.Number) map[string]string {
	const key, value = 1, 2
	pairs := map[string]string{}
	for _, entry := range each(m, id, split) {
		pairs[entry.text(key)] = entry.text(value)
	}
	return pairs
}

// modelFile is a ModelProto.
type modelFile struct {
	opset    int
	graph    *graph
	metadata map[string]string
}

func standard(domain string) bool { return domain == "" || domain == "ai.onnx" }

func parseModel(file []byte) modelFile {
	const (
		graphField, opsetImport, metadataProps = 7, 8, 14 // ModelProto
		domain, version                        = 1, 2     // OperatorSetIdProto
	)
	need(len(file) > 0, "the file is empty")
	m := split(file)
	need(m.has(graphField) && m.has(opsetImport), damaged)
	f := modelFile{graph: parseGraph(m.child(graphField), 0), metadata: m.pairs(metadataProps)}
	for _, set := range each(m, opsetImport, split) {
		if standard(set.text(domain)) {
			f.opset = set.int(version)
		}
	}
	return f
}

// graph is a GraphProto.
type graph struct {
	name         string
	nodes        []*node
	initializers []tensorProto
	inputs       []port
	outputs      []string
}

// port is a ValueInfoProto. A side that the file leaves open is zero or less.
type port struct {
	name     string
	dataType int
	dims     []int
}

func parseGraph(m message, depth int) *graph {
	const nodeField, name, initializer, input, output = 1, 2, 5, 11, 12
	need(depth <= maxDepth, "the file's graphs lie more than %d deep within each other", maxDepth)
	return &graph{
		name:         m.text(name),
		nodes:        each(m, nodeField, func(b []byte) *node { return parseNode(split(b), depth) }),
		initializers: each(m, initializer, func(b []byte) tensorProto { return tensorProto{split(b)} }),
		inputs:       each(m, input, parsePort),
		outputs:      each(m, output, func(b []byte) string { return parsePort(b).name }),
	}
}

func parsePort(encoded []byte) port {
	const (
		name, typeField = 1, 2 // ValueInfoProto
		tensorType      = 1    // TypeProto
		elemType, shape = 1, 2 // TypeProto.Tensor
		dim, dimValue   = 1, 1 // TensorShapeProto, and its Dimension
	)
	m := split(encoded)
	tensor := m.child(typeField).child(tensorType)
	return port{m.text(name), tensor.int(elemType), each(tensor.child(shape), dim, func(b []byte) int { return split(b).int(dimValue) })}
}

// The fields of AttributeProto.
const attributeName, attributeF, attributeI, attributeS, attributeT, attributeG, attributeFloats, attributeInts = 1, 2, 3, 4, 5, 6, 7, 8

func parseNode(m message, depth int) *node {
	const input, output, name, opType, attribute, domain, metadataProps = 1, 2, 3, 4, 5, 7, 9
	n := &node{
		name: m.text(name), op: m.text(opType), inputs: m.texts(input), outputs: m.texts(output),
		attributes: map[string]message{}, branches: map[string]*graph{},
	}
	if !standard(m.text(domain)) {
		n.op = m.text(domain) + "." + n.op
	}
	n.module = shortened(moduleOf(n.name, m.pairs(metadataProps)["pkg.torch.onnx.name_scopes"]))
	for _, a := range each(m, attribute, split) {
		if n.attributes[a.text(attributeName)] = a; a.has(attributeG) {
			n.branches[a.text(attributeName)] = parseGraph(a.child(attributeG), depth+1)
		}
	}
	return n
}
