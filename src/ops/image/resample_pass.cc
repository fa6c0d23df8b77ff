#include "ops/image/resample_pass.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/common/element_width.h"
#include "tensor/convert.h"

namespace sard::ops {
namespace {

using kernels::blend_columns;
using kernels::blend_rows;

// Keeps the workers' bookkeeping on separate cache lines.
constexpr int64_t kWorkerGap = kBufferAlignment / sizeof(int64_t);

void blend_columns(const kernels::ColumnTaps<double>& taps, const double* row, double* output) {
  for (int64_t column = 0; column < taps.output_length; ++column) {
    double sum = 0;
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      sum += taps.weights[tap * taps.weight_stride + column] *
             row[taps.starts[column] + tap * taps.step];
    }
    output[column] = sum;
  }
}

void blend_rows(const double* const* rows, const double* weights, int64_t count, double* output,
                int64_t length) {
  std::fill_n(output, length, 0.0);
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t at = 0; at < length; ++at) output[at] += weights[row] * rows[row][at];
  }
}

// Rounds to the nearest integer, ties to even, and saturates.
void store_rounded(const float* row, int64_t length, Tensor& output, int64_t offset) {
  dispatch<uint8_t, int8_t, uint16_t, int16_t>(output.type(), [&]<class T>() {
    constexpr float kShift = 0x1.8p23F;  // A sum of this size has no fraction.
    T* __restrict const to = output.data<T>() + offset;
    for (int64_t at = 0; at < length; ++at) {
      const int64_t whole = std::bit_cast<int32_t>(row[at] + kShift);
      const auto number = static_cast<int32_t>(whole - std::bit_cast<int32_t>(kShift));
      to[at] = static_cast<T>(std::min<int32_t>(
          std::max<int32_t>(number, std::numeric_limits<T>::min()), std::numeric_limits<T>::max()));
    }
  });
}

void store_rounded(const double* row, int64_t length, Tensor& output, int64_t offset) {
  dispatch<int32_t, uint32_t, int64_t, uint64_t>(output.type(), [&]<class T>() {
    using Limits = std::numeric_limits<T>;
    std::transform(row, row + length, output.data<T>() + offset, [](double x) {
      if (x >= static_cast<double>(Limits::max())) return Limits::max();
      return x > static_cast<double>(Limits::min()) ? static_cast<T>(std::nearbyint(x))
                                                    : Limits::min();
    });
  });
}

template <class T>
bool repeats_twice(const Array<T>& starts, int64_t input) {
  if (starts.size() / 2 < input) return false;
  for (int64_t position = 0; position < 2 * input; ++position) {
    if (starts[position] != position / 2) return false;
  }
  return true;
}

template <class T>
void double_row(const T* __restrict from, int64_t length, T* __restrict upper,
                T* __restrict lower) {
  for (int64_t at = 0; at < length; ++at) {
    upper[2 * at] = upper[2 * at + 1] = lower[2 * at] = lower[2 * at + 1] = from[at];
  }
}

Tensor weights_as(DType type, const Array<double>& weights) {
  return converted(Tensor::borrow(DType::kFloat64, {weights.size()}, weights.data()), type)
      .retained();
}

}  // namespace

