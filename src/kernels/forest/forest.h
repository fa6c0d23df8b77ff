// Scores rows on an ensemble of decision trees.
#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "kernels/forest/forest_keys.h"
#include "kernels/forest/forest_ranks.h"
#include "kernels/forest/forest_source.h"
#include "kernels/forest/forest_walk.h"

namespace sard::kernels {

// Every row reaches the leaves that plain comparison gives, and their votes are added in double and
// in one order, so a row's totals do not depend on the rows that come with it.
class Forest {
 public:
  // Gives `count` rows, at most kKeyGroup, from `first` on: floats or doubles, as the source said.
  using RowReader = FunctionRef<const void*(int64_t first, int64_t count)>;

  Forest() = default;
  // Throws if the splits form a loop.
  explicit Forest(ForestSource source);

  // The least width of a row.
  int64_t feature_count() const { return keys_.feature_count(); }
  int64_t target_count() const { return target_count_; }

  // The most rows that are worth scoring in one call.
  int64_t best_rows() const;
  int64_t scratch_bytes(int64_t rows) const;

  // Returns the totals, as [row][target], in `scratch`, which is aligned like a Buffer. A target
  // that gets no vote totals zero.
  double* score(RowReader read, int64_t row_stride, int64_t rows, std::byte* scratch) const;

  void transfer(auto& archive) {
    archive(keys_, ranked_, walked_, tree_count_, target_count_, aggregate_);
  }

 private:
  int64_t totals_bytes(int64_t rows) const;
  int64_t keys_bytes(int64_t rows) const;

  ForestKeys keys_;
  RankedForest ranked_;  // the first of the trees
  WalkedForest walked_;  // all of them
  int64_t tree_count_ = 0;
  int64_t target_count_ = 0;
  Aggregate aggregate_ = Aggregate::kSum;
};

}  // namespace sard::kernels
