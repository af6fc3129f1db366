// Everything between the backward pass and the optimizers of update.cu, and after them. Blocks have 256 threads.

#include "block.cuh"

INLINE bool overflowed(float v) { return (__float_as_uint(v) & 0x7f800000) == 0x7f800000; }

KERNEL lars_squares(unsigned count, const float* weights, const float* grad, float* partials) {
  float of_weights = 0, of_grad = 0;
  for (unsigned i = thread_index(); i < count; i += gridDim.x * blockDim.x) of_weights += weights[i] * weights[i], of_grad += grad[i] * grad[i];
  of_weights = block_total(of_weights), of_grad = block_total(of_grad);
  if (threadIdx.x == 0) partials[blockIdx.x] = of_weights, partials[gridDim.x + blockIdx.x] = of_grad;
}

KERNEL lars_ratio(unsigned parts, const float* partials, float trust, float decay, float epsilon, int cap, const float* rates,
                  const Clock* clock, const Ledger* ledger, float* ratio) {
  const float w = sqrtf(block_total(parts, [&](unsigned i) { return partials[i]; }));
  const float g = sqrtf(block_total(parts, [&](unsigned i) { return partials[parts + i]; })) * (ledger ? ledger->factor : 1.f);
  const float r = w != 0 && g != 0 ? trust * w / (g + decay * w + epsilon) : 1.f, rate = rates[clock->step];
  if (threadIdx.x == 0) *ratio = !cap ? r : r >= rate ? 1.f : r / rate;
}

// The ledger.

KERNEL accumulate(unsigned count, int images, const Values* grad, const Ledger* ledger, Floats* sums, float* partials) {
  const float weight = images / ledger->scale;
  const bool first = ledger->images == 0;
  float squares = 0;
  for (unsigned i = thread_index(); i < count; i += gridDim.x * blockDim.x) {
    const Values g = grad[i];
    Floats old = {};
    if (!first) old = sums[i];
    const Floats sum = Floats::of([&](int c) { return old[c] + weight * g[c]; });
    sums[i] = sum;
    each([&](int c) { squares += sum[c] * sum[c]; });
  }
  squares = block_total(squares);
  if (threadIdx.x == 0) partials[blockIdx.x] = squares;
}

KERNEL enter_squares(unsigned parts, const float* partials, Ledger* ledger) {
  const float squares = block_total(parts, [&](unsigned i) { return partials[i]; });
  if (threadIdx.x == 0) ledger->squares += squares;
}

// One block checks the scores, and its first thread keeps the books.
KERNEL judge(unsigned images, int guard, int updates, float clip, float guess, float growth, float backoff, int interval, int patience,
             float least, float most, const float* scores, Ledger* ledger, float* logged) {
  const float lost = block_total(images, [&](unsigned n) {
    const bool bad = guard && overflowed(scores[2 * n]);
    logged[2 * n] = bad ? guess : scores[2 * n];
    logged[2 * n + 1] = bad ? 0.f : scores[2 * n + 1];
    return bad ? 1.f : 0.f;
  });
  if (threadIdx.x > 0) return;
  Ledger l = *ledger;
  l.skip = (l.images > 0 && l.skip != 0) || lost > 0 || (guard && overflowed(l.squares));
  l.images += images;
  const float kept = clip / (sqrtf(l.squares) / l.images + 1e-6f);
  l.factor = (clip == 0 || kept > 1 ? 1.f : kept) / l.images;  // written so that NaN passes
  l.squares = 0;
  if (updates) {
    l.images = 0;
    if (l.skip == 0) {
      l.good++, l.bad = l.stuck = 0;
      if (interval > 0 && l.good >= interval) l.scale = fminf(l.scale * growth, most), l.good = 0;
    } else {
      l.good = 0, l.bad++, l.skipped++;
      if (interval == 0 || l.scale <= least) l.stuck++;
      else if (l.bad >= patience) l.scale = fmaxf(l.scale * backoff, least), l.bad = 0;
    }
  }
  *ledger = l;
}

KERNEL rollback(unsigned count, const Ledger* ledger, Floats* live, Floats* saved) {
  const unsigned i = thread_index();
  if (i >= count) return;
  if (ledger->skip != 0) live[i] = saved[i];
  else saved[i] = live[i];
}

// Filters as a matrix. A filter has `places` pixels of `padded` channels, of which `inputs` are real.

// A block takes each filter.
KERNEL centralize(unsigned places, unsigned padded, unsigned inputs, float* grad) {
  grad += blockIdx.x * places * padded;
  auto at = [&](unsigned i) { return i / inputs * padded + i % inputs; };
  const float mean = block_total(places * inputs, [&](unsigned i) { return grad[at(i)]; }) / (places * inputs);
  for (unsigned i = threadIdx.x; i < places * inputs; i += blockDim.x) grad[at(i)] -= mean;
}

