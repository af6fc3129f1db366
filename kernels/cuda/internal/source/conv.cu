// types: f32 bf16 f16; widths: 1
// Float convolutions straight from the definition, a thread for each of the count values of the result. They are
// slow, and run only what cuDNN has no engine for. V is 1.

#define CHANNEL_ARGUMENTS int channels, int filters, int groups

KERNEL conv(unsigned count, WINDOW_ARGUMENTS, CHANNEL_ARGUMENTS, const Values* x, const Values* w, const float* bias,
            const Values* residual, int activation, Values* y) {
  unsigned i = thread_index();
  if (i >= count) return;
  int k = i % filters, inputs = channels / groups, first = k / (filters / groups) * inputs;
  float sum = 0;
  inputs_of(WINDOW, i / filters, [&](int pixel, int place) {
    for (int c = 0; c < inputs; c++) sum += x[pixel * channels + first + c][0] * w[(k * rows * columns + place) * inputs + c][0];
  });
  if (bias) sum += bias[k];
  if (residual) sum += residual[i][0];
  y[i] = Values::of([&](int) { return activate(sum, activation); });
}

KERNEL conv_grad_input(unsigned count, WINDOW_ARGUMENTS, CHANNEL_ARGUMENTS, const Values* dy, const Values* w,
                       const Values* addend, Values* dx) {
  unsigned i = thread_index();
  if (i >= count) return;
  int inputs = channels / groups, outputs = filters / groups, c = i % inputs, first = i % channels / inputs * outputs;
  float sum = addend ? addend[i][0] : 0.f;
  outputs_of(WINDOW, i / channels, [&](int pixel, int place) {
    for (int k = first; k < first + outputs; k++) sum += dy[pixel * filters + k][0] * w[(k * rows * columns + place) * inputs + c][0];
  });
  dx[i] = Values::of([&](int) { return sum; });
}

KERNEL conv_grad_filter(unsigned count, WINDOW_ARGUMENTS, CHANNEL_ARGUMENTS, int images, const Values* x, const Values* dy,
                        Values* dw) {
  unsigned i = thread_index();
  if (i >= count) return;
  int inputs = channels / groups;
  Pixel tap = locate(i / inputs, rows, columns);  // its image is the filter
  int k = tap.image, c = k / (filters / groups) * inputs + i % inputs;
  float sum = 0;
  for (int n = 0; n < images; n++) {
    float part = 0;  // an image at a time, so that rounding errors stay small
    for (int pixel = 0; pixel < out_height * out_width; pixel++) {
      int row = pixel / out_width * down - top + tap.row * row_step, column = pixel % out_width * across - left + tap.column * column_step;
      if (row >= 0 && row < height && column >= 0 && column < width)
        part += x[((n * height + row) * width + column) * channels + c][0] * dy[(n * out_height * out_width + pixel) * filters + k][0];
    }
    sum += part;
  }
  dw[i] = Values::of([&](int) { return sum; });
}
