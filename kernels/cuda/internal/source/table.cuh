// What the kernels that work channel by channel share. A tensor is a table of `rows` pixels by `depth` vectors.
//
// A thread keeps to one column of that table, so its channels' statistics stay in registers. The x of the grid and
// of a block run across the columns, and their y down the rows. Narrow maps thus get tall blocks, and fill the GPU
// as well as wide ones. blockDim.x is a power of two.

constexpr int THREADS = 512;
#define TABLE_KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 2)

// Calls use(i, load(i)) for the index of each of this thread's vectors. It starts AHEAD loads before it uses any:
// memory runs at full speed only with many requests in flight.
template <int AHEAD, class Load, class Use> INLINE void sweep(unsigned rows, unsigned depth, Load load, Use use,
                                                              unsigned column = thread_index()) {
  unsigned i = (blockIdx.y * blockDim.y + threadIdx.y) * depth + column;
  const unsigned step = gridDim.y * blockDim.y * depth, end = rows * depth;
#pragma unroll 1
  for (; i + (AHEAD - 1) * step < end; i += AHEAD * step) {
    decltype(load(i)) loaded[AHEAD];
    each<AHEAD>([&](int k) { loaded[k] = load(i + k * step); });
    each<AHEAD>([&](int k) { use(i + k * step, loaded[k]); });
  }
#pragma unroll 1
  for (; i < end; i += step) use(i, load(i));
}

// The ways to fold a column into one number, and the number that each starts from.
struct Adding {
  static INLINE float none() { return 0; }
  static INLINE float join(float a, float b) { return a + b; }
};

struct Highest {
  static INLINE float none() { return -infinity(); }
  static INLINE float join(float a, float b) { return higher(a, b); }
};

// Room for 2·V numbers from each thread. All of a kernel's folds take turns with it.
INLINE float* handed() {
  __shared__ float room[2 * V * THREADS];
  return room;
}

// Folds values down each column of the block, into its first row. The upper half hands its values to the lower half,
// again and again. Each round has a part of the room to itself, so one barrier a round is enough.
template <class Way, int N> INLINE void fold_block(float (&values)[N]) {
  float* mine = handed() + threadIdx.y * blockDim.x + threadIdx.x;
  const unsigned me = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned half = THREADS / 2; half >= blockDim.x; half /= 2) {
    if (me >= half && me < 2 * half) each<N>([&](int k) { mine[k * THREADS] = values[k]; });
    __syncthreads();
    if (me < half) each<N>([&](int k) { values[k] = Way::join(values[k], mine[k * THREADS + half]); });
  }
}

// Folds values down each column of the grid, and returns true in the one thread that then holds a column's results.
// Every thread must call it. A kernel's second call needs partials and tickets of its own.
//
// Each block leaves its values in partials and draws a ticket. The block that draws the last one folds them all, in an
// order that does not depend on which block that is, so every run gives the same bits. No block waits for another.
// Tickets wrap back to zero.
template <class Way = Adding, int N> INLINE bool fold_grid(float (&values)[N], float* partials, unsigned* tickets) {
  fold_block<Way>(values);
  if (gridDim.y == 1) return threadIdx.y == 0;

  float* mine = partials + blockIdx.x * gridDim.y * N * blockDim.x + threadIdx.x;
  if (threadIdx.y == 0) {
    each<N>([&](int k) { mine[(blockIdx.y * N + k) * blockDim.x] = values[k]; });
    __threadfence();  // the values reach memory before the ticket is drawn
  }
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0 && threadIdx.y == 0) {
    __threadfence();
    last = atomicInc(tickets + blockIdx.x, gridDim.y - 1) == gridDim.y - 1;
    __threadfence();
  }
  if (!__syncthreads_or(last)) return false;

  each<N>([&](int k) { values[k] = Way::none(); });
  for (unsigned block = threadIdx.y; block < gridDim.y; block += blockDim.y)
    each<N>([&](int k) { values[k] = Way::join(values[k], __ldcg(mine + (block * N + k) * blockDim.x)); });  // past this block's own cache
  fold_block<Way>(values);
  return threadIdx.y == 0;
}

