// types: i8; widths: 1 wide
// The int8 ops other than convolution and max pooling. A thread computes one of count vectors.

#include "integer.cuh"

KERNEL int_add(unsigned count, const Bytes* a, Bytes* y, SUM_ARGUMENTS) {
  unsigned i = thread_index();
  if (i < count) y[i] = SUM(a[i], i);
}

KERNEL int_avg_pool(unsigned count, unsigned depth, WINDOW_ARGUMENTS, const Bytes* x, int x_zero, float multiplier,
                    int y_zero, Bytes* y) {
  unsigned i = thread_index(), column = i % depth;
  if (i >= count) return;
  int sums[V] = {};
  inputs_of(WINDOW, i / depth, [&](int pixel, int) {
    Bytes v = x[pixel * depth + column];
    each([&](int c) { sums[c] += v[c] - x_zero; });
  });
  y[i] = Bytes::of([&](int c) { return to_grid(sums[c] * multiplier, y_zero); });
}

KERNEL quantize(unsigned count, const Floats* x, float scale, int zero, Bytes* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  Floats v = x[i];
  y[i] = Bytes::of([&](int c) { return to_grid(__fdiv_rn(v[c], scale), zero); });
}

KERNEL dequantize(unsigned count, const Bytes* x, float scale, int zero, Floats* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  Bytes v = x[i];
  y[i] = Floats::of([&](int c) { return scale * (v[c] - zero); });
}

// Copies x into the larger y, and surrounds it with its zero point. cuDNN itself can only pad with 0.
KERNEL int_pad(unsigned count, unsigned depth, WINDOW_ARGUMENTS, const Bytes* x, int zero, Bytes* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  Bytes v = Bytes::of([&](int) { return zero; });
  inputs_of(WINDOW, i / depth, [&](int pixel, int) { v = x[pixel * depth + i % depth]; });
  y[i] = v;
}
