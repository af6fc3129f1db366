package reference

import "pith/kernels"

// slide moves a window over the images x (N,H,W,·) to make y (N,OH,OW,·). For each pixel of y it visits the pixels
// of x under the window, and leaves out the padding.
//
// Pixels are numbered through the whole batch, so channel c of pixel p is element p·C + c. place numbers the
// window's own cells, row by row.
func slide(w kernels.Window, x, y *kernels.Tensor, visit func(from, to, place int)) {
	images, height, width, _ := x.NHWC()
	_, outHeight, outWidth, _ := y.NHWC()
	for to := range images * outHeight * outWidth {
		image, row, column := to/(outHeight*outWidth), to/outWidth%outHeight, to%outWidth
		for r := range w.Size.H {
			for s := range w.Size.W {
				i := row*w.Stride.H + r*(1+w.Gap.H) - w.Pad.Top
				j := column*w.Stride.W + s*(1+w.Gap.W) - w.Pad.Left
				if 0 <= i && i < height && 0 <= j && j < width {
					visit((image*height+i)*width+j, to, r*w.Size.W+s)
				}
			}
		}
	}
}
