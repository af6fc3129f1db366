// Functions of one number, and their gradients. A thread takes one of count vectors.

// The kinds of kernels.Function, in its order.
enum { LINE, CLIP, LEAKY_RELU, ELU, SIGMOID, TANH, HARD_SIGMOID, HARD_SWISH, SILU, GELU, GELU_TANH, SOFTPLUS, MISH, EXP, LOG, ERF, ABS, POWER };

// A function's value and slope. The compiler drops whichever a kernel does not use.
struct Point { float y, slope; };

// Written so that NaN passes.
INLINE Point clip(float x, float low, float high) { return {x < low ? low : x > high ? high : x, low < x && x < high ? 1.f : 0.f}; }

INLINE Point sigmoid(float x) {
  float y = __fdividef(1.f, 1.f + expf(-x));
  return {y, y * (1 - y)};
}

INLINE Point hyperbolic(float x) {
  float y = tanhf(x);
  return {y, 1 - y * y};
}

// Written so that the exponential cannot overflow.
INLINE Point softplus(float x) { return {fmaxf(x, 0.f) + log1pf(expf(-fabsf(x))), sigmoid(x).y}; }

// x times a gate, with its slope by the product rule.
INLINE Point gated(float x, float gate, float slope) { return {x * gate, gate + x * slope}; }

// Calls use(f) with the function of a kind, so that a thread chooses once for all its values. The costly kinds exist
// only one element wide: they would take registers from the cheap ones. wideFunctions in general.go lists the others.
template <class Use> INLINE void with_function(int kind, float alpha, float beta, Use use) {
  switch (kind) {
    case LINE: return use([=](float x) { return Point{alpha * x + beta, alpha}; });
    case CLIP: return use([=](float x) { return clip(x, alpha, beta); });
    case LEAKY_RELU: return use([=](float x) { return x > 0 ? Point{x, 1} : Point{alpha * x, alpha}; });
    case SIGMOID: return use([](float x) { return sigmoid(x); });
    case HARD_SIGMOID: return use([=](float x) { Point p = clip(alpha * x + beta, 0, 1); return Point{p.y, alpha * p.slope}; });
    case HARD_SWISH: return use([](float x) { Point p = clip(x + 3, 0, 6); return gated(x, p.y * (1.f / 6), p.slope * (1.f / 6)); });
    case SILU: return use([](float x) { Point p = sigmoid(x); return gated(x, p.y, p.slope); });
#if V == 1
    case ELU: return use([=](float x) { return x > 0 ? Point{x, 1} : Point{alpha * expm1f(x), alpha * expf(x)}; });
    case TANH: return use([](float x) { return hyperbolic(x); });
    case GELU: return use([](float x) { return gated(x, erfcf(-0.70710678f * x) / 2, 0.39894228f * expf(-x * x / 2)); });
    case GELU_TANH:
      return use([](float x) {
        const float a = 0.79788456f, b = 0.044715f;
        Point p = hyperbolic(a * (x + b * x * x * x));
        return gated(x, (1 + p.y) / 2, p.slope * a * (1 + 3 * b * x * x) / 2);
      });
    case SOFTPLUS: return use([](float x) { return softplus(x); });
    case MISH: return use([](float x) { Point inner = softplus(x), p = hyperbolic(inner.y); return gated(x, p.y, p.slope * inner.slope); });
    case EXP: return use([](float x) { return Point{expf(x), expf(x)}; });
    case LOG: return use([](float x) { return Point{logf(x), 1 / x}; });
    case ERF: return use([](float x) { return Point{erff(x), 1.12837917f * expf(-x * x)}; });
    case ABS: return use([](float x) { return Point{fabsf(x), x == 0 ? 0.f : copysignf(1, x)}; });
    case POWER: return use([=](float x) { return Point{powf(x, alpha), alpha * powf(x, alpha - 1)}; });
#endif
  }
}

KERNEL map(unsigned count, int kind, float alpha, float beta, const Values* x, Values* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  const Values input = x[i];
  with_function(kind, alpha, beta, [&](auto f) { y[i] = Values::of([&](int c) { return f(input[c]).y; }); });
}

KERNEL map_grad(unsigned count, int kind, float alpha, float beta, const Values* x, const Values* dy, Values* dx) {
  unsigned i = thread_index();
  if (i >= count) return;
  const Values input = x[i], gradient = dy[i];
  with_function(kind, alpha, beta, [&](auto f) { dx[i] = Values::of([&](int c) { return gradient[c] * f(input[c]).slope; }); });
}
