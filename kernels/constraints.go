package kernels

// The ops in this file hold a flat float list X, of weights or of their gradients, to the form that compression gave a
// model. Rounded is optional. It is a 16-bit copy of an F32 list, and receives each value that the op sets.

// Mask sets X to zero wherever Keep (I8) is zero.
type Mask struct{ Keep, X, Rounded *Tensor }

// Operands implements Op.
func (o *Mask) Operands() (reads, writes []*Tensor) {
	return list(o.Keep, o.X, o.Rounded), list(o.X, o.Rounded)
}

// Tie replaces the elements of each set by their mean. Set i is the elements of X that Members[Starts[i]:Starts[i+1]]
// lists. Both lists are constant, and I32. No set is empty, and no element is listed twice. A set whose elements are
// equal keeps their value exactly.
type Tie struct{ Starts, Members, X, Rounded *Tensor }

// Operands implements Op.
func (o *Tie) Operands() (reads, writes []*Tensor) {
	return list(o.Starts, o.Members, o.X, o.Rounded), list(o.X, o.Rounded)
}

// A piece is a row of a list that cuts the sets of a Tie into stretches, which a device can sum side by side.
const (
	PieceFrom  = iota // where it starts in Members
	PieceTo           // where it ends
	PieceFirst        // the first piece of its set
	PieceLast         // the last one
	PieceLen
)

// Pieces cuts the sets that starts describes into pieces of at most that many members.
func Pieces(starts []int32, most int32) (pieces []int32) {
	for i, end := range starts[1:] {
		first := int32(len(pieces) / PieceLen)
		for from := starts[i]; from < end; from += most {
			pieces = append(pieces, from, min(from+most, end), first, first+(end-starts[i]-1)/most)
		}
	}
	return pieces
}
