package onnx

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded protobuf message. The functions below build the messages of onnx.proto that a classifier
// needs, and name each field's number where they write it.
type message []byte

func (m message) int(field protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
}

func (m message) ints(field protowire.Number, values []int) message {
	for _, v := range values {
		m = m.int(field, v)
	}
	return m
}

func (m message) bytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

func (m message) strings(field protowire.Number, values ...string) message {
	for _, v := range values {
		m = m.bytes(field, []byte(v))
	}
	return m
}

// The values of TensorProto.DataType.
const (
	typeFloat = 1
	typeUint8 = 2
	typeInt32 = 6
	typeInt64 = 7
	typeUint4 = 21
	typeInt4  = 22
)

func tensorProto(name string, dataType int, shape []int, raw []byte) message {
	const dims, dataTypeField, nameField, rawData = 1, 2, 8, 9
	return message{}.ints(dims, shape).int(dataTypeField, dataType).strings(nameField, name).bytes(rawData, raw)
}

// The fields of AttributeProto, and the values of its type.
const (
	attributeName, attributeF, attributeI, attributeS, attributeT, attributeInts, attributeType = 1, 2, 3, 4, 5, 8, 20
	isFloat, isInt, isString, isTensor, isInts                                                  = 1, 2, 3, 4, 7
)

func floatAttribute(name string, v float32) message {
	m := protowire.AppendTag(message{}.strings(attributeName, name), attributeF, protowire.Fixed32Type)
	return message(protowire.AppendFixed32(m, math.Float32bits(v))).int(attributeType, isFloat)
}

func intAttribute(name string, v int) message {
	return message{}.strings(attributeName, name).int(attributeI, v).int(attributeType, isInt)
}

func intsAttribute(name string, values []int) message {
	return message{}.strings(attributeName, name).ints(attributeInts, values).int(attributeType, isInts)
}

func stringAttribute(name, v string) message {
	return message{}.strings(attributeName, name).strings(attributeS, v).int(attributeType, isString)
}

func tensorAttribute(name string, tensor message) message {
	return message{}.strings(attributeName, name).bytes(attributeT, tensor).int(attributeType, isTensor)
}

func nodeProto(op string, inputs []string, output string, attributes []message) message {
	const input, outputField, opType, attribute = 1, 2, 4, 5
	m := message{}.strings(input, inputs...).strings(outputField, output).strings(opType, op)
	for _, a := range attributes {
		m = m.bytes(attribute, a)
	}
	return m
}

// batchInfo returns the ValueInfoProto of a float batch of any size.
func batchInfo(name string, sides ...int) message {
	const (
		nameField, typeField = 1, 2 // ValueInfoProto
		tensorType           = 1    // TypeProto
		elemType, shapeField = 1, 2 // TypeProto.Tensor
		dim                  = 1    // TensorShapeProto
		dimValue, dimParam   = 1, 2 // TensorShapeProto.Dimension
	)
	shape := message{}.bytes(dim, message{}.strings(dimParam, "batch"))
	for _, side := range sides {
		shape = shape.bytes(dim, message{}.int(dimValue, side))
	}
	tensor := message{}.int(elemType, typeFloat).bytes(shapeField, shape)
	return message{}.strings(nameField, name).bytes(typeField, message{}.bytes(tensorType, tensor))
}

func graphProto(name string, nodes, initializers []message, input, output message) message {
	const node, nameField, initializer, inputField, outputField = 1, 2, 5, 11, 12
	var m message
	for _, n := range nodes {
		m = m.bytes(node, n)
	}
	m = m.strings(nameField, name)
	for _, t := range initializers {
		m = m.bytes(initializer, t)
	}
	return m.bytes(inputField, input).bytes(outputField, output)
}

// edition is an opset, and the IR version that is its companion.
type edition struct{ opset, ir int }

// A file has the oldest edition that will do, which is the one that most runtimes open.
var (
	usual   = edition{opset: 13, ir: 7}  // the first with a scale for each channel
	fourBit = edition{opset: 21, ir: 10} // the first with integers of 4 bits
)

func modelProto(e edition, graph message, metadata [][2]string) message {
	const (
		irVersionField, producerName, graphField, opsetImport, metadataProps = 1, 2, 7, 8, 14 // ModelProto
		domain, version                                                      = 1, 2           // OperatorSetIdProto
		key, value                                                           = 1, 2           // StringStringEntryProto
	)
	m := message{}.int(irVersionField, e.ir).strings(producerName, "pith").bytes(graphField, graph)
	m = m.bytes(opsetImport, message{}.strings(domain, "").int(version, e.opset))
	for _, pair := range metadata {
		m = m.bytes(metadataProps, message{}.strings(key, pair[0]).strings(value, pair[1]))
	}
	return m
}