ResamplePass::ResamplePass(int64_t matrices, const ResizedAxis& rows, const ResizedAxis& columns,
                           int64_t channels, DType compute, const SamplingOptions& options,
                           int workers)
    : matrices_(matrices),
      rows_(rows),
      channels_(channels),
      input_length_(checked_mul(columns.input, channels)),
      output_length_(checked_mul(columns.output, channels)),
      compute_(compute),
      nearest_(options.interpolation == Interpolation::kNearest),
      columns_first_(!columns.unchanged() && rows.output > rows.input) {
  checked_mul(matrices, rows.output, output_length_);
  if (!rows.unchanged()) row_taps_ = sampling_taps(rows, options);
  if (!columns.unchanged()) spread_columns(sampling_taps(columns, options));
  if (nearest_) {
    doubles_ = channels == 1 && repeats_twice(row_taps_.starts, rows.input) &&
               repeats_twice(column_starts_, columns.input) && rows.output == 2 * rows.input &&
               columns.output == 2 * columns.input;
    return;
  }
  if (!rows.unchanged()) row_weights_ = weights_as(compute, row_taps_.weights);
  held_length_ = round_up(columns_first_ ? output_length_ : input_length_, kernels::kColumnPadding);
  buffer_length_ = round_up(checked_add(checked_mul(row_taps_.count, held_length_),
                                        checked_add(input_length_, output_length_)),
                            kernels::kColumnPadding);
  buffers_ = Array<std::byte>(checked_mul(workers, buffer_length_, element_size(compute)));
  held_rows_ = Array<int64_t>(checked_mul(workers, row_taps_.count + kWorkerGap));
  row_pointers_ = Array<const void*>(held_rows_.size());
}

// Gives each channel of each output pixel its own entries.
void ResamplePass::spread_columns(const Taps& taps) {
  SARD_REQUIRE(input_length_ <= std::numeric_limits<int32_t>::max(), ErrorCode::kUnsupported,
               "rows of {} elements are too long to resize", input_length_);
  const int64_t padded = round_up(output_length_, kernels::kColumnPadding);
  column_tap_count_ = taps.count;
  column_starts_ = Array<int32_t>(padded);
  const Array<double> weights(nearest_ ? 0 : checked_mul(taps.count, padded), 0);
  for (int64_t pixel = 0, column = 0; pixel < taps.starts.size(); ++pixel) {
    for (int64_t channel = 0; channel < channels_; ++channel, ++column) {
      column_starts_[column] = static_cast<int32_t>(taps.starts[pixel] * channels_ + channel);
      for (int64_t tap = 0; !nearest_ && tap < taps.count; ++tap) {
        weights[tap * padded + column] = taps.weights[pixel * taps.count + tap];
      }
    }
  }
  std::fill(column_starts_.begin() + output_length_, column_starts_.end(),
            column_starts_[output_length_ - 1]);
  if (!nearest_) column_weights_ = weights_as(compute_, weights);
}

template <class T>
kernels::ColumnTaps<T> ResamplePass::column_taps() const {
  return {column_starts_.data(),
          column_weights_.data<T>(),
          column_starts_.size(),
          column_tap_count_,
          channels_,
          input_length_,
          output_length_};
}

void ResamplePass::run(const Tensor& input, Tensor& output, Threads threads) const {
  if (doubles_) {
    threads.for_range(matrices_ * rows_.input, rows_per_task(2 * output_length_),
                      [&](int64_t first, int64_t last) {
                        dispatch_width(compute_, [&]<class T>() {
                          double_pixels(input.data<T>(), output.data<T>(), first, last);
                        });
                      });
    return;
  }
  const int64_t rows = matrices_ * rows_.output;
  // A task's first rows cannot use what the one before has resized.
  const int64_t grain =
      std::max<int64_t>(rows_per_task(output_length_), column_tap_count_ > 0 ? 32 : 1);
  threads.for_each(ceil_div(rows, grain), [&](int64_t task, int worker) {
    const int64_t first = task * grain;
    const int64_t last = std::min(rows, first + grain);
    if (nearest_) {
      dispatch_width(compute_,
                     [&]<class T>() { pick(input.data<T>(), output.data<T>(), first, last); });
    } else if (compute_ == DType::kFloat32) {
      blend<float>(input, output, first, last, worker);
    } else {
      blend<double>(input, output, first, last, worker);
    }
  });
}

