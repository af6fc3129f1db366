// The optimizers. The gradient is grad, or else wide_grad where it is float32 and the rounded weights are not.

#define UPDATE_ARGUMENTS                                                                                                \
  unsigned count, float momentum, float decay, int nesterov, const Values *grad, const Floats *wide_grad, const float *rates, \
      const Clock *clock, const Ledger *ledger, Floats *weights, Floats *velocity, Values *rounded
#define UPDATE Update{count, momentum, decay, nesterov, grad, wide_grad, rates, clock, ledger, weights, velocity, rounded}

struct Update {
  unsigned count;
  float momentum, decay;
  int nesterov;
  const Values* grad;
  const Floats* wide_grad;
  const float* rates;
  const Clock* clock;
  const Ledger* ledger;
  Floats *weights, *velocity;
  Values* rounded;

  // Moves this thread's weights w by the rate times direction(i, g, w), where g is the gradient with its weight decay.
  template <class F> INLINE void run(F direction) const {
    const unsigned i = thread_index();
    if (i >= count) return;
    Floats w = weights[i];
    if (!ledger || ledger->skip == 0) {
      Floats raw;
      if (grad) {
        const Values narrow = grad[i];
        raw = Floats::of([&](int c) { return narrow[c]; });
      } else {
        raw = wide_grad[i];
      }
      const float factor = ledger ? ledger->factor : 1.f, rate = rates[clock->step];
      const Floats step = direction(i, Floats::of([&](int c) { return factor * raw[c] + decay * w[c]; }), w);
      weights[i] = w = Floats::of([&](int c) { return w[c] - rate * step[c]; });
    }
    if (rounded) rounded[i] = Values::of([&](int c) { return w[c]; });
  }

  INLINE Floats with_momentum(unsigned i, Floats g) const {
    const Floats old = velocity[i], v = Floats::of([&](int c) { return momentum * old[c] + g[c]; });
    velocity[i] = v;
    return Floats::of([&](int c) { return nesterov ? g[c] + momentum * v[c] : v[c]; });
  }
};

// Moves running means towards value(c), and returns them.
template <class F> INLINE Floats running_mean(Floats* means, float kept, F value) {
  const Floats old = *means, mean = Floats::of([&](int c) { return kept * old[c] + (1 - kept) * value(c); });
  *means = mean;
  return mean;
}

// ratio is LARS's.
KERNEL sgd(UPDATE_ARGUMENTS, const float* ratio) {
  const Update update = UPDATE;
  update.run([&](unsigned i, Floats g, Floats) {
    const float r = ratio ? *ratio : 1.f;
    return update.with_momentum(i, Floats::of([&](int c) { return r * g[c]; }));
  });
}

KERNEL rms_prop(UPDATE_ARGUMENTS, float memory, float epsilon, int inside, Floats* squares) {
  const Update update = UPDATE;
  update.run([&](unsigned i, Floats g, Floats) {
    const Floats s = running_mean(squares + i, memory, [&](int c) { return g[c] * g[c]; });
    return update.with_momentum(i, Floats::of([&](int c) { return g[c] / (inside ? sqrtf(s[c] + epsilon) : sqrtf(s[c]) + epsilon); }));
  });
}

// One thread counts the update, and works out 1/(1 - beta^count) for both betas, from their logarithms.
KERNEL adam_count(float first, float second, int uncorrected, const Ledger* ledger, int* count, float* corrections) {
  if (ledger && ledger->skip != 0) return;
  const float n = ++*count;
  corrections[0] = uncorrected ? 1.f : -1 / expm1f(n * first);
  corrections[1] = uncorrected ? 1.f : -1 / expm1f(n * second);
}

KERNEL adam(UPDATE_ARGUMENTS, float memory, float epsilon, float shrink, const float* corrections, Floats* squares) {
  UPDATE.run([&](unsigned i, Floats g, Floats w) {
    const float first = corrections[0], second = corrections[1];
    const Floats m = running_mean(velocity + i, momentum, [&](int c) { return g[c]; });
    const Floats s = running_mean(squares + i, memory, [&](int c) { return g[c] * g[c]; });
    return Floats::of([&](int c) { return m[c] * first / (sqrtf(s[c] * second) + epsilon) + shrink * w[c]; });
  });
}
