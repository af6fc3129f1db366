package main

import (
	"flag"

	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
)

var wide = flag.Bool("wide", false, "write the AVX-512 and VNNI kernels, and not those of AVX2")

// An extension is an instruction set. The products, Winograd's transforms and what finishes their sums are written
// for a vector of any length, so the same code serves them all.
type extension struct {
	// suffix ends the names of its kernels.
	suffix string
	// zmm says that there are 32 registers of 512 bits, and not 16 of 256.
	zmm bool
	// vnni says that one instruction multiplies integers and adds the products to a sum.
	vnni bool
}

// panelBytes is the size of one row of a panel: two vectors of 256 bits, or one of 512.
const panelBytes = 64

// These describe the extension that is being written.
var (
	target             = extension{suffix: "AVX2"}
	lanes, vectorBytes = 8, 32
)

func (e extension) choose() {
	target, lanes, vectorBytes = e, 8, 32
	if e.zmm {
		lanes, vectorBytes = 16, 64
	}
}

func newVector() reg.VecVirtual {
	if target.zmm {
		return x.ZMM()
	}
	return x.YMM()
}
