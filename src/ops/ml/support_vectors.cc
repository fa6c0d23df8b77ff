#include "ops/ml/support_vectors.h"

#include <cmath>

#include "ops/ml/linear_scorer.h"

namespace sard::ops {

SupportVectors::SupportVectors(const NodeInfo& node, int64_t count)
    : kernel_(
          node.attributes.get_choice<Kernel>("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})),
      count_(count),
      stride_(count) {
  const Floats& parameters = node.attributes.get_floats("kernel_params");
  SARD_REQUIRE(parameters.empty() || parameters.size() == 3,
               "kernel_params must be gamma, coef0 and degree, but has {} entries",
               parameters.size());
  if (!parameters.empty()) {
    gamma_ = parameters[0];
    offset_ = parameters[1];
    degree_ = parameters[2];
  }
  const Floats& vectors = node.attributes.get_floats("support_vectors");
  SARD_REQUIRE(count > 0 && !vectors.empty() && std::ssize(vectors) % count == 0,
               "the {} numbers of support_vectors do not form {} vectors", vectors.size(), count);
  width_ = std::ssize(vectors) / count;
  if (row_type(node) == DType::kFloat64) {
    for_doubles_ = vectors;
  } else if (kernel_ == Kernel::kRbf) {
    points_ = kernels::PointSet(vectors.data(), count, width_);
    stride_ = points_.padded_count();
  } else {
    packed_ = kernels::pack_float_panels(
        kernels::MatrixView::dense(vectors.data(), count, width_).transposed());
  }
}

int64_t SupportVectors::scratch_bytes(int64_t rows) const {
  return round_up(checked_mul(rows, stride_, for_doubles_.empty() ? sizeof(float) : sizeof(double)),
                  kBufferAlignment);
}

template <class T>
void SupportVectors::finish_products(std::span<T> values) const {
  if (kernel_ == Kernel::kLinear) return;
  for (T& value : values) value = value * gamma_ + offset_;
  if (kernel_ == Kernel::kSigmoid) {
    if constexpr (std::is_same_v<T, float>) {
      kernels::activate({kernels::Activation::Kind::kTanh}, values.data(), values.data(),
                        std::ssize(values));
    } else {
      for (T& value : values) value = std::tanh(value);
    }
  } else if (degree_ == 2) {
    for (T& value : values) value *= value;
  } else if (degree_ == 3) {
    for (T& value : values) value *= value * value;
  } else {
    for (T& value : values) value = std::pow(value, T{degree_});
  }
}

void SupportVectors::evaluate_doubles(const double* rows, int64_t count, double* values) const {
  std::fill_n(values, count * count_, 0.0);
  for (int64_t vector = 0; vector < count_; ++vector) {
    const float* own = &for_doubles_[vector * width_];
    if (kernel_ != Kernel::kRbf) {
      add_dot_products(rows, width_, count, own, width_, values + vector, count_);
      continue;
    }
    for (int64_t row = 0; row < count; ++row) {
      double distance = 0;
      for (int64_t axis = 0; axis < width_; ++axis) {
        const double difference = rows[row * width_ + axis] - own[axis];
        distance += difference * difference;
      }
      values[row * count_ + vector] = std::exp(-gamma_ * distance);
    }
  }
  if (kernel_ != Kernel::kRbf) finish_products(std::span(values, count * count_));
}

void SupportVectors::evaluate(FeatureRows& rows, std::byte* scratch) const {
  const void* x = rows.read(0, rows.count());
  auto* values = reinterpret_cast<float*>(scratch);
  if (!for_doubles_.empty()) {
    evaluate_doubles(static_cast<const double*>(x), rows.count(),
                     reinterpret_cast<double*>(scratch));
  } else if (kernel_ == Kernel::kRbf) {
    points_.measure(static_cast<const float*>(x), rows.count(), gamma_, values);
  } else {
    kernels::gemm(static_cast<const float*>(x), width_, rows.count(), packed_, values, stride_);
    finish_products(std::span(values, rows.count() * stride_));
  }
}

void SupportVectors::add_weighted(const std::byte* scratch, int64_t rows, const float* weights,
                                  int64_t first, int64_t last, double* totals,
                                  int64_t totals_stride) const {
  if (for_doubles_.empty()) {
    kernels::add_dot_products(reinterpret_cast<const float*>(scratch) + first, stride_, rows,
                              weights + first, last - first, totals, totals_stride);
  } else {
    add_dot_products(reinterpret_cast<const double*>(scratch) + first, stride_, rows,
                     weights + first, last - first, totals, totals_stride);
  }
}

}  // namespace sard::ops
