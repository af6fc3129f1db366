package main

import (
	"fmt"
	"strings"

	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/reg"
)

var (
	avx512     = extension{suffix: "AVX512", zmm: true}
	avx512VNNI = extension{suffix: "AVX512VNNI", zmm: true, vnni: true}
	avxVNNI    = extension{suffix: "AVXVNNI", vnni: true}
)

// wideKernels writes the kernels that arithmetic limits. The others wait for memory, however long the vectors are.
// The longest vectors come first, so that the constants which they leave behind serve the shorter ones too.
func wideKernels() {
	avx512.choose()
	kernel("dense", product{size: floatSize}.write)
	kernel("depthwise", product{size: floatSize, depthwise: true}.write)
	kernel("intDense", product{size: int16Size}.write)
	stackKernels()
	winogradKernels()
	kernel("intAdd", func() { either("B", intAdd) })
	for _, e := range []extension{avx512VNNI, avxVNNI} {
		e.choose()
		kernel("intDense", product{size: int16Size}.write)
		kernel("intStack", stack{size: int16Size}.write)
	}
	pass.Compile = pass.Concat(pass.Compile, pass.FunctionPass(encodeVEX))
}

// widths lists the widths of a product's tiles, in vectors. With 32 registers a tile can have 24 sums, which takes
// fewer loads for each. That helps only where a value of A serves a whole row, with one instruction for each sum.
func (p product) widths() []int {
	if target.zmm && !p.depthwise && (p.size == floatSize || target.vnni) {
		return []int{4, 2, 1}
	}
	return tileWidths
}

// rowOfB returns the places of the vectors that start at b.
func (p product) rowOfB(b reg.GPVirtual, width int) []operand.Mem {
	row := []operand.Mem{through(b), through(b).Offset(vectorBytes)}
	if target.zmm && width > 1 {
		panel := inBytes("PanelStep", p.size)
		row[1] = at(b, panel, 1)
		if width > 2 {
			row = append(row, at(b, panel, 2), at(b, inBytes("PanelStep", 3*p.size), 1))
		}
	}
	return row[:width]
}

// newWideRounding keeps both bounds as floats and zero as int32s, since AVX-512 narrows to bytes as it stores.
func newWideRounding(path string) rounding {
	return rounding{spread(number(path + ".Low")), spread(number(path + ".High")), spread(number(path + ".Zero"))}
}

func (r rounding) storeWide(values []reg.VecVirtual, places []operand.Mem) {
	for i, v := range values {
		x.VMAXPS(r.low, v, v) // in this order, NaN becomes low
		x.VMINPS(r.high, v, v)
		x.VCVTPS2DQ(v, v)
		x.VPADDD(r.zero, v, v)
		x.VPMOVDB(v, places[i])
	}
}

// encodeVEX spells out VPDPWSSD in the AVX-VNNI kernels as bytes, once it has its registers. Go's
// assembler knows only its AVX-512 encoding, which processors such as Alder Lake refuse.
func encodeVEX(f *ir.Function) error {
	if !strings.HasSuffix(f.Name, avxVNNI.suffix) {
		return nil
	}
	for _, i := range f.Instructions() {
		var numbers []int
		for _, op := range i.Operands {
			if r, ok := op.(reg.Physical); ok && r.Kind() == reg.KindVector {
				if r.PhysicalIndex() >= 16 {
					return fmt.Errorf("%s uses %s, which only AVX-512 has", f.Name, r.Asm())
				}
				numbers = append(numbers, int(r.PhysicalIndex()))
			}
		}
		if i.Opcode != "VPDPWSSD" {
			continue
		}
		if len(numbers) != 3 {
			return fmt.Errorf("%s: %s can be encoded only with three registers", f.Name, i.Opcode)
		}
		// VEX.256.66.0F38.W0 52: the prefix holds the first source and the others' fourth bits, all inverted.
		second, first, sum := numbers[0], numbers[1], numbers[2]
		prefix := 0xc4 | (0xe2^sum>>3<<7^second>>3<<5)<<8 | (0x7d^first<<3)<<16
		i.Opcode = fmt.Sprintf("LONG $%#x; BYTE $%#x // %s", prefix|0x52<<24, 0xc0|sum&7<<3|second&7, i.Opcode)
	}
	return nil
}
