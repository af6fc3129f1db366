// types: i8; widths: wide
// The int8 convolutions whose filters see too few channels for cuDNN: depthwise layers, and first layers.

#include "integer.cuh"

constexpr int PIXELS = 2;

struct alignas(16) Ints { int at[V]; };

// A thread computes V channels at PIXELS neighbouring outputs, exactly. The weights are laid out (rows, columns, channels).
// Each channel's weight is left alone in its word, so that dp4a picks that channel out of four without any unpacking.
// The bias already holds -x_zero·Σw, so inputs are multiplied as they are, and padding as x_zero.
KERNEL depthwise(unsigned pixels, unsigned depth, WINDOW_ARGUMENTS, const Bytes* x, int x_zero, const Bytes* weights, const Ints* bias,
                 const Floats* multiplier, int activation, int y_zero, Bytes* y, SUM_ARGUMENTS) {
  const unsigned first = thread_index() / depth * PIXELS, column = thread_index() % depth;
  if (first >= pixels) return;
  const Bytes padding = Bytes::of([&](int) { return x_zero; });
  Pixel output[PIXELS];
  int sums[PIXELS][V];
  const Ints start = bias[column];
  each<PIXELS>([&](int p) {
    output[p] = locate(min(first + p, pixels - 1), out_height, out_width);
    each([&](int c) { sums[p][c] = start.at[c]; });
  });

  for (int r = 0; r < rows; r++)
    for (int s = 0; s < columns; s++) {
      const Bytes w = weights[(r * columns + s) * depth + column];
      each<PIXELS>([&](int p) {
        const unsigned i = output[p].row * down - top + r * row_step, j = output[p].column * across - left + s * column_step;
        Bytes input = padding;
        if (i < unsigned(height) && j < unsigned(width)) input = x[((output[p].image * height + i) * width + j) * depth + column];
        each([&](int c) { sums[p][c] = multiply_add(input.word[c / 4], w.word[c / 4] & 255u << c % 4 * 8, sums[p][c]); });
      });
    }

  const Floats scale = multiplier[column];
  each<PIXELS>([&](int p) {
    if (first + p >= pixels) return;
    const unsigned i = (first + p) * depth + column;
    const Bytes rounded = Bytes::of([&](int c) { return to_grid(activate(sums[p][c] * scale[c], activation), y_zero); });
    y[i] = b ? SUM(rounded, i) : rounded;
  });
}

// Lays each row of a window side by side, as the channels of one pixel of y, which has depth vectors. A pixel of x is one
// word of four channels. y has the rows of the padded input, and the columns of the output. A thread makes one of count vectors.
KERNEL unfold(unsigned count, unsigned depth, WINDOW_ARGUMENTS, const unsigned* x, int zero, Bytes* y) {
  const unsigned i = thread_index();
  if (i >= count) return;
  const Pixel to = locate(i / depth, out_height, out_width);
  const unsigned row = to.row - top;
  Bytes v = Bytes::of([&](int) { return zero; });
  each<V / 4>([&](int k) {
    const unsigned s = i % depth * (V / 4) + k, column = to.column * across - left + s * column_step;
    if (row < unsigned(height) && column < unsigned(width) && s < unsigned(columns)) v.word[k] = x[(to.image * height + row) * width + column];
  });
  y[i] = v;
}
