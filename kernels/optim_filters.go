package kernels

// The ops in this file treat the gradient of a layer's filters (K,R,S,C) as a matrix, with a row for each filter.
// Only the first few channels are real, and the others are left alone. Column c·R·S + r·S + s holds channel c at the
// place (r, s), as in a model's own tensors, so no result depends on the padding. All their tensors are F32.

// Centralize takes from each row of Grad, which has Inputs real channels, its mean.
type Centralize struct {
	Inputs int
	Grad   *Tensor
}

// Operands implements Op.
func (o *Centralize) Operands() (reads, writes []*Tensor) { return list(o.Grad), list(o.Grad) }

// A tensor of blocks (count,side,side) holds the squares along the diagonal of a symmetric matrix. The last may
// reach past the matrix's edge.

// Covariance computes the Blocks of Σ p·pᵀ, over every patch p that the window takes of X (N,H,W,C). A patch is ordered
// as the columns of filters with Inputs real channels are. Padding counts as zeros, and so does what lies past the edge.
type Covariance struct {
	Window
	Inputs    int
	X, Blocks *Tensor
}

// Operands implements Op.
func (o *Covariance) Operands() (reads, writes []*Tensor) { return list(o.X), list(o.Blocks) }

// Precondition replaces the first Outputs rows of Grad, which has Inputs real channels, by Left·Grad·Right.
// Left and Right are blocks, and zero outside them. What they hold past the edge is ignored.
type Precondition struct {
	Outputs, Inputs   int
	Left, Right, Grad *Tensor
}

// Operands implements Op.
func (o *Precondition) Operands() (reads, writes []*Tensor) {
	return list(o.Left, o.Right, o.Grad), list(o.Grad)
}
