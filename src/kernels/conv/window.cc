#include "kernels/conv/window.h"

#include <cstring>

namespace sard::kernels {
namespace {

int64_t window_product(const Window& window, int64_t WindowAxis::*field) {
  int64_t count = 1;
  for (const WindowAxis& axis : window) count = checked_mul(count, axis.*field);
  return count;
}

struct Runs {
  std::byte* to;
  int64_t to_step;
  const std::byte* from;
  int64_t from_step;
  int64_t count;
  int64_t bytes;
};

// For sizes from kPiece to twice that: the two pieces overlap.
template <int64_t kPiece>
void copy_short_runs(Runs runs) {
  for (; runs.count > 0; --runs.count, runs.to += runs.to_step, runs.from += runs.from_step) {
    std::memcpy(runs.to, runs.from, kPiece);
    std::memcpy(runs.to + runs.bytes - kPiece, runs.from + runs.bytes - kPiece, kPiece);
  }
}

// The runs of a network's first layer are a few floats, for which calling memcpy costs too much.
void copy_runs(Runs runs) {
  if (runs.bytes >= 4 && runs.bytes <= 8) return copy_short_runs<4>(runs);
  if (runs.bytes > 8 && runs.bytes <= 16) return copy_short_runs<8>(runs);
  if (runs.bytes > 16 && runs.bytes <= 32) return copy_short_runs<16>(runs);
  if (runs.bytes > 32 && runs.bytes <= 64) return copy_short_runs<32>(runs);
  if (runs.bytes > 64 && runs.bytes <= 96) return copy_short_runs<48>(runs);
  for (; runs.count > 0; --runs.count, runs.to += runs.to_step, runs.from += runs.from_step)
    std::memcpy(runs.to, runs.from, runs.bytes);
}

class PatchWriter {
 public:
  PatchWriter(const Window& window, const PatchSource& source)
      : window_(window),
        source_(source),
        inside_begin_(window.back().positions_below(0, 0)),
        inside_end_(window.back().positions_below(window.back().kernel - 1, window.back().input)) {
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
    const int64_t last = first + count;
    // The positions whose taps are all inside.
    const int64_t begin = std::clamp(inside_begin_, first, last);
    const int64_t end = std::clamp(inside_end_, begin, last);
    const int64_t joined = along.dilation == 1 && run == pixel ? along.kernel : 1;
    for (int64_t tap = 0; tap < along.kernel && begin < end; tap += joined) {
      copy_runs({out + (begin - first) * patch + tap * run, patch,
                 line + along.source(begin, tap) * pixel,
                 end - begin > 1 ? along.stride * pixel : 0, end - begin, joined * run});
    }
    const auto write_edge = [&](int64_t position) {
      for (int64_t tap = 0; tap < along.kernel; ++tap) {
        std::byte* to = out + (position - first) * patch + tap * run;
        if (along.is_inside(along.source(position, tap))) {
          std::memcpy(to, line + along.source(position, tap) * pixel, run);
        } else {
          pad(to, run);
        }
      }
    };
    for (int64_t position = first; position < begin; ++position) write_edge(position);
    for (int64_t position = end; position < last; ++position) write_edge(position);
  }

  const Window& window_;
  const PatchSource& source_;
  int64_t inside_begin_;
  int64_t inside_end_;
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

void im2col(const Window& window, const PatchSource& source, int64_t first, int64_t last,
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
