// The layout for batches on small trees: each key is replaced by its rank among the thresholds that
// it meets, which fits in bytes and keeps every comparison exact, and the trees are swept.
#pragma once

#include <span>
#include <vector>

#include "kernels/forest/forest_graph.h"
#include "kernels/forest/forest_sweep.h"

namespace sard::kernels {

// The size of each subtree once shared nodes are written out, as far as it matters for sweeping.
class SweepSizes {
 public:
  explicit SweepSizes(const ForestGraph& graph);

  bool worth_sweeping(TreeLink root) const;
  int32_t leaves(TreeLink link) const { return is_leaf(link) ? 1 : sizes_[link].leaves; }
  int32_t steps(TreeLink link) const { return is_leaf(link) ? 0 : sizes_[link].steps; }

 private:
  struct Size {
    uint16_t leaves;
    uint16_t steps;
  };

  Array<Size> sizes_;
};

class RankedForest {
 public:
  RankedForest() = default;
  // All the trees must be worth sweeping.
  RankedForest(const ForestGraph& graph, const SweepSizes& sizes, std::span<const GraphTree> trees,
               int64_t column_count, Ballot ballot, bool single_votes);

  int64_t tree_count() const { return trees_.size(); }
  int64_t scratch_bytes() const;

  // Adds all the trees' votes.
  void score_groups(const uint32_t* keys, int64_t column_count, int64_t groups, double* totals,
                    int64_t target_count, std::byte* scratch) const;

  void transfer(auto& archive) {
    archive(columns_, byte_column_count_, block_rows_, trees_, steps_, weights_, leaf_numbers_,
            ballot_);
    archive.address(sweep_);
  }

 private:
  // A column of keys becomes several of bytes: one per 255 thresholds, or per seven categories.
  struct Column {
    int32_t key_column = 0;
    int32_t first_byte_column = 0;
    int32_t byte_columns = 0;
    bool categories = false;
    SortedKeys thresholds;

    void transfer(auto& archive) {
      archive(key_column, first_byte_column, byte_columns, categories, thresholds);
    }
  };
  struct Tree {
    int64_t first_step;
    int64_t end_step;
    int64_t first_leaf;
    int32_t target;
  };
  class Builder;

  void rank_group(const uint32_t* keys, int8_t* bytes) const;
  int64_t add_weights(int64_t first_tree, int64_t rows, const int8_t* bytes, uint8_t* leaves,
                      double* totals, int64_t target_count) const;
  void sweep(const Tree& tree, const int8_t* bytes, uint8_t* leaves) const {
    sweep_(steps_.data() + tree.first_step, steps_.data() + tree.end_step, bytes, leaves);
  }

  std::vector<Column> columns_;
  int64_t byte_column_count_ = 0;
  int64_t block_rows_ = 0;
  SweepFunction sweep_ = nullptr;
  Array<Tree> trees_;
  Array<SweepStep> steps_;
  Array<double> weights_;        // of each tree's leaves, in a forest of single votes
  Array<int32_t> leaf_numbers_;  // in any other
  Ballot ballot_;
};

}  // namespace sard::kernels
