// types: f32; widths: 1
// What ranks do with each other's values, once they have them. Blocks have 256 threads.

#include "block.cuh"

KERNEL merge_moments(unsigned channels, int ranks, int images, int pixels, float epsilon, float momentum, const float* shares,
                     float* stats, float* running) {
  const unsigned c = thread_index();
  if (c >= channels) return;
  auto weight = [&](int rank) { return double(images / ranks + (rank < images % ranks)) / images; };
  const int taking = min(ranks, images);  // the others have no images
  double mean = 0, spread = 0;            // spread is the variance with its epsilon
  for (int rank = 0; rank < taking; rank++) mean += weight(rank) * shares[2 * rank * channels + c];
  for (int rank = 0; rank < taking; rank++) {
    const double off = shares[2 * rank * channels + c] - mean, inv_std = shares[(2 * rank + 1) * channels + c];
    spread += weight(rank) * (1 / (inv_std * inv_std) + off * off);
  }
  stats[c] = mean, stats[channels + c] = 1 / sqrt(spread);
  if (!running) return;
  const double count = double(images) * pixels;
  const double unbiased = (spread < epsilon ? 0 : spread - epsilon) * count / (count > 1 ? count - 1 : 1);
  running[c] += momentum * (mean - running[c]);
  running[channels + c] += momentum * (unbiased - running[channels + c]);
}

// A block's part of one of AdaSum's stretches. That stretch has count pieces, from the first on.
struct Piece { unsigned from, to, first, count; };

// Calls visit(i, a, b) for the block's piece of a pair of rows. The grid's x is the piece, and its y the pair. The rows
// lie step apart, and are measured from less if there is one. A row without a partner is paired with zeros.
template <class F> INLINE void each_of_pair(Piece piece, unsigned rows, const float* in, size_t step, const float* less, F visit) {
  const float* a = in + 2 * blockIdx.y * step;
  const bool paired = 2 * blockIdx.y + 1 < rows;
  for (unsigned i = piece.from + threadIdx.x; i < piece.to; i += blockDim.x) {
    const float origin = less ? less[i] : 0.f;
    visit(i, a[i] - origin, paired ? a[step + i] - origin : 0.f);
  }
}

KERNEL adasum_dots(const Piece* pieces, unsigned rows, const float* in, size_t step, const float* less, float* dots) {
  float sums[3] = {};
  each_of_pair(pieces[blockIdx.x], rows, in, step, less, [&](unsigned, float a, float b) { sums[0] += a * b, sums[1] += a * a, sums[2] += b * b; });
  each<3>([&](int k) {
    const float total = block_total(sums[k]);
    if (threadIdx.x == 0) dots[(blockIdx.y * gridDim.x + blockIdx.x) * 3 + k] = total;
  });
}

// Every block of a stretch adds up its dot products in the same order, and so finds the same factors.
KERNEL adasum_merge(const Piece* pieces, unsigned rows, const float* in, size_t step, const float* less, const float* dots,
                    float epsilon, float* out, size_t out_step, const float* plus) {
  const Piece piece = pieces[blockIdx.x];
  const float* parts = dots + (blockIdx.y * gridDim.x + piece.first) * 3;
  auto dot = [&](int k) { return block_total(piece.count, [&](unsigned p) { return parts[3 * p + k]; }) + epsilon; };
  const float ab = dot(0), aa = dot(1), bb = dot(2);
  const float of_a = 2 * blockIdx.y + 1 < rows ? 1 - ab / (2 * aa) : 1.f, of_b = 1 - ab / (2 * bb);
  each_of_pair(piece, rows, in, step, less, [&](unsigned i, float a, float b) {
    out[blockIdx.y * out_step + i] = (plus ? plus[i] : 0.f) + (of_a * a + of_b * b);
  });
}
