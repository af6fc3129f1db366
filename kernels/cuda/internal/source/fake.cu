// Fake quantization, and the ranges that it learns. Blocks have 256 threads.
//
// A peak is a largest magnitude. It is held as the bits of a float, which sort as the magnitudes do, with NaN above
// infinity. The intrinsics that end in _rn round as the definition does.

#include "rounding.cuh"

struct Range { float scale, weight, sum, steps; };
enum Rule { BATCH_PEAK, WINDOW_PEAK, AVERAGE_PEAK };

INLINE unsigned larger(unsigned a, unsigned b) { return a > b ? a : b; }

// Gives all of a block's threads the peak of the vectors values(i), which have N elements. Each thread takes i from
// first up to count, a stride at a time.
template <int N, class F> INLINE float block_peak(unsigned first, unsigned count, unsigned stride, F values) {
  __shared__ unsigned of_warp[8];
  unsigned peak = 0;
  for (unsigned i = first; i < count; i += stride) {
    const auto v = values(i);
    each<N>([&](int c) { peak = larger(peak, __float_as_uint(v[c]) & 0x7fffffff); });
  }
  peak = across_warp(peak, [](unsigned a, unsigned b) { return larger(a, b); });
  __syncthreads();  // an earlier call may still be reading
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = peak;
  __syncthreads();
  each<8>([&](int k) { peak = larger(peak, of_warp[k]); });
  return __uint_as_float(peak);
}

typedef Vec<float, 1> Float;

// Each block leaves the peak of its share of count vectors.
KERNEL peaks(unsigned count, const Values* x, float* partials) {
  const float peak = block_peak<V>(thread_index(), count, gridDim.x * blockDim.x, [&](unsigned i) { return x[i]; });
  if (threadIdx.x == 0) partials[blockIdx.x] = peak;
}

// One block takes the peak of count vectors, which may be what `peaks` left, and applies the rule. Its threads all decide
// alike, and the first writes.
KERNEL observe(unsigned count, const Values* x, const Float* partials, int rule, int dry, float memory, unsigned places, Range* state, Float* window,
               float* range) {
  Range r = {};
  if (state) r = *state;
  const float peak = x ? block_peak<V>(threadIdx.x, count, blockDim.x, [&](unsigned i) { return x[i]; })
                       : block_peak<1>(threadIdx.x, count, blockDim.x, [&](unsigned i) { return partials[i]; });
  if (!state || !(peak + r.sum <= 3.40282347e38f)) {
    if (threadIdx.x == 0) *range = state ? r.scale : peak;
    return;
  }
  if (rule == BATCH_PEAK) {
    r.scale = fmaxf(r.scale, peak);
  } else if (rule == AVERAGE_PEAK) {
    r.weight = __fadd_rn(__fmul_rn(memory, r.weight), 1.f);
    r.sum = __fadd_rn(__fmul_rn(memory, r.sum), peak);
    r.scale = __fdiv_rn(r.sum, r.weight);
  } else {
    const unsigned place = unsigned(fminf(r.steps, 1e9f)) % places;
    const Float newest = Float::of([&](int) { return peak; });
    if (peak > r.scale) r.scale = peak;
    else if (fabsf(window[place][0] - r.scale) < 1e-6f)
      r.scale = block_peak<1>(threadIdx.x, places, blockDim.x, [&](unsigned i) { return i == place ? newest : window[i]; });
    __syncthreads();  // every thread has read the oldest peak
    if (threadIdx.x == 0 && !dry) window[place] = newest;
  }
  if (threadIdx.x > 0) return;
  r.steps += 1;
  if (!dry) *state = r;
  *range = rule == BATCH_PEAK ? peak : r.scale;
}

// A thread takes one of count vectors: of x, or else of wide_x where that is float32 and y is not.
KERNEL fake_quantize(unsigned count, float least, float limit, const Values* x, const Floats* wide_x, const float* range, Values* y) {
  const unsigned i = thread_index();
  if (i >= count) return;
  const Steps steps(*range, least, limit);
  y[i] = x ? steps.round(x[i]) : steps.round(wide_x[i]);
}

// One filter, of any layer.
struct Filter {
  const void* weights;
  void* y;
  unsigned count, limit;
};

template <int N> INLINE void round_filter(Filter f, float least) {
  const auto* weights = static_cast<const Vec<float, N>*>(f.weights);
  auto* y = static_cast<Vec<T, N>*>(f.y);
  const Steps steps(block_peak<N>(threadIdx.x, f.count / N, blockDim.x, [&](unsigned i) { return weights[i]; }), least, f.limit);
  for (unsigned i = threadIdx.x; i < f.count / N; i += blockDim.x) y[i] = steps.round<Vec<T, N>>(weights[i]);
}

// A block takes one filter, a vector at a time if it is made of whole ones.
KERNEL fake_filters(float least, const Filter* filters) {
  const Filter f = filters[blockIdx.x];
  if (f.count % V == 0) round_filter<V>(f, least);
  else round_filter<1>(f, least);
}
