// The constant matrices that one input is multiplied by, packed for the kernel that suits them.
#pragma once

#include <optional>

#include "ir/attributes.h"
#include "kernels/bfloat16_gemm.h"
#include "kernels/weight_matrices.h"

namespace sard::ops {

// The attribute "recoding": the form that both sides of a product are put into.
enum class Recoding : uint8_t { kNone, kBfloat16 };
Recoding read_recoding(const Attributes& attributes);

kernels::MatrixView view_of_weights(const Tensor& weights, bool transposed);

class LinearWeights {
 public:
  LinearWeights() = default;
  // The parts have one depth. The processor must have the recoding.
  explicit LinearWeights(std::span<const kernels::MatrixView> parts,
                         Recoding recoding = Recoding::kNone);

  explicit operator bool() const { return rounded_ || !parts_.empty(); }

  int64_t scratch_size(int64_t rows, Threads threads) const;  // in floats; 0 unless recoded

  // `x` has dense rows, and there is an output for each part.
  void multiply(const float* x, int64_t rows, std::span<const kernels::ProductOutput> outputs,
                float* scratch, Threads threads) const;

 private:
  int64_t depth_ = 0;
  std::optional<kernels::Bfloat16Matrix> rounded_;
  std::vector<kernels::WeightMatrices> parts_;
};

}  // namespace sard::ops
