// types: f32 bf16 f16 i8; widths: 1 4
// Builds a batch from the images on the device. A pixel of x has depth vectors, and a thread makes one of the count.

struct Pick { int image, down, right, flip; };

KERNEL gather(unsigned count, unsigned depth, unsigned height, unsigned width, unsigned channels, const uint8* images,
              const Pick* picks, const Clock* clock, const Vec<T, 1>* table, const int* labels, Values* x, int* targets) {
  unsigned i = thread_index();
  if (i >= count) return;
  const Pixel to = locate(i / depth, height, width);
  const Pick pick = picks[clock->cursor + to.image];
  const unsigned first = i % depth * V;
  if (targets && to.row == 0 && to.column == 0 && first == 0) targets[to.image] = labels[pick.image];

  // Rows and columns before the first wrap around to large numbers.
  const unsigned row = to.row + pick.down, column = (pick.flip == 1 ? width - 1 - to.column : to.column) + pick.right;
  const bool inside = row < height && column < width;
  const size_t from = ((size_t(pick.image) * height + row) * width + column) * channels;
  x[i] = Values::of([&](int k) {
    unsigned c = first + k;
    return c < channels ? table[c * 256 + (inside ? images[from + c] : 0)][0] : 0;
  });
}
