// The constant matrices that one input is multiplied by, packed for the kernel that suits them.
#pragma once

#include "ir/attributes.h"
#include "kernels/recoded_gemm.h"

namespace sard::ops {

// The attribute "recoding".
kernels::Recoding read_recoding(const Attributes& attributes);

kernels::MatrixView view_of_weights(const Tensor& weights, bool transposed);

class LinearWeights {
 public:
  LinearWeights() = default;
  // The parts have one depth. They stay plain floats where the recoding cannot be used.
  explicit LinearWeights(std::span<const kernels::MatrixView> parts,
                         kernels::Recoding recoding = kernels::Recoding::kNone);

  explicit operator bool() const { return recoded_ != nullptr || !plain_.empty(); }

  int64_t scratch_size(int64_t rows, Threads threads) const;  // in floats; 0 unless recoded

  // `x` has dense rows, and there is an output for each part.
  void multiply(const float* x, int64_t rows, std::span<const kernels::ProductOutput> outputs,
                float* scratch, Threads threads) const;

 private:
  int64_t depth_ = 0;
  std::unique_ptr<kernels::RecodedMatrix> recoded_;
  std::vector<kernels::PackedMatrix> plain_;
};

}  // namespace sard::ops
