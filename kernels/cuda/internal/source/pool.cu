// types: f32 bf16 f16 i8; widths: 1 wide
// Pooling. A pixel has depth vectors, and a thread computes one of the count vectors of the result. The gradients
// gather from the windows that cover a pixel, so no two threads write the same place.

typedef Vec<uint8, V> Places;

KERNEL max_pool(unsigned count, unsigned depth, WINDOW_ARGUMENTS, const Values* x, Values* y, Places* argmax) {
  unsigned i = thread_index(), column = i % depth;
  if (i >= count) return;
  decltype(Values{}[0]) best[V] = {};
  int winner[V] = {};
  bool first = true;
  inputs_of(WINDOW, i / depth, [&](int pixel, int place) {
    Values v = x[pixel * depth + column];
    each([&](int c) {
      if (first || v[c] > best[c] || v[c] != v[c]) best[c] = v[c], winner[c] = place;
    });
    first = false;
  });
  y[i] = Values::of([&](int c) { return best[c]; });
  if (argmax) argmax[i] = Places::of([&](int c) { return winner[c]; });
}

KERNEL max_pool_grad(unsigned count, unsigned depth, WINDOW_ARGUMENTS, const Values* dy, const Places* argmax, Values* dx) {
  unsigned i = thread_index(), column = i % depth;
  if (i >= count) return;
  float sums[V] = {};
  outputs_of(WINDOW, i / depth, [&](int pixel, int place) {
    Values gradient = dy[pixel * depth + column];
    Places winner = argmax[pixel * depth + column];
    each([&](int c) { sums[c] += winner[c] == place ? gradient[c] : 0; });
  });
  dx[i] = Values::of([&](int c) { return sums[c]; });
}

KERNEL avg_pool(unsigned count, unsigned depth, WINDOW_ARGUMENTS, const Values* x, Values* y) {
  unsigned i = thread_index(), column = i % depth;
  if (i >= count) return;
  float sums[V] = {}, share = 1.f / (rows * columns);
  inputs_of(WINDOW, i / depth, [&](int pixel, int) {
    Values v = x[pixel * depth + column];
    each([&](int c) { sums[c] += v[c]; });
  });
  y[i] = Values::of([&](int c) { return sums[c] * share; });
}

KERNEL avg_pool_grad(unsigned count, unsigned depth, WINDOW_ARGUMENTS, const Values* dy, Values* dx) {
  unsigned i = thread_index(), column = i % depth;
  if (i >= count) return;
  float sums[V] = {}, share = 1.f / (rows * columns);
  outputs_of(WINDOW, i / depth, [&](int pixel, int) {
    Values gradient = dy[pixel * depth + column];
    each([&](int c) { sums[c] += gradient[c]; });
  });
  dx[i] = Values::of([&](int c) { return sums[c] * share; });
}
