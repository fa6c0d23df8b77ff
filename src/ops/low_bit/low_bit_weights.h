// The weights of MatMulNBits, checked and made ready for the kernel.
#pragma once

#include <optional>

#include "kernels/gemm/low_bit.h"
#include "tensor/dims.h"
#include "tensor/tensor.h"

namespace sard::ops {

// Something of each of the four inputs that describe the weights. The last two are optional.
template <class T>
struct WeightParts {
  T levels;
  T scales;
  T zero_points;
  T groups;  // g_idx: for each row, the block whose scale and zero point it has
};

// Zero points are packed like the levels if they are bytes, and are otherwise floats.
void require_weight_shapes(const kernels::LowBitShape& shape,
                           const WeightParts<std::optional<Dims>>& parts, bool packs_zero_points);
void require_weight_shapes(const kernels::LowBitShape& shape,
                           const WeightParts<const Tensor*>& parts);

// Of accepted parts. `unpacked` receives zero points that were packed.
kernels::LowBitSource low_bit_source(const kernels::LowBitShape& shape,
                                     const WeightParts<const Tensor*>& parts,
                                     Array<float>& unpacked);

class LowBitWeights {
 public:
  LowBitWeights() = default;
  // The parts' shapes must have been accepted, and there must be levels.
  LowBitWeights(const kernels::LowBitShape& shape, const WeightParts<const Tensor*>& parts,
                Precision precision);

  const kernels::PackedMatrix& matrix() const { return matrix_; }

  // As kernels::gemm, for dense rows.
  void multiply(const float* a, int64_t rows, float* c, const kernels::Epilogue& epilogue,
                Threads threads, std::byte* scratch) const;

  void transfer(auto& archive) { archive(depth_, matrix_, places_); }

 private:
  void regroup(const kernels::LowBitSource& source, const int32_t* groups, Precision precision);

  int64_t depth_ = 0;
  kernels::PackedMatrix matrix_;
  // With groups, the rows are sorted into whole blocks: where each one went.
  Array<int64_t> places_;
};

}  // namespace sard::ops
