// Batch norm, forward.

#include "table.cuh"

TABLE_KERNEL moments(unsigned rows, unsigned depth, float* partials, unsigned* tickets, const Values* x,
                     float epsilon, float momentum, Floats* stats, Floats* running) {
  find_moments<4>(rows, depth, partials, tickets, x, epsilon, momentum, stats, running, [](Values) {});
}

TABLE_KERNEL normalize(unsigned rows, unsigned depth, const Values* x, const Floats* stats, const Floats* affine,
                       const Values* residual, int activation, Values* y, uint8* mask) {
  if (thread_index() >= depth) return;
  const Norm norm(thread_index(), depth, stats, affine);
  auto finish = [&](unsigned i, auto value) {
    const Values result = Values::of([&](int c) { return activate(value(c), activation); });
    y[i] = result;
    if (mask) mask[i] = mask_of(result, activation);
  };
  if (residual)
    sweep<2>(rows, depth, [&](unsigned i) { return Pair{x[i], residual[i]}; },
             [&](unsigned i, Pair v) { finish(i, [&](int c) { return norm(v.x, c) + v.other[c]; }); });
  else
    sweep<4>(rows, depth, [&](unsigned i) { return x[i]; }, [&](unsigned i, Values v) { finish(i, [&](int c) { return norm(v, c); }); });
}
