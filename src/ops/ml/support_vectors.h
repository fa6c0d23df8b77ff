// A support vector machine's kernel function, between rows and all its vectors.
#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/reduce/distances.h"
#include "ops/ml/predictor.h"

namespace sard::ops {

class SupportVectors {
 public:
  // The most rows in a block: their kernel values should stay in the cache.
  static constexpr int64_t kBlockRows = 12;

  // Takes the attributes support_vectors, kernel_type and kernel_params.
  SupportVectors(const NodeInfo& node, int64_t count);

  int64_t width() const { return width_; }
  int64_t scratch_bytes(int64_t rows) const;

  // Leaves the rows' kernel values in `scratch`, for add_weighted.
  void evaluate(FeatureRows& rows, std::byte* scratch) const;

  // For each row, adds weights[i] times its value for vector i, over i in [first, last).
  void add_weighted(const std::byte* scratch, int64_t rows, const float* weights, int64_t first,
                    int64_t last, double* totals, int64_t totals_stride) const;

 private:
  enum class Kernel { kLinear, kPoly, kRbf, kSigmoid };

  void evaluate_doubles(const double* rows, int64_t count, double* values) const;
  template <class T>
  void finish_products(std::span<T> values) const;

  Kernel kernel_;
  float gamma_ = 0;
  float offset_ = 0;
  float degree_ = 0;
  int64_t count_;
  int64_t width_;
  int64_t stride_;  // of the kernel values
  // One of these holds the vectors.
  kernels::PointSet points_;
  kernels::PackedMatrix packed_;
  Floats for_doubles_;
};

}  // namespace sard::ops
