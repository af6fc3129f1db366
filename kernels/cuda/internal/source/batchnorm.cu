// Batch norm, and other sums over a channel. A tensor is a table of `rows` pixels by `depth` vectors.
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

// Adds up sums down each column of the block, into its first row. The upper half hands its sums to the lower half,
// again and again.
template <int N> INLINE void add_down_block(float (&sums)[N]) {
  __shared__ float handed[N][THREADS];
  unsigned me = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned half = THREADS / 2; half >= blockDim.x; half /= 2) {
    if (me >= half && me < 2 * half) each<N>([&](int k) { handed[k][me] = sums[k]; });
    __syncthreads();
    if (me < half) each<N>([&](int k) { sums[k] += handed[k][me + half]; });
  }
}

// Adds up sums down each column of the grid, and returns true in the one thread that then holds a column's totals.
// Every thread must call it.
//
// Each block leaves its sums in partials and draws a ticket. The block that draws the last one adds them all, in an
// order that does not depend on which block that is, so every run gives the same bits. Tickets wrap back to zero.
template <int N> INLINE bool add_down_grid(float (&sums)[N], float* partials, unsigned* tickets) {
  add_down_block(sums);
  if (gridDim.y == 1) return threadIdx.y == 0;

  float* mine = partials + blockIdx.x * gridDim.y * N * blockDim.x + threadIdx.x;
  if (threadIdx.y == 0) {
    each<N>([&](int k) { mine[(blockIdx.y * N + k) * blockDim.x] = sums[k]; });
    __threadfence();  // the sums reach memory before the ticket is drawn
  }
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0 && threadIdx.y == 0) {
    __threadfence();
    last = atomicInc(tickets + blockIdx.x, gridDim.y - 1) == gridDim.y - 1;
    __threadfence();
  }
  if (!__syncthreads_or(last)) return false;

  each<N>([&](int k) { sums[k] = 0; });
  for (unsigned block = threadIdx.y; block < gridDim.y; block += blockDim.y)
    each<N>([&](int k) { sums[k] += __ldcg(mine + (block * N + k) * blockDim.x); });  // past this block's own cache
  add_down_block(sums);
  return threadIdx.y == 0;
}

struct Pair { Values x, other; };
struct Triple { Values x, dy, y; };

TABLE_KERNEL channel_sum(unsigned rows, unsigned depth, float* partials, unsigned* tickets, const Values* x, Floats* sum) {
  const bool active = thread_index() < depth;
  float sums[V] = {};
  if (active)
    sweep<4>(rows, depth, [&](unsigned i) { return x[i]; }, [&](unsigned, Values v) { each([&](int c) { sums[c] += v[c]; }); });
  if (add_down_grid(sums, partials, tickets) && active) sum[thread_index()] = Floats::of([&](int c) { return sums[c]; });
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
  if (add_down_grid(sums, partials, tickets) && active) y[thread_index()] = Values::of([&](int c) { return sums[c] * scale; });
}

// The variance is the mean square less the squared mean, which cancels badly when the mean is large. Measuring every
// value from a typical one, the median of three samples, cures that in a single pass.
TABLE_KERNEL moments(unsigned rows, unsigned depth, float* partials, unsigned* tickets, const Values* x,
                     float epsilon, float momentum, Floats* stats, Floats* running) {
  const unsigned column = thread_index();
  const bool active = column < depth;
  float origin[V] = {}, sums[2 * V] = {};
  if (active) {
    auto sample = [&](float share) { return x[unsigned(share * rows) * depth + column]; };
    Values p = sample(0.137f), q = sample(0.523f), r = sample(0.871f);
    each([&](int c) { origin[c] = fmaxf(fminf(p[c], q[c]), fminf(fmaxf(p[c], q[c]), r[c])); });
    sweep<4>(rows, depth, [&](unsigned i) { return x[i]; }, [&](unsigned, Values v) {
      each([&](int c) {
        float d = v[c] - origin[c];
        sums[c] += d;
        sums[V + c] += d * d;
      });
    });
  }
  if (!add_down_grid(sums, partials, tickets) || !active) return;

  float mean[V], variance[V];
  const float share = 1.f / rows;
  each([&](int c) {
    float d = sums[c] * share;
    mean[c] = origin[c] + d;
    variance[c] = activate(sums[V + c] * share - d * d, true);  // rounding can take it below zero
  });
  stats[column] = Floats::of([&](int c) { return mean[c]; });
  stats[depth + column] = Floats::of([&](int c) { return rsqrtf(variance[c] + epsilon); });
  if (!running) return;
  const Floats old_mean = running[column], old_variance = running[depth + column];
  const float unbias = float(rows) / max(rows - 1, 1u);
  running[column] = Floats::of([&](int c) { return old_mean[c] + momentum * (mean[c] - old_mean[c]); });
  running[depth + column] = Floats::of([&](int c) { return old_variance[c] + momentum * (variance[c] * unbias - old_variance[c]); });
}

