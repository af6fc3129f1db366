// types: f32 bf16 f16; widths: 1
// Counts the images whose target is among their k largest logits. One block does it all, with a warp for each image.

#define WARPS 32

KERNEL hits(int images, int channels, int classes, int k, const Vec<T, 1>* logits, const int* targets, const Clock* clock, int* history) {
  __shared__ int counts[WARPS];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int count = 0;
  for (int n = warp; n < images; n += WARPS) {
    const int target = targets[n];
    const float own = logits[n * channels + target][0];
    int before = 0;
    for (int c = lane; c < classes; c += 32) {
      const float v = logits[n * channels + c][0];
      before += v > own || (v == own && c < target);
    }
    for (int distance = 16; distance > 0; distance /= 2) before += __shfl_xor_sync(~0u, before, distance);
    count += before < k && own == own;
  }
  if (lane == 0) counts[warp] = count;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int other = 1; other < WARPS; other++) count += counts[other];
  history[clock->step] = count;
}
