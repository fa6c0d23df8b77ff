#include "ops/linear_algebra/linear_weights.h"

namespace sard::ops {

Recoding read_recoding(const Attributes& attributes) {
  return static_cast<Recoding>(attributes.get_int("recoding", 0));
}

kernels::MatrixView view_of_weights(const Tensor& weights, bool transposed) {
  const auto view =
      kernels::MatrixView::dense(weights.data<float>(), weights.dim(0), weights.dim(1));
  return transposed ? view.transposed() : view;
}

LinearWeights::LinearWeights(std::span<const kernels::MatrixView> parts, Recoding recoding)
    : depth_(parts[0].rows) {
  if (recoding == Recoding::kBfloat16) {
    rounded_.emplace(parts);
    return;
  }
  using Method = kernels::WeightMatrices::Method;
  for (const kernels::MatrixView& part : parts) parts_.emplace_back(part, Method::kPlain);
}

int64_t LinearWeights::scratch_size(int64_t rows, Threads threads) const {
  return rounded_ ? rounded_->scratch_size(rows, threads) : 0;
}

void LinearWeights::multiply(const float* x, int64_t rows,
                             std::span<const kernels::ProductOutput> outputs, float* scratch,
                             Threads threads) const {
  if (rounded_) return rounded_->multiply(x, depth_, rows, outputs, scratch, threads);
  for (size_t part = 0; part < parts_.size(); ++part) {
    const auto& [c, stride, epilogue] = outputs[part];
    parts_[part].multiply(0, x, depth_, rows, c, stride, epilogue, threads);
  }
}

}  // namespace sard::ops
