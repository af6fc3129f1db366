// types: i8 i32; widths: 1 4 8
// The exact int8 convolution. T is a unit of input channels: an int that holds four, or a single int8.
//
// A thread computes V filters at PIXELS neighbouring outputs, so that each value it loads is used several times.
// The weights are ints laid out (rows, columns, units of a group, filters), which puts a thread's V side by side.
// The bias already holds -x_zero·Σw, so inputs are multiplied as they are, and padding as x_zero.

#include "integer.cuh"

constexpr int PIXELS = 4;

struct alignas(V < 4 ? 4 * V : 16) Ints { int at[V]; };

INLINE int multiply_add(int8 input, int weight, int sum) { return sum + input * weight; }

// An input pixel has `units` units, and an output pixel `depth` vectors. One of y and logits is null.
// The sum follows if it has a b.
KERNEL int_conv(unsigned pixels, unsigned depth, WINDOW_ARGUMENTS, int units, int groups, const T* x, int x_zero,
                const Ints* weights, const Ints* bias, const Floats* multiplier, int activation, int y_zero, Bytes* y, Floats* logits,
                SUM_ARGUMENTS) {
  const unsigned first = thread_index() / depth * PIXELS, column = thread_index() % depth;
  if (first >= pixels) return;
  const int group_units = units / groups;
  const T padding = T((x_zero & 255) * 0x01010101u);
  x += column / (depth / groups) * group_units;
  weights += column;

  Pixel corner[PIXELS];  // of each output's window
  int sums[PIXELS][V];
  const Ints start = bias[column];
  each<PIXELS>([&](int p) {
    Pixel output = locate(min(first + p, pixels - 1), out_height, out_width);
    corner[p] = {output.image, output.row * down - top, output.column * across - left};
    each([&](int k) { sums[p][k] = start.at[k]; });
  });

  for (int r = 0; r < rows; r++)
    for (int s = 0; s < columns; s++) {
      int at[PIXELS];  // where each input pixel starts, or -1 in the padding
      each<PIXELS>([&](int p) {
        int i = corner[p].row + r * row_step, j = corner[p].column + s * column_step;
        at[p] = unsigned(i) < unsigned(height) && unsigned(j) < unsigned(width) ? ((corner[p].image * height + i) * width + j) * units : -1;
      });
#pragma unroll 4
      for (int u = 0; u < group_units; u++, weights += depth) {
        const Ints w = *weights;
        each<PIXELS>([&](int p) {
          T input = at[p] < 0 ? padding : x[at[p] + u];
          each([&](int k) { sums[p][k] = multiply_add(input, w.at[k], sums[p][k]); });
        });
      }
    }

  const Floats scale = multiplier[column];
  each<PIXELS>([&](int p) {
    if (first + p >= pixels) return;
    auto real = [&](int k) { return activate(sums[p][k] * scale[k], activation); };
    const unsigned i = (first + p) * depth + column;
    if (logits) return void(logits[i] = Floats::of(real));
    const Bytes rounded = Bytes::of([&](int k) { return to_grid(real(k), y_zero); });
    y[i] = b ? SUM(rounded, i) : rounded;
  });
}
