#include "ops/pooling/plane_pool.h"

#include <cmath>
#include <limits>

#include "base/work_meter.h"
#include "kernels/elementwise/elementwise.h"

namespace sard::ops {
namespace {

using kernels::Window;
using kernels::WindowAxis;

template <class T>
struct Largest {
  static constexpr kernels::Pooling kPooling = kernels::Pooling::kMaximum;
  using Limits = std::numeric_limits<T>;
  static constexpr T kIdentity = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  static bool beats(T x, T best) { return x > best || std::isnan(x); }
  static T combine(T best, T x) { return beats(x, best) ? x : best; }
};

template <class T>
struct Sum {
  static constexpr kernels::Pooling kPooling = kernels::Pooling::kAverage;
  static constexpr T kIdentity = 0;
  static T combine(T sum, T x) { return sum + x; }
};

// y[i] is the fold of x[i * kStride + tap * step]. A constant stride lets the compiler use vectors.
template <class Fold, int kStride, class T>
void fold_taps(const T* __restrict x, int64_t taps, int64_t step, T* __restrict y, int64_t count,
               WorkMeter& meter) {
  constexpr int64_t kMostTapsUnmetered = 64;
  if constexpr (std::is_same_v<T, float>) {
    static const kernels::TapFolder fold = kernels::tap_folder(Fold::kPooling, kStride);
    if (taps > 0 && taps <= kMostTapsUnmetered) return fold(x, taps, step, y, count);
  }
  for (int64_t index = 0; index < count; ++index)
    y[index] = taps > 0 ? x[index * kStride] : Fold::kIdentity;
  for (int64_t tap = 1; tap < taps; ++tap) {
    meter.add(count);
    for (int64_t index = 0; index < count; ++index)
      y[index] = Fold::combine(y[index], x[index * kStride + tap * step]);
  }
}

// [outer, input, inner] becomes [outer, output, inner].
template <class Fold, class T>
void fold_axis(const WindowAxis along, int64_t outer, int64_t inner, const T* x, T* y) {
  // Neighbouring positions whose taps are all inside make one run, where the strides allow that.
  const bool joins = along.stride == 1 || (along.stride == 2 && inner == 1);
  WorkMeter meter;
  const int64_t begin = along.positions_below(0, 0);
  const int64_t end = joins ? along.positions_below(along.kernel - 1, along.input) : begin;
  for (int64_t position = 0, count = 1; position < along.output; position += count) {
    count = position == begin ? std::max<int64_t>(1, end - begin) : 1;
    const int64_t first = along.taps_below(position, 0);
    const int64_t taps = along.taps_below(position, along.input) - first;
    const int64_t step = taps > 1 ? along.dilation * inner : 0;
    const int64_t source = taps > 0 ? along.source(position, first) : 0;
    for (int64_t slab = 0; slab < outer; ++slab) {
      const T* from = x + (slab * along.input + source) * inner;
      T* to = y + (slab * along.output + position) * inner;
      if (count * inner == 1) {
        meter.add(taps);
        *to = Fold::kIdentity;
        for (int64_t tap = 0; tap < taps; ++tap) *to = Fold::combine(*to, from[tap * step]);
      } else if (count > 1 && along.stride == 2) {
        fold_taps<Fold, 2>(from, taps, step, to, count, meter);
      } else {
        fold_taps<Fold, 1>(from, taps, step, to, count * inner, meter);
      }
    }
  }
}

template <class Fold, class T>
void fold_plane(const Window& window, const T* x, T* y, T* spare, T* other_spare) {
  int64_t outer = 1;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const WindowAxis& along = window[axis];
    const int64_t inner = input_pixels(window.from(axis + 1));
    T* to = axis == window.rank() - 1 ? y : spare;
    fold_axis<Fold>(along, outer, inner, x, to);
    outer *= along.output;
    x = to;
    std::swap(spare, other_spare);
  }
}

template <class T>
void max_plane_with_indices(const Window& window, const T* x, T* y, int64_t* indices) {
  const WindowAxis along = window.back();
  WorkMeter meter;
  for (int64_t line = 0; line < output_pixels(window) / along.output; ++line) {
    std::fill_n(y, along.output, Largest<T>::kIdentity);
    std::fill_n(indices, along.output, -1);
    for_each_source_line(window, line, [&, along](int64_t, int64_t input_line) {
      for (int64_t position = 0; position < along.output; ++position) {
        const int64_t end = along.taps_below(position, along.input);
        const int64_t begin = along.taps_below(position, 0);
        meter.add(1 + end - begin);
        for (int64_t tap = begin; tap < end; ++tap) {
          const int64_t at = input_line * along.input + along.source(position, tap);
          if (Largest<T>::beats(x[at], y[position]) || indices[position] < 0)
            indices[position] = at;
          y[position] = Largest<T>::combine(y[position], x[at]);
        }
      }
    });
    y += along.output;
    indices += along.output;
  }
}

// For each output pixel, the number of its taps, which is a product over the axes, and at least 1.
template <class T>
Array<T> tap_counts(const Window& window, kernels::Pooling pooling) {
  const Array<T> counts(output_pixels(window));
  counts[0] = 1;
  int64_t inner = 1;
  for (int axis = window.rank() - 1; axis >= 0; inner *= window[axis--].output) {
    for (int64_t position = window[axis].output - 1; position >= 0; --position) {
      const auto taps = static_cast<T>(averaged_taps(pooling, window[axis], position));
      std::transform(counts.data(), counts.data() + inner, counts.data() + position * inner,
                     [taps](T count) { return count * std::max<T>(taps, 1); });
    }
  }
  return counts;
}

int64_t column_major_index(const Window& window, int64_t index) {
  int64_t result = 0;
  for (int axis = window.rank() - 1; axis >= 0; --axis) {
    result = result * window[axis].input + index % window[axis].input;
    index /= window[axis].input;
  }
  return result;
}

}  // namespace

