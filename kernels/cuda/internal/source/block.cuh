// Sums over a block of 256 threads.

// Adds up a value from each of a block's threads, always in the same order, and gives all of them the result.
INLINE float block_total(float v) {
  __shared__ float of_warp[8];
  for (int distance = 16; distance > 0; distance /= 2) v += __shfl_xor_sync(~0u, v, distance);
  __syncthreads();  // an earlier call may still be reading
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = v;
  __syncthreads();
  float total = 0;
  each<8>([&](int k) { total += of_warp[k]; });
  return total;
}

// The same for term(0) to term(count - 1).
template <class F> INLINE float block_total(unsigned count, F term) {
  float sum = 0;
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) sum += term(i);
  return block_total(sum);
}
