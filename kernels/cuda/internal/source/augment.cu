// types: f32 bf16 f16; widths: 1
// Builds a batch of images that are cropped, turned and recoloured. A grey pixel is held as three equal colours.

#define THREADS 256

struct Pick { int image, down, right, flip; };
struct Change { float top, left, height, width, cosine, sine, amounts[4], order, hole_top, hole_left, hole_side; };
enum { BRIGHTNESS, CONTRAST, SATURATION, HUE };

struct Color { float r, g, b; };
INLINE Color operator+(Color a, Color b) { return {a.r + b.r, a.g + b.g, a.b + b.b}; }
INLINE Color operator*(float k, Color c) { return {k * c.r, k * c.g, k * c.b}; }
INLINE float luma_of(Color c, Color luma) { return c.r * luma.r + c.g * luma.g + c.b * luma.b; }
INLINE float clip(float v) { return fminf(fmaxf(v, 0.f), 1.f); }

// The pixels along one side of a crop that make one pixel of the result.
struct Taps {
  float centre, reach;
  int first, end;
  INLINE Taps(int at, float from, int to) {
    const float scale = from / to;
    centre = scale * (at + .5f), reach = fmaxf(scale, 1.f);
    first = max(int(centre - reach + .5f), 0), end = min(int(centre + reach + .5f), int(from));
  }
  INLINE float weight(int i) const { return fmaxf(1 - fabsf(i + .5f - centre) / reach, 0.f); }
};

// A thread makes one of the count pixels of the scaled, shifted and mirrored crops.
KERNEL crop(unsigned count, unsigned height, unsigned width, unsigned from_height, unsigned from_width, unsigned channels,
            const uint8* images, const Pick* picks, const Change* changes, const Clock* clock, const int* labels, Color* crops, int* targets) {
  const unsigned i = thread_index();
  if (i >= count) return;
  const Pixel to = locate(i, height, width);
  const Pick pick = picks[clock->cursor + to.image];
  const Change& change = changes[clock->cursor + to.image];
  if (targets && to.row == 0 && to.column == 0) targets[to.image] = labels[pick.image];

  // Rows and columns before the first wrap around to large numbers.
  const unsigned row = to.row + pick.down, column = (pick.flip == 1 ? width - 1 - to.column : to.column) + pick.right;
  Color sum = {};
  if (row < height && column < width) {
    const Taps down(row, change.height, height), across(column, change.width, width);
    const int next = channels == 3;
    float total = 0;
    for (int r = down.first; r < down.end; r++)
      for (int c = across.first; c < across.end; c++) {
        const uint8* p = images + ((size_t(pick.image) * from_height + int(change.top) + r) * from_width + int(change.left) + c) * channels;
        const float weight = down.weight(r) * across.weight(c);
        sum = sum + weight * Color{float(p[0]), float(p[next]), float(p[2 * next])}, total += weight;
      }
    sum = 1 / (255 * total) * sum;
  }
  crops[i] = sum;
}

INLINE Color turned(const Color* picture, int height, int width, const Change& change, int row, int column) {
  if (change.cosine == 1 && change.sine == 0) return picture[row * width + column];
  const float middle_x = (width - 1) * .5f, middle_y = (height - 1) * .5f, dx = column - middle_x, dy = row - middle_y;
  const float x = middle_x + change.cosine * dx - change.sine * dy, y = middle_y + change.sine * dx + change.cosine * dy;
  const int top = int(floorf(y)), left = int(floorf(x));
  Color sum = {};
  for (int r = max(top, 0); r < min(top + 2, height); r++)
    for (int c = max(left, 0); c < min(left + 2, width); c++) sum = sum + (1 - fabsf(y - r)) * (1 - fabsf(x - c)) * picture[r * width + c];
  return sum;
}

// Hues are counted in sixths of the colour circle, from red.
INLINE Color shift_hue(Color c, float share) {
  const float most = fmaxf(c.r, fmaxf(c.g, c.b)), spread = most - fminf(c.r, fminf(c.g, c.b));
  if (spread == 0) return c;
  const float hue = 6 * share + (most == c.r ? (c.g - c.b) / spread : most == c.g ? 2 + (c.b - c.r) / spread : 4 + (c.r - c.g) / spread);
  auto channel = [&](float offset) {
    const float k = hue + offset - 6 * floorf((hue + offset) / 6);
    return most - spread * clip(fminf(k, 4 - k));
  };
  return {channel(5), channel(3), channel(1)};
}

// Makes the adjustments in their order. Without the image's mean, it stops before the contrast.
INLINE Color adjusted(Color c, const Change& change, Color luma, int bgr, const float* mean) {
  for (int place = 0; place < 4; place++) {
    const int kind = int(change.order) >> 2 * place & 3;
    const float amount = change.amounts[kind];
    if (kind == CONTRAST && !mean) break;
    if (kind == HUE) {
      if (amount != 0) c = shift_hue(c, bgr ? -amount : amount);  // swapping red and blue mirrors the circle
    } else if (amount != 1) {
      const float base = (1 - amount) * (kind == BRIGHTNESS ? 0.f : kind == CONTRAST ? *mean : luma_of(c, luma));
      c = {clip(amount * c.r + base), clip(amount * c.g + base), clip(amount * c.b + base)};
    }
  }
  return c;
}

#define PICTURES \
  int height, int width, float luma_r, float luma_g, float luma_b, int bgr, const Color *crops, const Change *changes, const Clock *clock, float *means

// A block finds the mean that an image has when its contrast is adjusted.
KERNEL mean_luma(PICTURES) {
  __shared__ float sums[THREADS];
  const Change& change = changes[clock->cursor + blockIdx.x];
  if (change.amounts[CONTRAST] == 1) return;
  const Color luma = {luma_r, luma_g, luma_b}, *picture = crops + size_t(blockIdx.x) * height * width;
  float sum = 0;
  for (int p = threadIdx.x; p < height * width; p += THREADS)
    sum += luma_of(adjusted(turned(picture, height, width, change, p / width, p % width), change, luma, bgr, nullptr), luma);
  sums[threadIdx.x] = sum;
  for (unsigned half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) means[blockIdx.x] = sums[0] / (height * width);
}

// A thread makes one of the count pixels of x.
KERNEL finish(PICTURES, unsigned count, int channels, int padded, const float* standard, Vec<T, 1>* x) {
  const unsigned i = thread_index();
  if (i >= count) return;
  const Pixel to = locate(i, height, width);
  const Change& change = changes[clock->cursor + to.image];
  Color c = turned(crops + size_t(to.image) * height * width, height, width, change, to.row, to.column);
  c = adjusted(c, change, {luma_r, luma_g, luma_b}, bgr, means + to.image);
  const unsigned side = unsigned(change.hole_side);
  const bool hole = unsigned(to.row - int(change.hole_top)) < side && unsigned(to.column - int(change.hole_left)) < side;
  for (int k = 0; k < padded; k++)
    x[i * padded + k] = Vec<T, 1>::of([&](int) {
      return k < channels && !hole ? ((k == 0 ? c.r : k == 1 ? c.g : c.b) - standard[k]) / standard[channels + k] : 0.f;
    });
}
