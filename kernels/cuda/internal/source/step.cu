// The ends of a training step: the loss and the clock.

struct Score { float loss, correct; };

INLINE float warp_sum(float v) { return across_warp(v, [](float a, float b) { return a + b; }); }

// A warp takes each image. A NaN logit is passed over as the largest, but reaches the loss through the sum.
KERNEL softmax_loss(unsigned images, int channels, int classes, float smoothing, const Vec<T, 1>* logits, const int* targets,
                    Score* scores, Vec<T, 1>* d_logits) {
  const unsigned n = thread_index() / 32;
  const int lane = threadIdx.x % 32;
  if (n >= images) return;
  logits += n * channels;
  const int target = targets[n];
  auto wanted = [&](int c) { return smoothing / classes + (c == target ? 1 - smoothing : 0.f); };

  float largest = logits[0][0];
  for (int c = lane; c < classes; c += 32) largest = fmaxf(largest, logits[c][0]);
  largest = across_warp(largest, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0, weighted = 0;
  int label = classes;
  for (int c = lane; c < classes; c += 32) {
    float shifted = logits[c][0] - largest;
    sum += expf(shifted);
    weighted += wanted(c) * shifted;
    if (shifted == 0) label = min(label, c);
  }
  sum = warp_sum(sum);
  weighted = warp_sum(weighted);
  label = across_warp(label, [](int a, int b) { return min(a, b); });
  if (lane == 0) scores[n] = {logf(sum) - weighted, label == target && sum == sum ? 1.f : 0.f};

  if (!d_logits) return;
  for (int c = lane; c < channels; c += 32)
    d_logits[n * channels + c] = Vec<T, 1>::of([&](int) {
      return c < classes ? (expf(logits[c][0] - largest) / sum - wanted(c)) / images : 0.f;
    });
}

// One warp does it all.
KERNEL tick(unsigned images, const Score* scores, Clock* clock, Score* history) {
  if (thread_index() >= 32) return;
  Score total = {};
  for (unsigned n = threadIdx.x; n < images; n += 32) total.loss += scores[n].loss, total.correct += scores[n].correct;
  total = {warp_sum(total.loss), warp_sum(total.correct)};
  if (threadIdx.x > 0) return;
  history[clock->step] = total;
  *clock = {clock->cursor + int(images), clock->step + 1};
}
