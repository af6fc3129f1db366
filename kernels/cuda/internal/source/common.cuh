// What every family of kernels shares. T is the element type, and V the elements that a thread handles at once.
//
// No tensor but the images has 2^31 elements, so indices are 32-bit. An optional operand is a null pointer. No
// pointer is __restrict__, because an output may take the place of an input.

typedef unsigned short bf16;  // the upper half of a float's bits
enum f16 : unsigned short {};  // the bits of an IEEE half
typedef signed char int8;
typedef unsigned char uint8;

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__

// Rounds two floats to bf16, ties to even, and puts them in one word.
INLINE unsigned round_pair(float low, float high, bf16) {
#if __CUDA_ARCH__ >= 800
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  auto round = [](float v) {
    unsigned bits = __float_as_uint(v);
    return v != v ? 0x7fffu : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return round(low) | round(high) << 16;
#endif
}

// The same for f16.
INLINE unsigned round_pair(float low, float high, f16) {
#if __CUDA_ARCH__ >= 800
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  auto round = [](float v) -> unsigned {
#ifdef __CUDA_ARCH__
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(v));
    return bits;
#else
    return __builtin_bit_cast(unsigned short, _Float16(v));
#endif
  };
  return round(low) | round(high) << 16;
#endif
}

// Returns the value of the 16-bit float in the lower half of a word.
INLINE float half_value(unsigned word, bf16) { return __uint_as_float(word << 16); }

INLINE float half_value(unsigned word, f16) {
  const unsigned short bits = word;
#ifdef __CUDA_ARCH__
  float v;
  asm("cvt.f32.f16 %0, %1;" : "=f"(v) : "h"(bits));
  return v;
#else
  return __builtin_bit_cast(_Float16, bits);
#endif
}

template <class E, bool whole_words> struct Storage { typedef unsigned Word; };
template <class E> struct Storage<E, false> { typedef E Word; };
template <> struct Storage<f16, false> { typedef unsigned short Word; };

// N neighbouring elements, which move to and from memory 16 bytes at a time. They stay packed in 32-bit words, to
// spare registers. One reads as a float, or as an int if it is a byte.
template <class E, int N> struct alignas(sizeof(E) * N < 16 ? sizeof(E) * N : 16) Vec {
  static constexpr int BITS = 8 * sizeof(E), PER_WORD = N == 1 ? 1 : 32 / BITS;
  typename Storage<E, BITS * N >= 32>::Word word[N / PER_WORD];

  INLINE auto operator[](int i) const {
    unsigned bits = unsigned(word[i / PER_WORD]) >> i % PER_WORD * BITS;
    if constexpr (BITS == 8) return int(E(bits));
    else if constexpr (BITS == 16) return half_value(bits, E());
    else return __uint_as_float(bits);
  }

  // Returns the vector whose element i is value(i).
  template <class F> static INLINE Vec of(F value) {
    Vec v;
#pragma unroll
    for (int i = 0; i < N; i += PER_WORD) {
      auto& w = v.word[i / PER_WORD];
      if constexpr (BITS == 32) w = __float_as_uint(value(i));
      else if constexpr (BITS == 16 && N == 1) w = round_pair(value(i), 0, E());
      else if constexpr (BITS == 16) w = round_pair(value(i), value(i + 1), E());
      else if constexpr (N == 1) w = int(value(i));
      else w = (int(value(i)) & 255) | (int(value(i + 1)) & 255) << 8 | (int(value(i + 2)) & 255) << 16 | unsigned(int(value(i + 3))) << 24;
    }
    return v;
  }
};

typedef Vec<T, V> Values;
typedef Vec<float, V> Floats;
typedef Vec<int8, V> Bytes;

// Calls visit(0) to visit(N - 1), unrolled so that the arrays it indexes stay in registers.
template <int N = V, class F> INLINE void each(F visit) {
#pragma unroll
  for (int i = 0; i < N; i++) visit(i);
}

INLINE unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Combines a value from each of a warp's 32 threads, and gives all of them the result.
template <class N, class F> INLINE N across_warp(N v, F combine) {
  for (int distance = 16; distance > 0; distance /= 2) v = combine(v, __shfl_xor_sync(~0u, v, distance));
  return v;
}

// The higher and the lower of two values, or NaN if either is. fmaxf and fminf would drop it.
INLINE float higher(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

INLINE float lower(float a, float b) { return -higher(-a, -b); }

INLINE float infinity() { return __uint_as_float(0x7f800000); }

// The kinds of kernels.Activation, in its order. Each keeps values between two bounds.
enum { LINEAR, RELU, RELU6 };

INLINE float ceiling_of(int activation) { return activation == RELU6 ? 6.f : infinity(); }

INLINE float activate(float v, int activation) { return lower(higher(v, activation ? 0.f : -infinity()), ceiling_of(activation)); }

// The last step of every integer op: round half to even, add the zero point, and clamp.
INLINE int to_grid(float v, int zero) { return min(max(__float2int_rn(v), -128 - zero), 127 - zero) + zero; }

// A window that slides over an input of height by width pixels, to an output of out_height by out_width.
// Its cells lie row_step and column_step pixels apart.
struct Window { int height, width, out_height, out_width, rows, columns, down, across, top, left, row_step, column_step; };

// A launch cannot pass a struct, so a kernel declares WINDOW_ARGUMENTS and builds one with WINDOW.
#define WINDOW_ARGUMENTS \
  int height, int width, int out_height, int out_width, int rows, int columns, int down, int across, int top, int left, \
  int row_step, int column_step
#define WINDOW Window{height, width, out_height, out_width, rows, columns, down, across, top, left, row_step, column_step}

struct Clock { int cursor, step; };
struct Ledger { float scale, good, bad, stuck, skipped, images, skip, squares, factor; };
struct Pixel { int image, row, column; };

INLINE Pixel locate(unsigned pixel, unsigned height, unsigned width) {
  unsigned line = pixel / width;
  return {int(line / height), int(line % height), int(pixel % width)};
}

// Calls visit(input pixel, place in the window) for what lies under an output pixel's window, row by row.
template <class F> INLINE void inputs_of(Window w, unsigned output, F visit) {
  Pixel p = locate(output, w.out_height, w.out_width);
  int top = p.row * w.down - w.top, left = p.column * w.across - w.left;
  for (int r = 0, i = top; r < w.rows && i < w.height; r++, i += w.row_step)
    for (int s = 0, j = left; s < w.columns && j < w.width; s++, j += w.column_step)
      if (i >= 0 && j >= 0) visit((p.image * w.height + i) * w.width + j, r * w.columns + s);
}

// Calls visit(output pixel, place in its window) for each window that covers an input pixel.
template <class F> INLINE void outputs_of(Window w, unsigned input, F visit) {
  Pixel p = locate(input, w.height, w.width);
  int row = p.row + w.top, column = p.column + w.left;
  int last_i = min(int(unsigned(row) / w.down), w.out_height - 1), last_j = min(int(unsigned(column) / w.across), w.out_width - 1);
  // The input pixel lies r rows and s columns from the window's corner. Only a window with gaps pays for dividing.
  for (int i = last_i, r = row - i * w.down; i >= 0 && r < w.rows * w.row_step; i--, r += w.down)
    for (int j = last_j, s = column - j * w.across; j >= 0 && s < w.columns * w.column_step; j--, s += w.across) {
      int place = r * w.columns + s;
      if (w.row_step * w.column_step > 1) {
        if (r % w.row_step || s % w.column_step) continue;
        place = r / w.row_step * w.columns + s / w.column_step;
      }
      visit((p.image * w.out_height + i) * w.out_width + j, place);
    }
}
