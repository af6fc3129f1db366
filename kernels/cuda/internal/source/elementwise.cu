// Float ops on each value alone. A thread takes one of count vectors.

// y = activation(a + bias + b), where a pixel has depth vectors. This is also the end of a convolution that cuDNN
// does not fuse, and with neither option a copy.
KERNEL add(unsigned count, unsigned depth, const Values* a, const Values* b, const Floats* bias, int activation, Values* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  Values first = a[i], second = {};
  Floats offset = {};
  if (b) second = b[i];
  if (bias) offset = bias[i % depth];
  y[i] = Values::of([&](int c) { return activate(first[c] + offset[c] + second[c], activation); });
}

KERNEL relu_grad(unsigned count, const Values* y, const Values* dy, Values* dx) {
  unsigned i = thread_index();
  if (i >= count) return;
  Values output = y[i], gradient = dy[i];
  dx[i] = Values::of([&](int c) { return output[c] > 0 ? gradient[c] : 0.f; });
}
