#include "kernels/conv/integer_methods.h"

#include <array>
#include <cstring>

namespace sard::kernels {
namespace {

// [batch, padded spatial axes..., channels]
Shape padded_shape(const Window& window, int64_t batch, int64_t channels) {
  Shape shape = {batch};
  for (const WindowAxis& axis : window) shape.push_back(axis.input + axis.pad_begin + axis.pad_end);
  shape.push_back(channels);
  return shape;
}

int32_t unsigned_zero(const ByteImages& images) {
  return images.zero_point + (images.is_signed ? 128 : 0);
}

void flip_signs(uint8_t* bytes, int64_t count) {
  constexpr int64_t kVector = 32;  // The compiler vectorizes only loops of known length.
  for (; count >= kVector; count -= kVector, bytes += kVector) {
    for (int64_t at = 0; at < kVector; ++at) bytes[at] ^= 0x80;
  }
  for (int64_t at = 0; at < count; ++at) bytes[at] ^= 0x80;
}

// The copy is unsigned.
void copy_padded(const Window& window, const ByteImages& images, const Shape& padded, uint8_t* copy,
                 Threads threads) {
  const WindowAxis& across = window.back();
  const int64_t channels = padded.back();
  const int64_t line_bytes = padded[window.rank()] * channels;
  const int64_t before = across.pad_begin * channels;
  const int64_t inside = across.input * channels;
  const int32_t zero = unsigned_zero(images);
  const auto copy_line = [&](int64_t line) {
    uint8_t* to = copy + line * line_bytes;
    int64_t source = 0;
    int64_t step = inside;
    for (int axis = window.rank() - 2; axis >= 0; step *= window[axis--].input) {
      const int64_t position = line % padded[axis + 1] - window[axis].pad_begin;
      if (!window[axis].is_inside(position)) {
        std::memset(to, zero, line_bytes);
        return;
      }
      source += position * step;
      line /= padded[axis + 1];
    }
    std::memset(to, zero, before);
    std::copy_n(images.data + source + line * step, inside, to + before);
    if (images.is_signed) flip_signs(to + before, inside);
    std::memset(to + before + inside, zero, line_bytes - before - inside);
  };
  threads.for_range(product(padded, 0, window.rank()), rows_per_task(line_bytes / 4),
                    [&](int64_t first, int64_t last) {
                      for (int64_t line = first; line < last; ++line) copy_line(line);
                    });
}

// Where an index that runs over `count` of each of the first `axes` axes, and then through the
// batch, leads in the padded images if it moves by `step` along each.
int64_t padded_offset(const Window& window, const Shape& strides, int axes, int64_t index,
                      int64_t WindowAxis::*count, int64_t WindowAxis::*step) {
  int64_t offset = 0;
  for (int axis = axes - 1; axis >= 0; index /= window[axis--].*count)
    offset += index % (window[axis].*count) * (window[axis].*step) * strides[axis + 1];
  return offset + index * strides[0];
}

}  // namespace

int64_t sliding_scratch_size(const Window& window, int64_t batch, int64_t channels) {
  return checked_add(product(padded_shape(window, batch, channels)), SlidingFilter::kSlack);
}

void slide(SlidingMethod* method, const int32_t* weights, int64_t channels, const Window& window,
           const ByteImages& images, const IntegerOutput& output, uint8_t* scratch,
           Threads threads) {
  constexpr int64_t kMostLines = 16;
  const Shape padded = padded_shape(window, images.batch, channels);
  copy_padded(window, images, padded, scratch, threads);
  const Shape strides = contiguous_strides(padded);
  const Array<int64_t> taps(tap_count(window));
  for (int64_t tap = 0; tap < taps.size(); ++tap) {
    taps[tap] = padded_offset(window, strides, window.rank(), tap, &WindowAxis::kernel,
                              &WindowAxis::dilation);
  }
  const WindowAxis& across = window.back();
  const int64_t lines = images.batch * output_pixels(window) / across.output;
  const int64_t grain = std::min(kMostLines, rows_per_task(across.output * channels));
  threads.for_range(lines, grain, [&](int64_t first, int64_t last) {
    std::array<int64_t, kMostLines> offsets;
    for (int64_t line = first; line < last; ++line) {
      offsets[line - first] = padded_offset(window, strides, window.rank() - 1, line,
                                            &WindowAxis::output, &WindowAxis::stride);
    }
    const IntegerOutput part = output.from(first * across.output, 0);
    method({.data = scratch,

            .zero_point = unsigned_zero(images),
            .line_offsets = std::span(offsets).first(last - first),
            .pixels = across.output,
            .pixel_stride = across.output > 1 ? across.stride * channels : 0,
            .channels = channels,
            .tap_offsets = {taps.begin(), taps.end()},
            .weights = weights},
           part);
    part.activate((last - first) * across.output, channels);
  });
}

}  // namespace sard::kernels
