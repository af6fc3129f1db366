// A batch norm, its ReLU and a max pool as one.

#include "table.cuh"

typedef Vec<uint8, V> Places;

// A thread finds the winners of one of count vectors of the result, and normalises only those.
KERNEL normalize_pool(unsigned count, unsigned depth, WINDOW_ARGUMENTS, const Values* x, const Floats* stats, const Floats* affine,
                      Values* y, Places* argmax, Values* winners) {
  const unsigned i = thread_index(), column = i % depth;
  if (i >= count) return;
  const Floats scale = affine[column], sign = Floats::of([&](int c) { return float((scale[c] > 0) - (scale[c] < 0)); });
  float best[V] = {};
  int at[V] = {};
  bool first = true;
  inputs_of(WINDOW, i / depth, [&](int pixel, int place) {
    const Values v = x[pixel * depth + column];
    each([&](int c) {
      if (first || v[c] * sign[c] > best[c] * sign[c] || v[c] != v[c]) best[c] = v[c], at[c] = place;
    });
    first = false;
  });
  const Norm norm(column, depth, stats, affine);
  const Values won = Values::of([&](int c) { return best[c]; });
  winners[i] = won;
  argmax[i] = Places::of([&](int c) { return at[c]; });
  y[i] = Values::of([&](int c) { return activate(norm(won, c), RELU); });
}

// Each pixel of x gathers its gradient from the windows that it won, so no two threads write the same place.
// That and the statistics take more registers than two blocks could have at once.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
normalize_pool_grad(unsigned pixels, unsigned depth, const Values* x, WINDOW_ARGUMENTS, const Floats* stats, const Floats* affine,
                    const Values* dy, const Places* argmax, const Floats* d_affine, Values* dx) {
  const unsigned column = thread_index();
  if (column >= depth) return;
  const NormGrad back(pixels, depth, stats, affine, d_affine);
  sweep<4>(pixels, depth, [&](unsigned i) { return x[i]; }, [&](unsigned i, Values v) {
    float g[V] = {};
    outputs_of(WINDOW, i / depth, [&](int pixel, int place) {
      const Values gradient = dy[pixel * depth + column];
      const Places winner = argmax[pixel * depth + column];
      each([&](int c) { g[c] += winner[c] == place ? gradient[c] : 0; });
    });
    dx[i] = back(v, g);
  });
}
