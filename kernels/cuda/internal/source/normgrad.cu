// Batch norm, backward.

#include "table.cuh"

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