void PlanePool::prepare(PrepareContext& context, const Window& window) {
  window_ = window;
  buffer_size_ = 1;
  for (const WindowAxis& axis : window)
    buffer_size_ = checked_mul(buffer_size_, std::max(axis.input, axis.output));
  buffers_ = context.reserve<std::byte>(checked_mul(
      buffer_size_, element_size(context.input(0).type()), int64_t{3} * context.threads().count()));
}

template <class T, class Body>
void PlanePool::for_each_plane(RunContext& context, const Body& body) const {
  const int64_t x_size = input_pixels(window_);
  const int64_t y_size = output_pixels(window_);
  const int64_t planes = context.output(0).size() / y_size;
  const int64_t grain = rows_per_task(buffer_size_);
  context.threads().for_each(ceil_div(planes, grain), [&](int64_t task, int worker) {
    T* buffers = reinterpret_cast<T*>(context.scratch(buffers_)) + buffer_size_ * 3 * worker;
    for (int64_t plane = task * grain; plane < std::min(planes, (task + 1) * grain); ++plane) {
      body(context.input(0).data<T>() + plane * x_size,
           context.output(0).data<T>() + plane * y_size, buffers, buffers + buffer_size_);
    }
  });
}

void PlanePool::maximum(RunContext& context) const {
  dispatch<float, double, int8_t, uint8_t>(context.input(0).type(), [&]<class T>() {
    for_each_plane<T>(context, [&](const T* x, T* y, T* spare, T* other_spare) {
      fold_plane<Largest<T>>(window_, x, y, spare, other_spare);
    });
  });
}

void PlanePool::average(RunContext& context, kernels::Pooling pooling) const {
  dispatch<float, double>(context.input(0).type(), [&]<class T>() {
    const Array<T> counts = tap_counts<T>(window_, pooling);
    for_each_plane<T>(context, [&](const T* x, T* y, T* spare, T* other_spare) {
      fold_plane<Sum<T>>(window_, x, y, spare, other_spare);
      if constexpr (std::is_same_v<T, float>) {
        kernels::apply_binary(kernels::Binary::kDivide, y, counts.data(), y, counts.size());
      } else {
        std::transform(y, y + counts.size(), counts.begin(), y, std::divides());
      }
    });
  });
}

void PlanePool::norm(RunContext& context, double power) const {
  dispatch<float, double>(context.input(0).type(), [&]<class T>() {
    const auto p = static_cast<T>(power);
    for_each_plane<T>(context, [&](const T* x, T* y, T* spare, T* other_spare) {
      T* terms = other_spare + buffer_size_;
      std::transform(x, x + input_pixels(window_), terms, [p](T value) {
        return p == 2 ? value * value : std::pow(std::abs(value), p);
      });
      fold_plane<Sum<T>>(window_, terms, y, spare, other_spare);
      std::transform(y, y + output_pixels(window_), y,
                     [p](T sum) { return p == 2 ? std::sqrt(sum) : std::pow(sum, 1 / p); });
    });
  });
}

void max_pool_with_indices(RunContext& context, const Window& window, bool column_major) {
  const int64_t x_size = input_pixels(window);
  const int64_t y_size = output_pixels(window);
  context.threads().for_each(context.output(0).size() / y_size, [&](int64_t plane, int) {
    const std::span indices(context.output(1).data<int64_t>() + plane * y_size, y_size);
    dispatch<float, double, int8_t, uint8_t>(context.input(0).type(), [&]<class T>() {
      max_plane_with_indices(window, context.input(0).data<T>() + plane * x_size,
                             context.output(0).data<T>() + plane * y_size, indices.data());
    });
    for (int64_t& index : indices) {
      if (index >= 0)
        index = plane * x_size + (column_major ? column_major_index(window, index) : index);
    }
  });
}

}  // namespace sard::ops
