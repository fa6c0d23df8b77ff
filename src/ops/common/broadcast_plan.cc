#include "ops/common/broadcast_plan.h"

#include <algorithm>
#include <cstring>

namespace sard::ops {
namespace {

// Rows of up to kShortRow elements are joined into rows of up to kJoinedRow.
constexpr int64_t kShortRow = 24;
constexpr int64_t kJoinedRow = 384;
constexpr int64_t kWidestJoinedElement = 8;

}  // namespace

void BroadcastPlan::prepare(Layout output, std::initializer_list<Layout> operands) {
  operand_count_ = 0;
  for (const Layout& operand : operands) widths_[operand_count_++] = element_size(operand.type);
  output_width_ = element_size(output.type);
  size_ = product(output.shape);
  merge_axes(output.shape, operands);
  columns_ = extents_[0];
  rows_ = extents_[1];
  for (int operand = 0; operand < operand_count_; ++operand) {
    block_[operand] = {nullptr, strides_[operand][1], strides_[operand][0] == 0};
  }
  join_rows_ = can_join_rows();
  one_small_block_ = extents_.rank() == 2 && size_ > 0 && size_ <= kStreamingGrain && !join_rows_;
}

void BroadcastPlan::merge_axes(const Shape& output, std::initializer_list<Layout> operands) {
  std::array<int64_t, kMaxOperands> steps = {1, 1, 1};
  uint32_t last_varying = ~0U;
  extents_ = {};
  strides_.fill({});
  const auto add_axis = [&](uint32_t varying) {
    extents_.push_back(1);
    for (int operand = 0; operand < operand_count_; ++operand) {
      strides_[operand].push_back((varying >> operand & 1) != 0 ? steps[operand] : 0);
    }
    last_varying = varying;
  };
  const uint32_t all = (1U << operand_count_) - 1;
  for (int back = 1; back <= output.rank(); ++back) {
    const int64_t extent = output[output.rank() - back];
    if (extent == 1) continue;
    uint32_t varying = 0;
    for (int operand = 0; operand < operand_count_; ++operand) {
      const Shape& shape = operands.begin()[operand].shape;
      if (back <= shape.rank() && shape[shape.rank() - back] != 1) varying |= 1U << operand;
    }
    if (extents_.empty() && varying == 0) add_axis(all);  // Rows of one element do not repeat.
    if (varying != last_varying) add_axis(varying);
    extents_.back() *= extent;
    for (int operand = 0; operand < operand_count_; ++operand) {
      if ((varying >> operand & 1) != 0) steps[operand] *= extent;
    }
  }
  while (extents_.rank() < 2) add_axis(all);
}

// The case is a few channels that come last: some operands are one short row, over and over.
bool BroadcastPlan::can_join_rows() const {
  if (columns_ < 2 || columns_ > kShortRow || rows_ * columns_ < 4 * kJoinedRow) return false;
  for (int operand = 0; operand < operand_count_; ++operand) {
    if (widths_[operand] > kWidestJoinedElement) return false;
    if (block_[operand].repeats && block_[operand].row_stride != 0) return false;
  }
  return true;
}

void BroadcastPlan::run_blocks(kernels::BlockLoop loop, const Operands& operands, void* output,
                               Threads threads) const {
  threads.for_range(size_, kStreamingGrain, [&](int64_t first, int64_t last) {
    run_part(loop, operands, {}, static_cast<std::byte*>(output) + first * output_width_, first,
             last);
  });
}

void BroadcastPlan::run_part(kernels::BlockLoop loop, const Operands& operands,
                             const Origins& origins, void* part, int64_t first,
                             int64_t last) const {
  auto* output = static_cast<std::byte*>(part);
  while (first < last) {
    std::array<int64_t, kMaxOperands> offsets{};
    int64_t rest = first;
    for (int axis = 0; rest != 0; ++axis) {
      const int64_t position = rest % extents_[axis];
      rest /= extents_[axis];
      for (int operand = 0; operand < operand_count_; ++operand) {
        offsets[operand] += position * strides_[operand][axis];
      }
    }
    Block block = block_;
    for (int operand = 0; operand < operand_count_; ++operand) {
      block[operand].data = static_cast<const std::byte*>(operands[operand]) +
                            (offsets[operand] - origins[operand]) * widths_[operand];
    }
    const int64_t columns = std::min(columns_ - first % columns_, last - first);
    const int64_t rows = columns < columns_
                             ? 1
                             : std::min(rows_ - first / columns_ % rows_, (last - first) / columns);
    if (join_rows_ && rows > 1) {
      run_joined_rows(loop, block, output, rows);
    } else {
      loop(block.data(), output, rows, columns);
    }
    first += rows * columns;
    output += rows * columns * output_width_;
  }
}

void BroadcastPlan::run_joined_rows(kernels::BlockLoop loop, const Block& block, std::byte* output,
                                    int64_t rows) const {
  const int64_t joined = std::min(rows, kJoinedRow / columns_ / 16 * 16);
  alignas(kBufferAlignment)
      std::array<std::array<std::byte, kJoinedRow * kWidestJoinedElement>, kMaxOperands>
          patterns;
  Block wide = block;
  for (int operand = 0; operand < operand_count_; ++operand) {
    wide[operand].row_stride *= joined;
    if (block[operand].repeats || block[operand].row_stride != 0) continue;
    const int64_t row_bytes = columns_ * widths_[operand];
    for (int64_t row = 0; row < joined; ++row) {
      std::memcpy(&patterns[operand][row * row_bytes], block[operand].data, row_bytes);
    }
    wide[operand].data = patterns[operand].data();
  }
  const int64_t wide_rows = rows / joined;
  loop(wide.data(), output, wide_rows, joined * columns_);
  if (rows % joined == 0) return;
  for (int operand = 0; operand < operand_count_; ++operand) {
    wide[operand].data = static_cast<const std::byte*>(wide[operand].data) +
                         wide_rows * wide[operand].row_stride * widths_[operand];
  }
  loop(wide.data(), output + wide_rows * joined * columns_ * output_width_, 1,
       rows % joined * columns_);
}

}  // namespace sard::ops
