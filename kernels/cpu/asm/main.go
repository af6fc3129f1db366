// Command asm writes the x86 kernels of package micro, with avo. Run it with `go generate ./kernels/cpu/...`.
//
// Each function here runs once, and what it calls in package build is not executed but appended to the assembly. So a
// Go loop unrolls, and a Go `if` chooses between variants at no cost. As in all Go assembly, an instruction's
// destination comes last. It is a module of its own so that Pith does not depend on avo.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const cacheLine = 64

// The predicates of VCMPPS.
const (
	equal     = operand.U8(0x00)
	unordered = operand.U8(0x03)
	greater   = operand.U8(0x1e)
)

func main() {
	folder := flag.String("package", "", "the folder of the package that declares the kernels")
	flag.Parse()
	if err := os.Chdir(*folder); err != nil {
		log.Fatal(err)
	}
	x.Package(".")
	if *wide {
		wideKernels()
	} else {
		avx2Kernels()
	}
	x.Generate()
}

func avx2Kernels() {
	floatMode()
	prefetch()
	productKernels()
	depthwiseKernels()
	stackKernels()
	winogradKernels()
	kernel("transpose", transpose)
	poolKernels()
	floatKernels()
	integerKernels()
	generalKernels()
	fakeKernels()
}

func floatMode() {
	x.Implement("readMXCSR")
	slot, mode := x.AllocLocal(8), x.GP32()
	x.STMXCSR(slot)
	x.MOVL(slot, mode)
	x.Store(mode, x.Return("mode"))
	x.RET()

	x.Implement("writeMXCSR")
	x.LDMXCSR(address(x.Param("mode")))
	x.RET()
}

func prefetch() {
	x.Implement("Prefetch")
	memory := x.Param("memory")
	line, end := load(address(memory.Base())), load(address(memory.Len()))
	x.LEAQ(at(line, end, 1).Offset(cacheLine-1), end)
	loop(line, end, cacheLine, func() { x.PREFETCHT1(through(line)) })
	x.RET()
}

// kernel writes the body of a function (p P, lo, hi int).
func kernel(name string, body func()) {
	x.Implement(name + target.suffix)
	labels = 0
	body()
	x.VZEROUPPER()
	x.RET()
}

// field finds a field of p, such as "Output.Bias".
func field(path string) gotypes.Component {
	c := x.Param("p")
	for name := range strings.SplitSeq(path, ".") {
		c = c.Field(name)
	}
	return c
}

func address(c gotypes.Component) operand.Mem {
	resolved, err := c.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	return resolved.Addr
}

func number(path string) operand.Mem { return address(field(path)) }
func length(path string) operand.Mem { return address(field(path).Len()) }
func start(path string) operand.Mem  { return address(field(path).Base()) }
func param(name string) operand.Mem  { return address(x.Param(name)) }

// load reads 64 bits to a new register.
func load(from operand.Op) reg.GPVirtual {
	r := x.GP64()
	x.MOVQ(from, r)
	return r
}

// pointer returns the address of a slice's first element in a new register.
func pointer(path string) reg.GPVirtual { return load(start(path)) }

// at is element i of an array whose elements have the given size.
func at(array, i reg.Register, size uint8) operand.Mem {
	return operand.Mem{Base: array, Index: i, Scale: size}
}

// advance moves a pointer on by i elements, and returns it.
func advance(array reg.GPVirtual, i reg.Register, size uint8) reg.GPVirtual {
	x.LEAQ(at(array, i, size), array)
	return array
}

// through is the memory that a register points to.
func through(r reg.Register) operand.Mem { return operand.Mem{Base: r} }

// apply writes an instruction whose destination is a new vector register, and returns that.
func apply(instruction func(...operand.Op), sources ...operand.Op) reg.VecVirtual {
	v := newVector()
	instruction(append(sources, v)...)
	return v
}

func vector(from operand.Op) reg.VecVirtual { return apply(x.VMOVUPS, from) }

// spread copies a 32-bit value to every lane.
func spread(from operand.Mem) reg.VecVirtual { return apply(x.VBROADCASTSS, from) }

func zeros() reg.VecVirtual {
	v := newVector()
	x.VXORPS(v, v, v)
	return v
}

// raise sets v to max(v, floor). VMAXPS answers its first operand when either is NaN, so NaN passes through.
func raise(v, floor reg.VecVirtual) { x.VMAXPS(v, floor, v) }

// lower sets v to min(v, ceiling), and lets NaN through likewise.
func lower(v, ceiling reg.VecVirtual) { x.VMINPS(v, ceiling, v) }

// ifLimited runs body unless a ceiling is zero, which stands for none.
func ifLimited(path string, body func()) {
	skip := newLabel("skip")
	x.CMPL(number(path), operand.U8(0))
	x.JEQ(skip)
	body()
	mark(skip)
}

// ceilingOf spreads a ceiling. None becomes a NaN, which lower ignores.
func ceilingOf(path string) reg.VecVirtual {
	v := spread(number(path))
	return apply(x.VORPS, v, apply(x.VCMPPS, equal, zeros(), v))
}

var labels int

func newLabel(name string) operand.LabelRef {
	labels++
	return operand.LabelRef(fmt.Sprint(name, labels))
}

func mark(label operand.LabelRef) { x.Label(string(label)) }

// loop repeats body and adds step to i, for as long as a whole step fits below end.
func loop(i reg.GPVirtual, end operand.Op, step int, body func()) {
	again, test := newLabel("loop"), newLabel("test")
	x.JMP(test)
	mark(again)
	body()
	x.ADDQ(operand.U32(step), i)
	mark(test)
	next := x.GP64()
	x.LEAQ(through(i).Offset(step), next)
	x.CMPQ(next, end)
	x.JLE(again)
}

// count runs body with each i from 0 up to end.
func count(end operand.Op, body func(i reg.GPVirtual)) {
	i := load(operand.U32(0))
	loop(i, end, 1, func() { body(i) })
}

// ifPresent runs body unless an optional slice is nil.
func ifPresent(path string, body func()) {
	skip := newLabel("skip")
	x.CMPQ(start(path), operand.U8(0))
	x.JEQ(skip)
	body()
	mark(skip)
}

// either writes body twice, for an optional slice that is there and for one that is nil.
func either(path string, body func(present bool)) {
	done := newLabel("done")
	ifPresent(path, func() {
		body(true)
		x.JMP(done)
	})
	body(false)
	mark(done)
}
