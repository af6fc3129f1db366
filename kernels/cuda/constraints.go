//go:build pith_cuda

package cuda

import (
	"cmp"

	"pith/kernels"
	"pith/kernels/cuda/internal/source"
)

// pieceMembers is how many members of a set one block sums.
const pieceMembers = 16 * lineThreads

// constrained returns the LIST_ARGUMENTS of a list and its optional copy, and the one of them that has the kernel's type.
func constrained(x, rounded *kernels.Tensor) (typed *kernels.Tensor, arguments []any) {
	typed, wide := cmp.Or(rounded, x), x
	if rounded == nil {
		wide = nil
	}
	return typed, []any{typed, wide}
}

func (b *builder) mask(o *kernels.Mask) {
	typed, list := constrained(o.X, o.Rounded)
	b.eachValue(source.Optim, "apply_mask", typed, append(list, o.Keep)...)
}

func (b *builder) tie(o *kernels.Tie) {
	rows := kernels.Pieces(download[int32](b, o.Starts), pieceMembers)
	count := len(rows) / kernels.PieceLen
	typed, arguments := constrained(o.X, o.Rounded)
	arguments = append(arguments, upload(b, kernels.I32, rows, len(rows)), o.Members, b.temporary(kernels.F32, count, 2))
	for _, name := range []string{"tie_sums", "tie_means"} {
		b.launch(scalar(source.Optim, typed.Type), name, line(count*lineThreads), arguments...)
	}
}