// A thread takes each element of the blocks, and goes through all the patches.
KERNEL covariance(unsigned count, int side, int images, int height, int width, int padded, int inputs, int out_height, int out_width,
                  int rows, int columns, int down, int across, int top, int left, int row_step, int column_step, const float* x, float* blocks) {
  if (thread_index() >= count) return;
  const int places = rows * columns, a = thread_index() / side, b = a / side * side + thread_index() % side;
  struct Cell { int i, j, channel; };
  auto cell = [&](int column) { return Cell{column % places / columns * row_step - top, column % columns * column_step - left, column / places}; };
  const Cell first = cell(a), second = cell(b);
  float sum = 0;
  for (int line = 0; line < images * out_height && max(a, b) < inputs * places; line++) {
    const int n = line / out_height, row = line % out_height;
    float of_line = 0;  // short sums lose less to rounding
    for (int column = 0; column < out_width; column++) {
      auto value = [&](Cell c) {
        const int i = row * down + c.i, j = column * across + c.j;
        return i >= 0 && i < height && j >= 0 && j < width ? x[((n * height + i) * width + j) * padded + c.channel] : 0.f;
      };
      of_line += value(first) * value(second);
    }
    sum += of_line;
  }
  blocks[thread_index()] = sum;
}

// A thread takes each element of a product. halfway, which is left·grad, is a plain matrix. In both kernels a warp
// reads one operand along a row, and the same element of the other.
KERNEL precondition_left(unsigned outputs, unsigned places, unsigned padded, unsigned inputs, unsigned side, const float* left,
                         const float* grad, float* halfway) {
  const unsigned columns = places * inputs, row = thread_index() / columns, place = thread_index() % columns / inputs, channel = thread_index() % inputs;
  if (row >= outputs) return;
  const unsigned first = row / side * side, count = min(side, outputs - first);
  float sum = 0;
  for (unsigned k = 0; k < count; k++) sum += left[row * side + k] * grad[((first + k) * places + place) * padded + channel];
  halfway[row * columns + channel * places + place] = sum;
}

KERNEL precondition_right(unsigned outputs, unsigned places, unsigned padded, unsigned inputs, unsigned side, const float* right,
                          const float* halfway, float* grad) {
  const unsigned columns = places * inputs, row = thread_index() / columns, column = thread_index() % columns;
  if (row >= outputs) return;
  const unsigned first = column / side * side, count = min(side, columns - first);
  float sum = 0;
  for (unsigned k = first; k < first + count; k++) sum += halfway[row * columns + k] * right[k * side + column - first];
  grad[(row * places + column % places) * padded + column / places] = sum;
}

// Constraints. The list is values, or else wide where it is float32 and values is its rounded copy.

#define LIST_ARGUMENTS Values *values, Floats *wide

// NVRTC 13 crashes for sm_75 on a kernel that is called just "mask".
KERNEL apply_mask(unsigned count, LIST_ARGUMENTS, const Bytes* keep) {
  const unsigned i = thread_index();
  if (i >= count) return;
  const Bytes kept = keep[i];
  const Values old = values[i];
  values[i] = Values::of([&](int c) { return kept[c] ? old[c] : 0.f; });
  if (!wide) return;
  const Floats exact = wide[i];
  wide[i] = Floats::of([&](int c) { return kept[c] ? exact[c] : 0.f; });
}

// A block takes each piece of a set, one element wide. It sums the distances from the set's first member, so equal
// members keep their value exactly.
struct Piece { int from, to, first, last; };
struct PieceSum { float origin, distances; };

KERNEL tie_sums(LIST_ARGUMENTS, const Piece* pieces, const int* members, PieceSum* sums) {
  const Piece p = pieces[blockIdx.x];
  auto member = [&](int k) { return wide ? wide[members[k]][0] : values[members[k]][0]; };
  const float origin = member(pieces[p.first].from);
  const float distances = block_total(p.to - p.from, [&](unsigned k) { return member(p.from + k) - origin; });
  if (threadIdx.x == 0) sums[blockIdx.x] = {origin, distances};
}

KERNEL tie_means(LIST_ARGUMENTS, const Piece* pieces, const int* members, const PieceSum* sums) {
  const Piece p = pieces[blockIdx.x];
  const float distances = block_total(p.last - p.first + 1, [&](unsigned k) { return sums[p.first + k].distances; });
  const float mean = sums[p.first].origin + distances / (pieces[p.last].to - pieces[p.first].from);
  for (int k = p.from + threadIdx.x; k < p.to; k += blockDim.x) {
    values[members[k]] = Values::of([&](int) { return mean; });
    if (wide) wide[members[k]] = Floats::of([&](int) { return mean; });
  }
}
