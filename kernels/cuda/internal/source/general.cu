// Ops that repeat, move and drop values. Unless a kernel says otherwise, a thread makes one of count vectors of the
// result, whose pixels have depth vectors.

// The values of kernels.Operator, in its order.
enum { PLUS, MINUS, TIMES, OVER, LARGER, SMALLER, EQUAL };

// Written so that NaN passes from either side.
INLINE float larger(float a, float b) { return a > b || a != a ? a : b; }

// Four numbers, one for each side of a tensor (N,H,W,C).
struct Sides { unsigned n, h, w, c; };
#define SIDES_ARGUMENTS(s) unsigned s##_n, unsigned s##_h, unsigned s##_w, unsigned s##_c
#define SIDES(s) Sides{s##_n, s##_h, s##_w, s##_c}

// Returns where element i of a tensor of some shape lies, given the step along each side.
INLINE unsigned offset(unsigned i, Sides shape, Sides steps) {
  Pixel p = locate(i / shape.c, shape.h, shape.w);
  return p.image * steps.n + p.row * steps.h + p.column * steps.w + i % shape.c * steps.c;
}

// a and b each have a step of zero along the sides on which they repeat.
KERNEL combine(unsigned count, int operation, SIDES_ARGUMENTS(shape), const Values* a, SIDES_ARGUMENTS(a), const Values* b,
               SIDES_ARGUMENTS(b), Values* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  const Values first = a[offset(i, SIDES(shape), SIDES(a))], second = b[offset(i, SIDES(shape), SIDES(b))];
  auto use = [&](auto f) { y[i] = Values::of([&](int c) { return f(first[c], second[c]); }); };
  switch (operation) {
    case PLUS: return use([](float p, float q) { return p + q; });
    case MINUS: return use([](float p, float q) { return p - q; });
    case TIMES: return use([](float p, float q) { return p * q; });
    case OVER: return use([](float p, float q) { return p / q; });
    case LARGER: return use([](float p, float q) { return larger(p, q); });
    case SMALLER: return use([](float p, float q) { return -larger(-p, -q); });
    case EQUAL: return use([](float p, float q) { return p == q ? 1.f : 0.f; });
  }
}

// Any reduction, with a warp for each of the count results. kept is their shape, and folded that of the values of x
// which make one. sum_rows of batchnorm.cu is much faster where it applies.
KERNEL reduce(unsigned count, int operation, float scale, SIDES_ARGUMENTS(kept), SIDES_ARGUMENTS(folded), SIDES_ARGUMENTS(steps),
              const Vec<T, 1>* x, const Vec<T, 1>* factor, Vec<T, 1>* y) {
  const unsigned i = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (i >= count) return;
  const unsigned first = offset(i, SIDES(kept), SIDES(steps)), values = folded_n * folded_h * folded_w * folded_c;
  auto join = [=](double a, double b) { return operation == PLUS ? a + b : larger(a, b); };
  double total = operation == PLUS ? 0.f : __uint_as_float(0xff800000);  // minus infinity
  for (unsigned k = lane; k < values; k += 32) {
    const unsigned at = first + offset(k, SIDES(folded), SIDES(steps));
    total = join(total, factor ? x[at][0] * factor[at][0] : x[at][0]);
  }
  total = across_warp(total, join);
  if (lane == 0) y[i] = Vec<T, 1>::of([&](int) { return float(total * scale); });
}

// Where one vector of the first pixel comes from, and how far on that of the next pixel lies. Null means zeros.
struct alignas(16) Origin { const Values* first; unsigned step; };

KERNEL concat(unsigned count, unsigned depth, const Origin* origins, Values* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  const Origin from = origins[i % depth];
  Values v = {};
  if (from.first) v = from.first[i / depth * from.step];
  y[i] = v;
}

// A thread makes one value. An image of x has `inputs` values, and one of y `outputs`.
KERNEL route(unsigned count, unsigned inputs, unsigned outputs, const Vec<T, 1>* x, const int* starts, const int* sources, Vec<T, 1>* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  x += i / outputs * inputs;
  float sum = 0;
  for (int k = starts[i % outputs], end = starts[i % outputs + 1]; k < end; k++) sum += x[sources[k]][0];
  y[i] = Vec<T, 1>::of([&](int) { return sum; });
}

INLINE unsigned scramble(unsigned x) {
  x = (x ^ x >> 16) * 0x85ebca6b;
  x = (x ^ x >> 13) * 0xc2b2ae35;
  return x ^ x >> 16;
}

KERNEL dropout(unsigned count, unsigned key, unsigned first, unsigned threshold, float scale, const Clock* clock, const Values* x, Values* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  const Values v = x[i];
  key = scramble(key + clock->step);
  y[i] = Values::of([&](int c) { return scramble(key ^ (first + i * V + c)) >> 8 < threshold ? 0.f : v[c] * scale; });
}

template <class From, class To> INLINE void convert(unsigned count, const From* x, To* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  const From v = x[i];
  y[i] = To::of([&](int c) { return v[c]; });
}

KERNEL to_float(unsigned count, const Values* x, Floats* y) { convert(count, x, y); }
KERNEL from_float(unsigned count, const Floats* x, Values* y) { convert(count, x, y); }
