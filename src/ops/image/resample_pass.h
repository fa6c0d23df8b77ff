// Resizes the rows of a stack of matrices, their columns, or both in one sweep.
#pragma once

#include "base/threads.h"
#include "kernels/movement/resample.h"
#include "ops/image/sampling.h"
#include "tensor/tensor.h"

namespace sard::ops {

class ResamplePass {
 public:
  // Pixels are made of `channels` elements of type `compute`, which is float or double unless the
  // interpolation is kNearest. The rows' buffers are kept for `workers` threads.
  ResamplePass(int64_t matrices, const ResizedAxis& rows, const ResizedAxis& columns,
               int64_t channels, DType compute, const SamplingOptions& options, int workers);

  int64_t output_size() const { return matrices_ * rows_.output * output_length_; }

  // Integer inputs are converted to the compute type; integer outputs are rounded and saturate.
  void run(const Tensor& input, Tensor& output, Threads threads) const;

 private:
  void spread_columns(const Taps& taps);
  template <class T>
  kernels::ColumnTaps<T> column_taps() const;
  template <class T>
  void pick(const T* input, T* output, int64_t first, int64_t last) const;
  template <class T>
  void double_pixels(const T* input, T* output, int64_t first, int64_t last) const;
  template <class T>
  void blend(const Tensor& input, Tensor& output, int64_t first, int64_t last, int worker) const;

  int64_t matrices_;
  ResizedAxis rows_;
  int64_t channels_;
  int64_t input_length_;  // of a row, in elements
  int64_t output_length_;
  DType compute_;
  bool nearest_;
  // Enlarging resizes each input row once, before it is blended into several output rows.
  bool columns_first_;
  bool doubles_ = false;  // each element becomes a square of four, as in most networks

  Taps row_taps_;  // empty if the rows stay
  Tensor row_weights_;
  int64_t column_tap_count_ = 0;  // 0 if the columns stay
  Array<int32_t> column_starts_;
  Tensor column_weights_;

  // For each worker: the rows that the last output row was made of, and two rows to work in.
  int64_t held_length_ = 0;
  int64_t buffer_length_ = 0;
  Array<std::byte> buffers_;
  Array<int64_t> held_rows_;
  Array<const void*> row_pointers_;
};

}  // namespace sard::ops
