#include "ops/linear_algebra/linear_weights.h"

namespace sard::ops {

kernels::Recoding read_recoding(const Attributes& attributes) {
  return static_cast<kernels::Recoding>(attributes.get_int("recoding", 0));
}

kernels::MatrixView view_of_weights(const Tensor& weights, bool transposed) {
  const auto view =
      kernels::MatrixView::dense(weights.data<float>(), weights.dim(0), weights.dim(1));
  return transposed ? view.transposed() : view;
}

LinearWeights::LinearWeights(std::span<const kernels::MatrixView> parts, kernels::Recoding recoding)
    : depth_(parts[0].rows), recoded_(kernels::RecodedMatrix::make(recoding, parts)) {
  if (recoded_ != nullptr) return;
  for (const kernels::MatrixView& part : parts) plain_.emplace_back(part);
}

int64_t LinearWeights::scratch_size(int64_t rows, Threads threads) const {
  return recoded_ != nullptr ? recoded_->scratch_size(rows, threads) : 0;
}

void LinearWeights::multiply(const float* x, int64_t rows,
                             std::span<const kernels::ProductOutput> outputs, float* scratch,
                             Threads threads) const {
  if (recoded_ != nullptr) return recoded_->multiply(x, depth_, rows, outputs, scratch, threads);
  for (size_t part = 0; part < plain_.size(); ++part) {
    const kernels::ProductOutput& output = outputs[part];
    kernels::gemm(x, depth_, rows, plain_[part].panels(), output.c, output.stride, output.epilogue,
                  threads);
  }
}

}  // namespace sard::ops
