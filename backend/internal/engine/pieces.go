package engine

import (
	"cmp"

	"pith/kernels"
)

// The parts of a program that belong to no layer.
const (
	inputPart  = "(input)"
	lossPart   = "(loss)"
	updatePart = "(update)"
)

// Piece is one op of a compiled program, as a program of its own.
type Piece struct {
	kernels.Program
	Op kernels.Op
	// Layer is the one that it came from. An op that took over the work of others counts for the first of them.
	Layer string
}

// Pieces takes apart the program that was built first. Running the pieces in order, on the machine's own memory, does
// what that program does. The caller frees them.
func (c *machine) Pieces() (pieces []Piece, err error) {
	ops, lastOwned := c.compiled[0], 0
	for i, op := range ops {
		if c.owners[op] != "" {
			lastOwned = i
		}
	}
	layer := inputPart
	for i, op := range ops {
		program, err := c.device.Compile(ops[i:i+1], kernels.Options{TF32: c.precision == kernels.TF32})
		if err != nil {
			return pieces, err
		}
		if layer = cmp.Or(c.owners[op], layer); i > lastOwned {
			layer = updatePart
		}
		pieces = append(pieces, Piece{program, op, layer})
	}
	return pieces, nil
}
