package reference

import "pith/kernels"

// matrix returns the number of real columns of some filters, and where each element of their matrix lies.
func matrix(filters *kernels.Tensor, inputs int) (columns int, at func(row, column int) int) {
	_, height, width, padded := filters.NHWC()
	places := height * width
	return inputs * places, func(row, column int) int { return (row*places+column%places)*padded + column/places }
}

func centralize(o *kernels.Centralize) {
	grad := load(o.Grad)
	columns, at := matrix(o.Grad, o.Inputs)
	for row := range o.Grad.Shape[0] {
		mean := 0.0
		for column := range columns {
			mean += grad[at(row, column)] / float64(columns)
		}
		for column := range columns {
			grad[at(row, column)] -= mean
		}
	}
	store(o.Grad, grad)
}

func covariance(o *kernels.Covariance) {
	x, blocks, side := load(o.X), make([]float64, o.Blocks.Len()), o.Blocks.Channels()
	images, height, width, padded := o.X.NHWC()
	out, places := o.Positions(kernels.Size{H: height, W: width}), o.Size.H*o.Size.W
	for position := range images * out.H * out.W {
		n, top, left := position/(out.H*out.W), position/out.W%out.H*o.Stride.H-o.Pad.Top, position%out.W*o.Stride.W-o.Pad.Left
		patch := make([]float64, len(blocks)/side)
		for column := range o.Inputs * places {
			i, j := top+column%places/o.Size.W*(o.Gap.H+1), left+column%o.Size.W*(o.Gap.W+1)
			if 0 <= i && i < height && 0 <= j && j < width {
				patch[column] = x[((n*height+i)*width+j)*padded+column/places]
			}
		}
		for i, v := range patch {
			for j, w := range patch[i/side*side:][:side] {
				blocks[i*side+j] += v * w
			}
		}
	}
	store(o.Blocks, blocks)
}

// inBlock visits the elements of row i of a matrix of that size that lie in its block, whose side is given.
func inBlock(blocks []float64, side, size, i int, visit func(j int, value float64)) {
	for j := i / side * side; j < min(i/side*side+side, size); j++ {
		visit(j, blocks[i*side+j%side])
	}
}

func precondition(o *kernels.Precondition) {
	grad, left, right, half := load(o.Grad), load(o.Left), load(o.Right), make([]float64, o.Grad.Len())
	columns, at := matrix(o.Grad, o.Inputs)
	for i := range o.Outputs * columns {
		row, column := i/columns, i%columns
		inBlock(left, o.Left.Channels(), o.Outputs, row, func(j int, v float64) { half[at(row, column)] += v * grad[at(j, column)] })
	}
	for i := range o.Outputs * columns {
		row, column := i/columns, i%columns
		grad[at(row, column)] = 0
		// Right is symmetric, so its row serves as its column.
		inBlock(right, o.Right.Channels(), columns, column, func(j int, v float64) { grad[at(row, column)] += half[at(row, j)] * v })
	}
	store(o.Grad, grad)
}
