// What the int8 kernels share. The intrinsics that end in _rn round as the definition does: the compiler may not merge
// them into a fused multiply-add.

// Adds the products of four pairs of int8 values to a sum.
INLINE int multiply_add(int four_inputs, int four_weights, int sum) {
#ifdef __CUDA_ARCH__  // NVRTC 12.0 declares __dp4a, but does not define it
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(four_inputs), "r"(four_weights));
  return sum;
#else
  return __dp4a(four_inputs, four_weights, sum);
#endif
}

// An integer add. A kernel declares SUM_ARGUMENTS, and builds one with SUM.
struct Sum {
  int a_zero;
  float a_multiplier;
  const Bytes* b;
  int b_zero;
  float b_multiplier;
  int activation, zero;

  // Adds vector i of b, if there is one, to a.
  INLINE Bytes operator()(Bytes a, unsigned i) const {
    Bytes other = {};
    if (b) other = b[i];
    return Bytes::of([&](int c) {
      float v = __fmul_rn(a[c] - a_zero, a_multiplier);
      if (b) v = __fadd_rn(v, __fmul_rn(other[c] - b_zero, b_multiplier));
      return to_grid(activate(v, activation), zero);
    });
  }
};

#define SUM_ARGUMENTS int a_zero, float a_multiplier, const Bytes *b, int b_zero, float b_multiplier, int sum_activation, int sum_zero
#define SUM Sum{a_zero, a_multiplier, b, b_zero, b_multiplier, sum_activation, sum_zero}