struct Pair { Values x, other; };

// Finds a batch norm's statistics in a single pass, and shows each vector to see(v) on the way.
//
// The variance is the mean square less the squared mean, which cancels badly when the mean is large. Measuring every
// value from a typical one, the median of three samples, cures that.
template <int AHEAD, class See> INLINE void find_moments(unsigned rows, unsigned depth, float* partials, unsigned* tickets, const Values* x,
                                                         float epsilon, float momentum, Floats* stats, Floats* running, See see) {
  const unsigned column = thread_index();
  const bool active = column < depth;
  float origin[V] = {}, sums[2 * V] = {};
  if (active) {
    auto sample = [&](float share) { return x[unsigned(share * rows) * depth + column]; };
    Values p = sample(0.137f), q = sample(0.523f), r = sample(0.871f);
    each([&](int c) { origin[c] = fmaxf(fminf(p[c], q[c]), fminf(fmaxf(p[c], q[c]), r[c])); });
    sweep<AHEAD>(rows, depth, [&](unsigned i) { return x[i]; }, [&](unsigned, Values v) {
      see(v);
      each([&](int c) {
        float d = v[c] - origin[c];
        sums[c] += d;
        sums[V + c] += d * d;
      });
    });
  }
  if (!fold_grid(sums, partials, tickets) || !active) return;

  float mean[V], variance[V];
  const float share = 1.f / rows;
  each([&](int c) {
    float d = sums[c] * share;
    mean[c] = origin[c] + d;
    variance[c] = higher(sums[V + c] * share - d * d, 0);  // rounding can take it below zero
  });
  stats[column] = Floats::of([&](int c) { return mean[c]; });
  stats[depth + column] = Floats::of([&](int c) { return rsqrtf(variance[c] + epsilon); });
  if (!running) return;
  const Floats old_mean = running[column], old_variance = running[depth + column];
  const float unbias = float(rows) / max(rows - 1, 1u);
  running[column] = Floats::of([&](int c) { return old_mean[c] + momentum * (mean[c] - old_mean[c]); });
  running[depth + column] = Floats::of([&](int c) { return old_variance[c] + momentum * (variance[c] * unbias - old_variance[c]); });
}

// The batch norm of one column. The multiply-add is written out, so that every kernel gets the same bits from it.
struct Norm {
  Floats mean, gain, shift;

  INLINE Norm(unsigned column, unsigned depth, const Floats* stats, const Floats* affine) : mean(stats[column]), shift(affine[depth + column]) {
    const Floats inverse = stats[depth + column], scale = affine[column];
    gain = Floats::of([&](int c) { return inverse[c] * scale[c]; });
  }

  INLINE float operator()(Values x, int c) const { return __fmaf_rn(x[c] - mean[c], gain[c], shift[c]); }
};

// The way back through the batch norm of one column.
struct NormGrad {
  Floats mean, gain, through_mean, through_variance;

  INLINE NormGrad(unsigned rows, unsigned depth, const Floats* stats, const Floats* affine, const Floats* d_affine) {
    const unsigned column = thread_index();
    const Floats inverse = stats[depth + column], scale = affine[column], d_scale = d_affine[column], d_shift = d_affine[depth + column];
    const float share = 1.f / rows;
    mean = stats[column];
    gain = Floats::of([&](int c) { return scale[c] * inverse[c]; });
    through_mean = Floats::of([&](int c) { return d_shift[c] * share; });
    through_variance = Floats::of([&](int c) { return d_scale[c] * inverse[c] * share; });
  }

  template <class G> INLINE Values operator()(Values x, const G& g) const {
    return Values::of([&](int c) { return gain[c] * (g[c] - through_mean[c] - (x[c] - mean[c]) * through_variance[c]); });
  }
};

// Returns the byte of a mask for an activation's results. V is then a whole bundle.
INLINE uint8 mask_of(Values y, int activation) {
  unsigned bits = 0;
  each([&](int c) { bits |= unsigned(y[c] > 0 && (activation != RELU6 || y[c] < 6)) << c; });
  return bits;
}