TABLE_KERNEL normalize(unsigned rows, unsigned depth, const Values* x, const Floats* stats, const Floats* affine,
                       const Values* residual, int relu, Values* y) {
  const unsigned column = thread_index();
  if (column >= depth) return;
  const Floats mean = stats[column], inverse = stats[depth + column], scale = affine[column], shift = affine[depth + column];
  const Floats gain = Floats::of([&](int c) { return inverse[c] * scale[c]; });
  auto normal = [&](Values v, int c) { return (v[c] - mean[c]) * gain[c] + shift[c]; };
  if (residual)
    sweep<2>(rows, depth, [&](unsigned i) { return Pair{x[i], residual[i]}; }, [&](unsigned i, Pair v) {
      y[i] = Values::of([&](int c) { return activate(normal(v.x, c) + v.other[c], relu); });
    });
  else
    sweep<4>(rows, depth, [&](unsigned i) { return x[i]; }, [&](unsigned i, Values v) {
      y[i] = Values::of([&](int c) { return activate(normal(v, c), relu); });
    });
}

TABLE_KERNEL normalize_grad_sums(unsigned rows, unsigned depth, float* partials, unsigned* tickets, const Values* x,
                                 const Floats* stats, const Values* dy, const Values* y, Values* g, Floats* d_affine) {
  const unsigned column = thread_index();
  const bool active = column < depth;
  float sums[2 * V] = {};
  if (active) {
    const Floats mean = stats[column];
    auto add = [&](Values input, Values gradient) {
      each([&](int c) {
        sums[c] += gradient[c] * (input[c] - mean[c]);
        sums[V + c] += gradient[c];
      });
    };
    if (y)
      sweep<2>(rows, depth, [&](unsigned i) { return Triple{x[i], dy[i], y[i]}; }, [&](unsigned i, Triple v) {
        Values gradient = Values::of([&](int c) { return v.y[c] > 0 ? v.dy[c] : 0.f; });
        g[i] = gradient;
        add(v.x, gradient);
      });
    else
      sweep<2>(rows, depth, [&](unsigned i) { return Pair{x[i], dy[i]}; }, [&](unsigned, Pair v) { add(v.x, v.other); });
  }
  if (!add_down_grid(sums, partials, tickets) || !active) return;
  const Floats inverse = stats[depth + column];
  d_affine[column] = Floats::of([&](int c) { return sums[c] * inverse[c]; });
  d_affine[depth + column] = Floats::of([&](int c) { return sums[V + c]; });
}

TABLE_KERNEL normalize_grad_input(unsigned rows, unsigned depth, const Values* x, const Floats* stats, const Floats* affine,
                                  const Values* dy, const Floats* d_affine, Values* dx) {
  const unsigned column = thread_index();
  if (column >= depth) return;
  const Floats mean = stats[column], inverse = stats[depth + column], scale = affine[column];
  const Floats d_scale = d_affine[column], d_shift = d_affine[depth + column];
  const float share = 1.f / rows;
  const Floats gain = Floats::of([&](int c) { return scale[c] * inverse[c]; });
  const Floats through_mean = Floats::of([&](int c) { return d_shift[c] * share; });
  const Floats through_variance = Floats::of([&](int c) { return d_scale[c] * inverse[c] * share; });
  sweep<2>(rows, depth, [&](unsigned i) { return Pair{x[i], dy[i]}; }, [&](unsigned i, Pair v) {
    dx[i] = Values::of([&](int c) { return gain[c] * (v.other[c] - through_mean[c] - (v.x[c] - mean[c]) * through_variance[c]); });
  });
}
