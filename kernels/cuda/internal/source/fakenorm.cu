// Batch norm for quantization-aware training.

#include "table.cuh"
#include "rounding.cuh"

// The lowest values are kept negated, so that one fold finds both kinds.
TABLE_KERNEL moments_and_extremes(unsigned rows, unsigned depth, float* partials, unsigned* tickets, const Values* x,
                                  float epsilon, float momentum, Floats* stats, Floats* running, Values* extremes) {
  float ends[2 * V];
  each<2 * V>([&](int k) { ends[k] = Highest::none(); });
  find_moments<2>(rows, depth, partials, tickets, x, epsilon, momentum, stats, running, [&](Values v) {
    each([&](int c) { ends[c] = higher(ends[c], -v[c]), ends[V + c] = higher(ends[V + c], v[c]); });
  });
  __syncthreads();  // the first fold is over
  const unsigned column = thread_index(), used = gridDim.x * gridDim.y * 2 * V * blockDim.x;
  if (!fold_grid<Highest>(ends, partials + used, tickets + gridDim.x) || column >= depth) return;
  extremes[column] = Values::of([&](int c) { return -ends[c]; });
  extremes[depth + column] = Values::of([&](int c) { return ends[V + c]; });
}

// normalize, with a range or peaks or both.
TABLE_KERNEL normalize_fake(unsigned rows, unsigned depth, float* partials, unsigned* tickets, const Values* x, const Floats* stats,
                            const Floats* affine, const Values* residual, int activation, Values* y, uint8* mask,
                            float least, float limit, const float* range, float* peaks) {
  const bool active = thread_index() < depth;
  float peak[1] = {};
  if (active) {
    const Norm norm(thread_index(), depth, stats, affine);
    const Steps steps(range ? *range : 1.f, least, limit);
    auto activated = [&](unsigned i, auto value) {
      const Values result = Values::of([&](int c) { return activate(value(c), activation); });
      if (mask) mask[i] = mask_of(result, activation);
      return result;
    };
    auto finish = [&](unsigned i, Values result) {
      y[i] = result;
      if (peaks) each([&](int c) { peak[0] = higher(peak[0], fabsf(result[c])); });
    };
    if (!residual)
      sweep<2>(rows, depth, [&](unsigned i) { return x[i]; }, [&](unsigned i, Values v) {
        const Values result = activated(i, [&](int c) { return norm(v, c); });
        finish(i, range ? steps.round(result) : result);
      });
    else if (range)
      sweep<2>(rows, depth, [&](unsigned i) { return Pair{x[i], residual[i]}; }, [&](unsigned i, Pair v) {
        const Values own = steps.round(Values::of([&](int c) { return norm(v.x, c); }));
        finish(i, activated(i, [&](int c) { return own[c] + v.other[c]; }));
      });
    else
      sweep<1>(rows, depth, [&](unsigned i) { return Pair{x[i], residual[i]}; },
               [&](unsigned i, Pair v) { finish(i, activated(i, [&](int c) { return norm(v.x, c) + v.other[c]; })); });
  }
  if (peaks && fold_grid<Highest>(peak, partials, tickets) && active) peaks[thread_index()] = peak[0];
}
