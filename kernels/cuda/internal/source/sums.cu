// Sums over a channel.

#include "table.cuh"

TABLE_KERNEL channel_sum(unsigned rows, unsigned depth, float* partials, unsigned* tickets, const Values* x, Floats* sum) {
  const bool active = thread_index() < depth;
  float sums[V] = {};
  if (active)
    sweep<4>(rows, depth, [&](unsigned i) { return x[i]; }, [&](unsigned, Values v) { each([&](int c) { sums[c] += v[c]; }); });
  if (fold_grid(sums, partials, tickets) && active) sum[thread_index()] = Floats::of([&](int c) { return sums[c]; });
}

// Sums x·factor down each of several tables that lie one after the other. Threads are dealt to the columns of all the
// tables as if those lay side by side, so narrow tables leave none idle.
TABLE_KERNEL sum_rows(unsigned rows, unsigned depth, unsigned columns, float* partials, unsigned* tickets, const Values* x,
                      const Values* factor, float scale, Values* y) {
  const bool active = thread_index() < columns;
  const unsigned table = thread_index() / depth * rows * depth, column = thread_index() % depth;
  float sums[V] = {};
  if (active && factor)
    sweep<2>(rows, depth, [&](unsigned i) { return Pair{x[table + i], factor[table + i]}; },
             [&](unsigned, Pair v) { each([&](int c) { sums[c] += v.x[c] * v.other[c]; }); }, column);
  else if (active)
    sweep<4>(rows, depth, [&](unsigned i) { return x[table + i]; },
             [&](unsigned, Values v) { each([&](int c) { sums[c] += v[c]; }); }, column);
  if (fold_grid(sums, partials, tickets) && active) y[thread_index()] = Values::of([&](int c) { return sums[c] * scale; });
}
