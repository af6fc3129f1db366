// Package cuda runs programs on an NVIDIA GPU. All but a Counter needs the build tag pith_cuda, because gorgonia.org/cu
// links the driver and ends the process at start-up where there is no GPU.
//
// Compile turns each op into a few launches and records them all as one CUDA graph, which Run replays. Convolutions
// are cuDNN's. Everything else is a kernel of internal/source, compiled by NVRTC for the card and the element type
// when it is first needed. A convolution can be run in several ways, called routes, so the first time that a shape
// is met they are timed on stand-in tensors, and the winner is remembered on disk.
//
// Read the files in this order: device.go and memory.go for what a device owns, program.go and builder.go for the
// path from ops to a graph, grids.go for how kernels are laid over tensors, then conv.go, intconv.go,
// intcores.go and choose.go for convolutions, and ranks.go for training on several GPUs through NCCL.
// count.go works out what a program asks of a GPU without having one.
package cuda
