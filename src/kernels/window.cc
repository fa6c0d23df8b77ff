#include "kernels/window.h"

#include <cstring>

namespace sard::kernels {
namespace {

int64_t window_product(const Window& window, int64_t WindowAxis::*field) {
  int64_t count = 1;
  for (const WindowAxis& axis : window) count = checked_mul(count, axis.*field);
  return count;
}

// The runs of a network's first layer are a few floats, for which calling memcpy costs too much.
inline void copy_run(std::byte* to, const std::byte* from, int64_t bytes) {
  constexpr int64_t kPiece = 16;
  if (bytes < kPiece || bytes > 8 * kPiece) {
    std::memcpy(to, from, bytes);
    return;
  }
  std::memcpy(to + bytes - kPiece, from + bytes - kPiece, kPiece);
#pragma GCC unroll 8
  for (int64_t done = 0; done < 7 * kPiece; done += kPiece) {
    if (done + kPiece >= bytes) return;
    std::memcpy(to + done, from + done, kPiece);
  }
}

class PatchWriter {
 public:
  PatchWriter(const Window& window, const PatchSource& source) : window_(window), source_(source) {
    input_steps_ = tap_steps_ = Shape::filled(window.rank(), 0);
    int64_t input_step = source.pixel_bytes;
    int64_t tap_step = source.run_bytes;
    for (int axis = window.rank() - 1; axis >= 0; --axis) {
      input_steps_[axis] = input_step;
      tap_steps_[axis] = tap_step;
      input_step *= window[axis].input;
      tap_step *= window[axis].kernel;
    }
  }

  // Writes the patches of `count` pixels that are neighbours along the last axis.
  void write(int axis, const Shape& position, int64_t count, const std::byte* image,
             std::byte* out) const {
    if (axis == window_.rank() - 1) {
      write_lines(position[axis], count, image, out);
      return;
    }
    const WindowAxis& along = window_[axis];
    for (int64_t tap = 0; tap < along.kernel; ++tap, out += tap_steps_[axis]) {
      const int64_t source = along.source(position[axis], tap);
      if (along.is_inside(source)) {
        write(axis + 1, position, count, image + source * input_steps_[axis], out);
      } else {
        for (int64_t pixel = 0; pixel < count; ++pixel)
          pad(out + pixel * patch_bytes(), tap_steps_[axis]);
      }
    }
  }

  int64_t patch_bytes() const { return tap_steps_[0] * window_[0].kernel; }

 private:
  void pad(std::byte* out, int64_t bytes) const {
    if (bytes > 0) std::memset(out, static_cast<int>(source_.padding), bytes);
  }

  void write_lines(int64_t first, int64_t count, const std::byte* line, std::byte* out) const {
    const WindowAxis along = window_.back();
    const int64_t run = source_.run_bytes;
    const int64_t pixel = source_.pixel_bytes;
    const int64_t patch = patch_bytes();
    const bool adjacent = along.dilation == 1 && run == pixel;
    for (int64_t position = first; position < first + count; ++position, out += patch) {
      const int64_t start = along.source(position, 0);
      if (adjacent && start >= 0 && start + along.kernel <= along.input) {
        copy_run(out, line + start * pixel, along.kernel * run);
        continue;
      }
      for (int64_t tap = 0; tap < along.kernel; ++tap) {
        const int64_t source = start + tap * along.dilation;
        if (along.is_inside(source)) {
          copy_run(out + tap * run, line + source * pixel, run);
        } else {
          pad(out + tap * run, run);
        }
      }
    }
  }

  const Window& window_;
  const PatchSource& source_;
  Shape input_steps_;
  Shape tap_steps_;
};

void visit_source_lines(const Window& window, const int64_t* position, int axis,
                        int64_t kernel_line, int64_t input_line,
                        FunctionRef<void(int64_t, int64_t)> visit) {
  if (axis == window.rank() - 1) return visit(kernel_line, input_line);
  const WindowAxis& along = window[axis];
  const int64_t end = along.taps_below(position[axis], along.input);
  for (int64_t tap = along.taps_below(position[axis], 0); tap < end; ++tap) {
    visit_source_lines(window, position, axis + 1, kernel_line * along.kernel + tap,
                       input_line * along.input + along.source(position[axis], tap), visit);
  }
}

}  // namespace

void for_each_source_line(const Window& window, int64_t output_line,
                          FunctionRef<void(int64_t, int64_t)> visit) {
  int64_t position[kMaxRank];
  for (int axis = window.rank() - 2; axis >= 0; --axis) {
    position[axis] = output_line % window[axis].output;
    output_line /= window[axis].output;
  }
  visit_source_lines(window, position, 0, 0, output_line, visit);
}

int64_t input_pixels(const Window& window) { return window_product(window, &WindowAxis::input); }
int64_t output_pixels(const Window& window) { return window_product(window, &WindowAxis::output); }
int64_t tap_count(const Window& window) { return window_product(window, &WindowAxis::kernel); }

bool is_pointwise(const Window& window) {
  return std::ranges::all_of(window, [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
  });
}

Shape output_position(const Window& window, int64_t pixel) {
  Shape position = Shape::filled(window.rank(), 0);
  for (int axis = window.rank() - 1; axis >= 0; --axis) {
    position[axis] = pixel % window[axis].output;
    pixel /= window[axis].output;
  }
  return position;
}

bool advance_position(const Window& window, Shape& position) {
  for (int axis = window.rank() - 1; axis >= 0; --axis) {
    if (++position[axis] < window[axis].output) return true;
    position[axis] = 0;
  }
  return false;
}

void gather_patches(const Window& window, const PatchSource& source, int64_t first, int64_t last,
                    void* rows) {
  if (first >= last) return;
  const PatchWriter writer(window, source);
  const int64_t image_bytes = input_pixels(window) * source.pixel_bytes;
  const auto* image =
      static_cast<const std::byte*>(source.data) + first / output_pixels(window) * image_bytes;
  auto* out = static_cast<std::byte*>(rows);
  Shape position = output_position(window, first);
  while (first < last) {
    const int64_t count = std::min(last - first, window.back().output - position.back());
    writer.write(0, position, count, image, out);
    first += count;
    out += count * writer.patch_bytes();
    position.back() += count - 1;
    if (!advance_position(window, position)) image += image_bytes;
  }
}

}  // namespace sard::kernels
