package kernels

// Op is one step of a program: a pointer to one of this package's op structs. A nil tensor in an op is an optional
// operand that is absent. Arithmetic on 16-bit floats is done in float32 or better, and rounded once on the way out.
type Op interface {
	// Operands lists the tensors that the op reads and writes, nil ones included. One that it updates is in both.
	Operands() (reads, writes []*Tensor)
}

// InPlace is an op whose output may take the exact place of one of some of its inputs.
type InPlace interface {
	Op
	MayOverwrite() (output *Tensor, inputs []*Tensor)
}

func list(tensors ...*Tensor) []*Tensor { return tensors }

// Size is a height and a width.
type Size struct{ H, W int }

// Insets is padding around an image.
type Insets struct{ Top, Left, Bottom, Right int }

// Window is a patch that slides over a padded image.
type Window struct {
	Size, Stride Size
	Pad          Insets
	// Gap is how many pixels lie between neighbouring cells of the window: its dilation, less one. Average pools have none.
	Gap Size
}

// Span returns the size of the patch that the window reaches over, gaps included.
func (w Window) Span() Size {
	return Size{H: w.Size.H + (w.Size.H-1)*w.Gap.H, W: w.Size.W + (w.Size.W-1)*w.Gap.W}
}

// Positions returns how many places the window takes along each side of an image. A last, partial place is dropped.
func (w Window) Positions(image Size) Size {
	along := func(side, size, stride int) int {
		if side < size {
			return 0
		}
		return (side-size)/stride + 1
	}
	return Size{
		H: along(image.H+w.Pad.Top+w.Pad.Bottom, w.Span().H, w.Stride.H),
		W: along(image.W+w.Pad.Left+w.Pad.Right, w.Span().W, w.Stride.W),
	}
}

// Activation is a function that an op applies to each value before it writes it. NaN passes through each.
type Activation uint8

// The activations.
const (
	Linear Activation = iota
	ReLU
	// ReLU6 keeps values from 0 to 6. Only Conv, Normalize and Add take it, and only on a device with FuseReLU6.
	ReLU6
)