template <class T>
void ResamplePass::pick(const T* input, T* output, int64_t first, int64_t last) const {
  const kernels::ColumnTaps<float> taps = column_taps<float>();
  int64_t matrix = first / rows_.output;
  int64_t row = first % rows_.output;
  const T* previous = nullptr;
  for (int64_t index = first; index < last; ++index) {
    const int64_t source = row_taps_.starts.empty() ? row : row_taps_.starts[row];
    const T* from = input + (matrix * rows_.input + source) * input_length_;
    T* to = output + index * output_length_;
    if (column_tap_count_ == 0) {
      std::copy_n(from, output_length_, to);
    } else if (from == previous) {
      std::copy(to - output_length_, to, to);
    } else if constexpr (sizeof(T) == sizeof(float)) {
      kernels::pick_columns(taps, reinterpret_cast<const float*>(from),
                            reinterpret_cast<float*>(to));
    } else {
      for (int64_t at = 0; at < taps.output_length; ++at) to[at] = from[taps.starts[at]];
    }
    previous = from;
    if (++row == rows_.output) {
      row = 0;
      ++matrix;
    }
  }
}

template <class T>
void ResamplePass::double_pixels(const T* input, T* output, int64_t first, int64_t last) const {
  const int64_t length = input_length_;
  for (int64_t row = first; row < last; ++row) {
    T* const upper = output + 4 * row * length;
    double_row(input + row * length, length, upper, upper + 2 * length);
  }
}

template <class T>
void ResamplePass::blend(const Tensor& input, Tensor& output, int64_t first, int64_t last,
                         int worker) const {
  const kernels::ColumnTaps<T> taps = column_taps<T>();
  const int64_t count = row_taps_.count;
  T* const held = reinterpret_cast<T*>(buffers_.data()) + worker * buffer_length_;
  T* const wide_row = held + count * held_length_;
  T* const unrounded_row = wide_row + input_length_;
  int64_t* const held_rows = held_rows_.data() + worker * (count + kWorkerGap);
  const T** const sources =
      reinterpret_cast<const T**>(row_pointers_.data()) + worker * (count + kWorkerGap);
  std::fill_n(held_rows, count, -1);
  // Complex numbers are pairs of channels.
  const bool converts = kIntegerTypes.contains(input.type());
  const bool rounds = kIntegerTypes.contains(output.type());

  const auto fetch = [&](int64_t row, int64_t slot) -> const T* {
    if (!converts && !columns_first_) return input.data<T>() + row * input_length_;
    T* const kept = held + slot * held_length_;
    if (std::exchange(held_rows[slot], row) == row) return kept;
    const T* elements = converts ? wide_row : input.data<T>() + row * input_length_;
    if (converts) {
      convert_elements(input.type(),
                       input.bytes() + row * input_length_ * element_size(input.type()), compute_,
                       columns_first_ ? wide_row : kept, input_length_);
    }
    if (columns_first_) blend_columns(taps, elements, kept);
    return kept;
  };

  int64_t matrix = first / rows_.output;
  int64_t row = first % rows_.output;
  int64_t fetched = -1;
  for (int64_t index = first; index < last; ++index) {
    const bool blends_rows = !row_taps_.starts.empty();
    const int64_t start = matrix * rows_.input + (blends_rows ? row_taps_.starts[row] : row);
    if (std::exchange(fetched, start) != start) {
      for (int64_t tap = 0, slot = start % count; tap < count; ++tap) {
        sources[tap] = fetch(start + tap, slot);
        if (++slot == count) slot = 0;
      }
    }
    T* const result = rounds ? unrounded_row : output.data<T>() + index * output_length_;
    if (!blends_rows) {
      blend_columns(taps, sources[0], result);
    } else if (columns_first_ || taps.count == 0) {
      blend_rows(sources, row_weights_.data<T>() + row * count, count, result, output_length_);
    } else {
      blend_rows(sources, row_weights_.data<T>() + row * count, count, wide_row, input_length_);
      blend_columns(taps, wide_row, result);
    }
    if (rounds) store_rounded(result, output_length_, output, index * output_length_);
    if (++row == rows_.output) {
      row = 0;
      ++matrix;
    }
  }
}

}  // namespace sard::ops
