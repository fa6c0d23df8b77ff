#include "ops/pooling/plane_pool.h"

#include <cmath>
#include <limits>

namespace sard::ops {
namespace {

using kernels::Window;
using kernels::WindowAxis;

template <class T>
struct Largest {
  using Limits = std::numeric_limits<T>;
  static constexpr T kIdentity = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  static T combine(T best, T x) { return x > best ? x : best; }
};

template <class T>
struct Sum {
  static constexpr T kIdentity = 0;
  static T combine(T sum, T x) { return sum + x; }
};

// [input, inner] becomes [output, inner].
template <class Fold, class T>
void fold_rows(const WindowAxis along, int64_t inner, const T* __restrict x, T* __restrict y) {
  for (int64_t position = 0; position < along.output; ++position, y += inner) {
    std::fill_n(y, inner, Fold::kIdentity);
    const int64_t end = along.taps_below(position, along.input);
    for (int64_t tap = along.taps_below(position, 0); tap < end; ++tap) {
      const T* row = x + along.source(position, tap) * inner;
      for (int64_t index = 0; index < inner; ++index)
        y[index] = Fold::combine(y[index], row[index]);
    }
  }
}

// [lines, input] becomes [lines, output]. A constant stride lets the compiler use vectors.
template <class Fold, int kStride, class T>
void fold_lines(const WindowAxis along, int64_t lines, const T* __restrict x, T* __restrict y) {
  std::fill_n(y, lines * along.output, Fold::kIdentity);
  for (int64_t tap = 0; tap < along.kernel; ++tap) {
    const int64_t first = along.positions_below(tap, 0);
    const int64_t count = along.positions_below(tap, along.input) - first;
    for (int64_t line = 0; line < lines && count > 0; ++line) {
      const T* from = x + line * along.input + along.source(first, tap);
      T* to = y + line * along.output + first;
      for (int64_t index = 0; index < count; ++index)
        to[index] = Fold::combine(to[index], from[index * kStride]);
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
    if (inner == 1 && along.stride <= 2 && along.kernel <= along.output) {
      (along.stride == 1 ? fold_lines<Fold, 1, T> : fold_lines<Fold, 2, T>)(along, outer, x, to);
    } else {
      for (int64_t slab = 0; slab < outer; ++slab) {
        fold_rows<Fold>(along, inner, x + slab * along.input * inner,
                        to + slab * along.output * inner);
      }
    }
    outer *= along.output;
    x = to;
    std::swap(spare, other_spare);
  }
}

template <class T>
void max_plane_with_indices(const Window& window, const T* x, T* y, int64_t* indices) {
  const WindowAxis along = window.back();
  for (int64_t line = 0; line < output_pixels(window) / along.output; ++line) {
    std::fill_n(y, along.output, Largest<T>::kIdentity);
    std::fill_n(indices, along.output, -1);
    for_each_source_line(window, line, [&, along](int64_t, int64_t input_line) {
      for (int64_t position = 0; position < along.output; ++position) {
        const int64_t end = along.taps_below(position, along.input);
        for (int64_t tap = along.taps_below(position, 0); tap < end; ++tap) {
          const int64_t at = input_line * along.input + along.source(position, tap);
          if (x[at] > y[position] || indices[position] < 0) indices[position] = at;
          y[position] = Largest<T>::combine(y[position], x[at]);
        }
      }
    });
    y += along.output;
    indices += along.output;
  }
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
    const Array<T> factors(output_pixels(window_));
    Shape position = Shape::filled(window_.rank(), 0);
    for (T& factor : factors) {
      T taps = 1;
      for (int axis = 0; axis < window_.rank(); ++axis)
        taps *= static_cast<T>(averaged_taps(pooling, window_[axis], position[axis]));
      factor = taps > 0 ? 1 / taps : 0;
      advance_position(window_, position);
    }
    for_each_plane<T>(context, [&](const T* x, T* y, T* spare, T* other_spare) {
      fold_plane<Sum<T>>(window_, x, y, spare, other_spare);
      std::transform(factors.begin(), factors.end(), y, y, std::multiplies());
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
