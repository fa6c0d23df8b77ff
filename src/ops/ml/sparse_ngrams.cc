#include "ops/ml/sparse_ngrams.h"

#include <numeric>

namespace sard::ops {

SparseNgrams::SparseNgrams(const NodeInfo& node) : counter_(node.attributes) {
  counter_.require_input_type(node.input_type(0));
}

void SparseNgrams::infer(ShapeContext& context) const {
  context.set_shape(0, {Dim()});
  context.set_shape(1, {context.shape(0)[0]});
}

SparseNgrams::Workspace SparseNgrams::take_workspace() const {
  // Never waits: in a forked child, the lock's holder may be gone.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || idle_.empty()) return {};
  Workspace workspace = std::move(idle_.back());
  idle_.pop_back();
  return workspace;
}

Tensor SparseNgrams::count_rows(const Tensor& input, int64_t first, int64_t last,
                                int64_t* lengths) const {
  constexpr int64_t kUsualEntries = 64;
  Workspace workspace = take_workspace();
  Tensor entries(DType::kInt64, {(last - first) * kUsualEntries});
  int64_t used = 0;
  for (int64_t row = first; row < last; ++row) {
    const std::span<const NgramCounter::Entry> counts = count_row(input, row, workspace);
    lengths[row] = std::ssize(counts);
    if (used + lengths[row] > entries.size()) {
      Tensor larger(DType::kInt64, {2 * (used + lengths[row])});
      std::copy_n(entries.data<SparseEntry>(), used, larger.data<SparseEntry>());
      entries = std::move(larger);
    }
    for (const NgramCounter::Entry& count : counts) {
      entries.data<SparseEntry>()[used++] = {static_cast<int32_t>(count.column), count.value};
    }
  }
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
    idle_.push_back(std::move(workspace));
  }
  return entries.part(0, {used});
}

void SparseNgrams::run(RunContext& context) const {
  constexpr int64_t kGrain = 128;
  const Tensor& input = context.input(0);
  const int64_t rows = input.dim(0);
  auto* ends = context.allocate_output(1, DType::kInt64, {rows}).data<int64_t>();
  std::vector<Tensor> pieces(ceil_div(rows, kGrain));
  context.threads().for_range(rows, kGrain, [&](int64_t first, int64_t last) {
    pieces[first / kGrain] = count_rows(input, first, last, ends);
  });
  std::partial_sum(ends, ends + rows, ends);
  if (pieces.size() == 1) return context.set_output(0, pieces[0]);
  const int64_t total = rows == 0 ? 0 : ends[rows - 1];
  auto* entries = context.allocate_output(0, DType::kInt64, {total}).data<SparseEntry>();
  for (const Tensor& piece : pieces) {
    entries = std::copy_n(piece.data<SparseEntry>(), piece.size(), entries);
  }
}

}  // namespace sard::ops
