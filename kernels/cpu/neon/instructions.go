package main

import "fmt"

// An op is a vector instruction: its encoding with every register zero, and how Arm's manual writes it. The number of
// the destination goes to bit 0, and those of the sources to bits 5 and 16.
//
// A register is read as 4s (four floats or int32s), 8h (eight int16s) or 16b (bytes). 4h and 8b are its lower half, and
// an instruction whose name ends in 2 works on the upper.
type op struct {
	word   uint32
	syntax string
}

const (
	singles  = " v%d.4s, v%d.4s, v%d.4s"
	halves   = " v%d.8h, v%d.8h, v%d.8h"
	bytewise = " v%d.16b, v%d.16b, v%d.16b"
	single   = " v%d.4s, v%d.4s"
)

// Floats. fmax and fmin pass a NaN on, and fmaxnm prefers the number.
var (
	fadd      = op{0x4e20d400, "fadd" + singles}
	fsub      = op{0x4ea0d400, "fsub" + singles}
	fmul      = op{0x6e20dc00, "fmul" + singles}
	fdiv      = op{0x6e20fc00, "fdiv" + singles}
	fmla      = op{0x4e20cc00, "fmla" + singles}
	fmls      = op{0x4ea0cc00, "fmls" + singles}
	fmlaFirst = op{0x4f801000, "fmla v%d.4s, v%d.4s, v%d.s[0]"}
	fmax      = op{0x4e20f400, "fmax" + singles}
	fmin      = op{0x4ea0f400, "fmin" + singles}
	fmaxnm    = op{0x4e20c400, "fmaxnm" + singles}
	fcmgt     = op{0x6ea0e400, "fcmgt" + singles}
	fcmeq     = op{0x4e20e400, "fcmeq" + singles}
	positive  = op{0x4ea0c800, "fcmgt" + single + ", #0.0"}
	fabs      = op{0x4ea0f800, "fabs" + single}
	fneg      = op{0x6ea0f800, "fneg" + single}
)

// Conversions. Those that round take ties to the even neighbour.
var (
	frintn = op{0x4e218800, "frintn" + single}
	fcvtns = op{0x4e21a800, "fcvtns" + single}
	scvtf  = op{0x4e21d800, "scvtf" + single}
	fcvtn  = op{0x0e216800, "fcvtn v%d.4h, v%d.4s"}
	fcvtn2 = op{0x4e216800, "fcvtn2 v%d.8h, v%d.4s"}
	sxtlB  = op{0x0f08a400, "sshll v%d.8h, v%d.8b, #0"}
	uxtlB  = op{0x2f08a400, "ushll v%d.8h, v%d.8b, #0"}
	sxtl   = widening{{0x0f10a400, "sshll v%d.4s, v%d.4h, #0"}, {0x4f10a400, "sshll2 v%d.4s, v%d.8h, #0"}}
	uxtl   = widening{{0x2f10a400, "ushll v%d.4s, v%d.4h, #0"}, {0x6f10a400, "ushll2 v%d.4s, v%d.8h, #0"}}
	shll   = widening{{0x2e613800, "shll v%d.4s, v%d.4h, #16"}, {0x6e613800, "shll2 v%d.4s, v%d.8h, #16"}}
	fcvtl  = widening{{0x0e217800, "fcvtl v%d.4s, v%d.4h"}, {0x4e217800, "fcvtl2 v%d.4s, v%d.8h"}}
)

// Integers.
var (
	add   = op{0x4ea08400, "add" + singles}
	sub   = op{0x6ea08400, "sub" + singles}
	mul   = op{0x4ea09c00, "mul" + singles}
	mla   = op{0x4ea09400, "mla" + singles}
	addH  = op{0x4e608400, "add" + halves}
	subH  = op{0x6e608400, "sub" + halves}
	mulH  = op{0x4e609c00, "mul" + halves}
	mlaH  = op{0x4e609400, "mla" + halves}
	cmeq  = op{0x6ea08c00, "cmeq" + singles}
	cmhi  = op{0x6ea03400, "cmhi" + singles}
	umax  = op{0x6ea06400, "umax" + singles}
	smaxB = op{0x4e206400, "smax" + bytewise}
	smlal = widening{{0x0e608000, "smlal v%d.4s, v%d.4h, v%d.4h"}, {0x4e608000, "smlal2 v%d.4s, v%d.8h, v%d.8h"}}
)

// smlalLane multiplies by the first or the second int16 of a register, which must be one of the low sixteen.
func smlalLane(lane uint32) widening {
	by := fmt.Sprintf(", v%%d.h[%d]", lane)
	return widening{{0x0f402000 | lane<<20, "smlal v%d.4s, v%d.4h" + by}, {0x4f402000 | lane<<20, "smlal2 v%d.4s, v%d.8h" + by}}
}

func shl(n uint32) op  { return op{0x4f005400 | (32+n)<<16, "shl" + single + fmt.Sprint(", #", n)} }
func sshr(n uint32) op { return op{0x4f000400 | (64-n)<<16, "sshr" + single + fmt.Sprint(", #", n)} }
func ushr(n uint32) op { return op{0x6f000400 | (64-n)<<16, "ushr" + single + fmt.Sprint(", #", n)} }

// Bits and moves. bic and orn invert their second source, and bit copies its first where the second is set. uzp1 keeps
// the even elements of two registers and uzp2 the odd ones. zip1 interleaves their lower halves and zip2 their upper.
var (
	and   = op{0x4e201c00, "and" + bytewise}
	bic   = op{0x4e601c00, "bic" + bytewise}
	orr   = op{0x4ea01c00, "orr" + bytewise}
	orn   = op{0x4ee01c00, "orn" + bytewise}
	eor   = op{0x6e201c00, "eor" + bytewise}
	bit   = op{0x6ea01c00, "bit" + bytewise}
	movi0 = op{0x6f00e400, "movi v%d.2d, #0"}
	dup   = op{0x4e040400, "dup v%d.4s, v%d.s[0]"}
	uzp1B = op{0x4e001800, "uzp1" + bytewise}
	uzp1H = op{0x4e401800, "uzp1" + halves}
	uzp2H = op{0x4e405800, "uzp2" + halves}
	zip1  = op{0x4e803800, "zip1" + singles}
	zip2  = op{0x4e807800, "zip2" + singles}
)
