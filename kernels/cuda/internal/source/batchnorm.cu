// Batch norm, and other sums over a channel.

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

// A value and its gradient, which counts where bits are set.
struct Masked {
  Values x, dy;
  unsigned bits;

  INLINE float operator[](int c) const { return bits >> c & 1 ? dy[c] : 0.f; }
};

// The bits come from mask, or from a ReLU's output y, or are all set.
TABLE_KERNEL normalize_grad_sums(unsigned rows, unsigned depth, float* partials, unsigned* tickets, const Values* x, const Floats* stats,
                                 const Values* dy, const Values* y, const uint8* mask, Values* g, Floats* d_affine) {
  const unsigned column = thread_index();
  const bool active = column < depth;
  float sums[2 * V] = {};
  if (active) {
    const Floats mean = stats[column];
    auto add = [&](unsigned i, Masked v) {
      if (g) g[i] = Values::of([&](int c) { return v[c]; });
      each([&](int c) {
        sums[c] += v[c] * (v.x[c] - mean[c]);
        sums[V + c] += v[c];
      });
    };
    if (y) sweep<1>(rows, depth, [&](unsigned i) { return Masked{x[i], dy[i], mask_of(y[i], RELU)}; }, add);
    else sweep<2>(rows, depth, [&](unsigned i) { return Masked{x[i], dy[i], mask ? mask[i] : ~0u}; }, add);
  }
  if (!fold_grid(sums, partials, tickets) || !active) return;
  const Floats inverse = stats[depth + column];
  d_affine[column] = Floats::of([&](int c) { return sums[c] * inverse[c]; });
  d_affine[depth + column] = Floats::of([&](int c) { return sums[V + c]; });
}

TABLE_KERNEL normalize_grad_input(unsigned rows, unsigned depth, const Values* x, const Floats* stats, const Floats* affine,
                                  const Values* dy, const uint8* mask, const Floats* d_affine, Values* dx) {
  if (thread_index() >= depth) return;
  const NormGrad back(rows, depth, stats, affine, d_affine);
  sweep<2>(rows, depth, [&](unsigned i) { return Masked{x[i], dy[i], mask ? mask[i] : ~0u}; },
           [&](unsigned i, Masked v) { dx[i] = back(v.x, v); });
}
