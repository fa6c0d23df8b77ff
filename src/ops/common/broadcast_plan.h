// The walk over tensors that broadcast against each other, for any function and element types.
#pragma once

#include <array>
#include <initializer_list>

#include "base/threads.h"
#include "kernels/elementwise/elementwise.h"
#include "tensor/tensor.h"

namespace sard::ops {

class BroadcastPlan {
 public:
  static constexpr int kMaxOperands = 3;
  using Operands = std::array<const void*, kMaxOperands>;

  struct Layout {
    Layout(const Tensor& tensor) : shape(tensor.shape()), type(tensor.type()) {}
    Layout(const Shape& dimensions, DType element) : shape(dimensions), type(element) {}

    const Shape& shape;
    DType type;
  };

  // Each operand must broadcast to the output.
  void prepare(Layout output, std::initializer_list<Layout> operands);

  // Calls the loop on blocks that together cover the output. In no block does every operand repeat.
  void run(kernels::BlockLoop loop, const Operands& operands, void* output, Threads threads) const {
    if (!one_small_block_) return run_blocks(loop, operands, output, threads);
    Block block = block_;
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      block[operand].data = operands[operand];
    }
    loop(block.data(), output, rows_, columns_);
  }

  // Makes elements [first, last) of the output, at `part`. An operand of the output's size may be
  // given in part too, from the element that its origin names.
  using Origins = std::array<int64_t, kMaxOperands>;
  void run_part(kernels::BlockLoop loop, const Operands& operands, const Origins& origins,
                void* part, int64_t first, int64_t last) const;

 private:
  using Block = std::array<kernels::BlockOperand, kMaxOperands>;

  void merge_axes(const Shape& output, std::initializer_list<Layout> operands);
  bool can_join_rows() const;
  void run_blocks(kernels::BlockLoop loop, const Operands& operands, void* output,
                  Threads threads) const;
  void run_joined_rows(kernels::BlockLoop loop, const Block& block, std::byte* output,
                       int64_t rows) const;

  bool one_small_block_ = false;
  bool join_rows_ = false;
  int operand_count_ = 0;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  Block block_{};
  int64_t size_ = 0;
  int64_t output_width_ = 0;
  std::array<int64_t, kMaxOperands> widths_{};
  // Innermost first, with neighbours merged wherever every operand treats them alike.
  Shape extents_;
  std::array<Shape, kMaxOperands> strides_;
};

}  // namespace sard::ops
