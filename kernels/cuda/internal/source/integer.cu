// types: i8; widths: 1 wide
// The int8 ops other than convolution and max pooling. A thread computes one of count vectors. The intrinsics that
// end in _rn round as the definition does: the compiler may not merge them into a fused multiply-add.

KERNEL int_add(unsigned count, const Bytes* a, int a_zero, float a_multiplier, const Bytes* b, int b_zero, float b_multiplier,
               int relu, int y_zero, Bytes* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  Bytes first = a[i], second = {};
  if (b) second = b[i];
  y[i] = Bytes::of([&](int c) {
    float v = __fmul_rn(first[c] - a_zero, a_multiplier);
    if (b) v = __fadd_rn(v, __fmul_rn(second[c] - b_zero, b_multiplier));
    return to_grid(activate(v, relu), y_zero);
  });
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
