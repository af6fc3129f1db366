// The optimizer.

KERNEL sgd(unsigned count, float momentum, float decay, int nesterov, const Values* grad, const float* rates, const Clock* clock,
           Floats* weights, Floats* velocity, Vec<bf16, V>* rounded) {
  unsigned i = thread_index();
  if (i >= count) return;
  const Values raw = grad[i];
  const Floats old_weights = weights[i], old_velocity = velocity[i];
  const float rate = rates[clock->step];
  const Floats g = Floats::of([&](int c) { return raw[c] + decay * old_weights[c]; });
  const Floats v = Floats::of([&](int c) { return momentum * old_velocity[c] + g[c]; });
  const Floats w = Floats::of([&](int c) { return old_weights[c] - rate * (nesterov ? g[c] + momentum * v[c] : v[c]); });
  velocity[i] = v;
  weights[i] = w;
  if (rounded) rounded[i] = Vec<bf16, V>::of([&](int c) { return w[c]; });
}
