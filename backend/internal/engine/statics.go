package engine

import "pith/kernels"

// statics lays out, in one buffer, the tensors that keep their values from run to run.
type statics struct {
	tensors  []*kernels.Tensor
	contents map[*kernels.Tensor][]byte
	bytes    int
	buffer   kernels.Buffer
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// add returns a tensor that will start with the contents.
func (s *statics) add(t *kernels.Tensor, contents []byte) *kernels.Tensor {
	if s.contents == nil {
		s.contents = map[*kernels.Tensor][]byte{}
	}
	t.Offset = s.bytes
	s.tensors, s.contents[t] = append(s.tensors, t), contents
	s.bytes += roundUp(t.Bytes(), kernels.Alignment)
	return t
}

func (s *statics) constant(t *kernels.Tensor, contents []byte) *kernels.Tensor {
	t.Constant = true
	return s.add(t, contents)
}

func (s *statics) zeros(dtype kernels.DType, shape ...int) *kernels.Tensor {
	t := kernels.NewTensor(dtype, shape...)
	return s.add(t, make([]byte, t.Bytes()))
}

// within returns a tensor that is a part of a flat one, from an element onwards.
func (s *statics) within(flat *kernels.Tensor, element int, shape []int) *kernels.Tensor {
	t := kernels.NewTensor(flat.Type, shape...)
	t.Offset = flat.Offset + element*t.Type.Size()
	s.tensors = append(s.tensors, t)
	return t
}

// place allocates the buffer and writes the contents.
func (s *statics) place(device kernels.Device) error {
	var err error
	if s.buffer, err = device.Alloc(s.bytes); err != nil {
		return err
	}
	for _, t := range s.tensors {
		t.Buffer = s.buffer
		if err := kernels.Upload(t, s.contents[t]); err != nil {
			return err
		}
	}
	s.contents = nil
	return nil
}

func (s *statics) free() {
	if s.buffer != nil {
		s.buffer.Free()
	}
}

// floats returns a float tensor with its contents, rounded to its type.
func floats(dtype kernels.DType, values []float32, shape ...int) (*kernels.Tensor, []byte) {
	return kernels.NewTensor(dtype, shape...), kernels.FloatBytes(dtype, values)
}
