#include "kernels/forest/forest_ranks.h"

#include <limits>

#include "base/error.h"

namespace sard::kernels {
namespace {

constexpr int kMostSweptLeaves = 256;
constexpr int kMostSweptSteps = 1024;  // A walk is quicker beyond this.
constexpr int kThresholdsPerByte = 255;
constexpr int kCategoriesPerByte = 7;
constexpr int kBytesPerKey = kCategoriesPerKey / kCategoriesPerByte;
constexpr int kTreesPerSum = 8;

constexpr uint32_t category_byte(uint32_t key, int part) {
  return (key >> (part * kCategoriesPerByte)) & ((1U << kCategoriesPerByte) - 1);
}

constexpr uint32_t four_times(int64_t byte) { return static_cast<uint8_t>(byte) * 0x01010101U; }

// Whether failing the branch leads to another way of reaching the same passing side.
bool has_alternative(const ForestGraph& graph, const Branch& branch) {
  return !is_leaf(branch.if_failed) &&
         graph.storage[branch.if_failed].if_passed == branch.if_passed;
}

int step_count(const KeyTest& test) {
  if (!test.tests_categories()) return 1;
  int count = 0;
  for (int part = 0; part < kBytesPerKey; ++part) {
    if (category_byte(test.mask, part) != 0) ++count;
  }
  return count;
}

// Adds in the order of the trees, as a walk does.
template <int kTrees>
void sum_leaves(const double* const* weights, const uint8_t* leaves, int64_t leaves_stride,
                int64_t rows, double* totals, int64_t totals_stride) {
  for (int64_t row = 0; row < rows; row += 2) {
    double even = totals[row * totals_stride];
    double odd = totals[(row + 1) * totals_stride];
#pragma GCC unroll 8
    for (int tree = 0; tree < kTrees; ++tree) {
      even += weights[tree][leaves[tree * leaves_stride + row]];
      odd += weights[tree][leaves[tree * leaves_stride + row + 1]];
    }
    totals[row * totals_stride] = even;
    totals[(row + 1) * totals_stride] = odd;
  }
}

// A constant, so that the leaves of several trees are reached from one register.
constexpr int64_t kLeavesStride = 256;

}  // namespace

SweepSizes::SweepSizes(const ForestGraph& graph)
    : sizes_(static_cast<int64_t>(graph.branch_count)) {
  for (auto index = static_cast<TreeLink>(sizes_.size() - 1); index >= 0; --index) {
    const Branch& branch = graph.storage[index];
    int leaf_total = leaves(branch.if_failed);
    int step_total = steps(branch.if_failed) + step_count(branch.test);
    if (!has_alternative(graph, branch)) {
      leaf_total += leaves(branch.if_passed);
      step_total += steps(branch.if_passed);
    }
    sizes_[index] = {static_cast<uint16_t>(std::min(leaf_total, kMostSweptLeaves + 1)),
                     static_cast<uint16_t>(std::min(step_total, kMostSweptSteps + 1))};
  }
}

bool SweepSizes::worth_sweeping(TreeLink root) const {
  return sweep_rows() >= kKeyGroup && leaves(root) <= kMostSweptLeaves &&
         steps(root) <= kMostSweptSteps;
}

class RankedForest::Builder {
 public:
  Builder(RankedForest& forest, const ForestGraph& graph, const SweepSizes& sizes,
          int64_t column_count)
      : forest_(forest), graph_(graph), sizes_(sizes), positions_(column_count, -1) {}

  void collect_thresholds(TreeLink link) {
    if (is_leaf(link)) return;
    const Branch& branch = graph_.storage[link];
    int32_t& position = positions_[branch.test.column];
    if (position < 0) {
      position = static_cast<int32_t>(forest_.columns_.size());
      forest_.columns_.push_back(
          {.key_column = branch.test.column, .categories = branch.test.tests_categories()});
    }
    if (!branch.test.tests_categories()) {
      forest_.columns_[position].thresholds.add(branch.test.threshold);
    }
    collect_thresholds(branch.if_failed);
    if (!has_alternative(graph_, branch)) collect_thresholds(branch.if_passed);
  }

  void place_columns() {
    for (Column& column : forest_.columns_) {
      column.thresholds.finish();
      column.first_byte_column = static_cast<int32_t>(forest_.byte_column_count_);
      column.byte_columns = static_cast<int32_t>(
          column.categories ? kBytesPerKey
                            : ceil_div(column.thresholds.size(), kThresholdsPerByte));
      forest_.byte_column_count_ += column.byte_columns;
    }
    SARD_REQUIRE(forest_.scratch_bytes() <= std::numeric_limits<int32_t>::max(),
                 ErrorCode::kUnsupported, "the trees test {} columns, which is too many",
                 forest_.columns_.size());
  }

  // `leaves` receives the numbers of the tree's leaves.
  void add_steps(TreeLink link, int32_t first_leaf, int32_t* leaves) {
    if (is_leaf(link)) {
      leaves[first_leaf] = ~link;
      return;
    }
    const Branch& branch = graph_.storage[link];
    const int32_t passing_leaf = first_leaf + sizes_.leaves(link) - sizes_.leaves(branch.if_passed);
    const Column& column = forest_.columns_[positions_[branch.test.column]];
    const auto add = [&](int part, int threshold, uint32_t mask) {
      forest_.steps_[step_count_++] = {
          static_cast<uint32_t>((column.first_byte_column + part) * forest_.block_rows_),
          four_times(threshold), four_times(mask), four_times(first_leaf),
          four_times(passing_leaf)};
    };
    if (column.categories) {
      for (int part = 0; part < kBytesPerKey; ++part) {
        const uint32_t mask = category_byte(branch.test.mask, part);
        if (mask != 0) add(part, 0, mask);
      }
    } else {
      const int32_t rank = column.thresholds.rank(branch.test.threshold);
      add(rank / kThresholdsPerByte, rank % kThresholdsPerByte + INT8_MIN, UINT8_MAX);
    }
    add_steps(branch.if_failed, first_leaf, leaves);
    if (!has_alternative(graph_, branch)) add_steps(branch.if_passed, passing_leaf, leaves);
  }

 private:
  RankedForest& forest_;
  const ForestGraph& graph_;
  const SweepSizes& sizes_;
  Array<int32_t> positions_;  // of each key column in `columns_`
  int64_t step_count_ = 0;
};

RankedForest::RankedForest(const ForestGraph& graph, const SweepSizes& sizes,
                           std::span<const GraphTree> trees, int64_t column_count, Ballot ballot,
                           bool single_votes)
    : block_rows_(sweep_rows()), trees_(static_cast<int64_t>(trees.size())) {
  int64_t step_total = 0;
  int64_t leaf_total = 0;
  for (int64_t index = 0; index < trees_.size(); ++index) {
    const GraphTree& tree = trees[index];
    trees_[index] = {step_total, step_total + sizes.steps(tree.root), leaf_total, tree.target};
    step_total = trees_[index].end_step;
    leaf_total += sizes.leaves(tree.root);
  }
  steps_ = Array<SweepStep>(step_total);
  const Array<int32_t> leaf_numbers(leaf_total);
  Builder builder(*this, graph, sizes, column_count);
  for (const GraphTree& tree : trees) builder.collect_thresholds(tree.root);
  builder.place_columns();
  for (int64_t index = 0; index < trees_.size(); ++index) {
    builder.add_steps(trees[index].root, 0, &leaf_numbers[trees_[index].first_leaf]);
  }
  sweep_ = sweep_function(std::ranges::any_of(columns_, &Column::categories));
  if (single_votes) {
    weights_ = Array<double>(leaf_total);
    std::transform(leaf_numbers.begin(), leaf_numbers.end(), weights_.begin(),
                   [&](int32_t leaf) { return ballot.only_weight(leaf); });
  } else {
    leaf_numbers_ = leaf_numbers;
    ballot_ = std::move(ballot);
  }
}

int64_t RankedForest::scratch_bytes() const {
  return kTreesPerSum * kLeavesStride + byte_column_count_ * block_rows_;
}

void RankedForest::rank_group(const uint32_t* keys, int8_t* bytes) const {
  for (const Column& column : columns_) {
    uint32_t values[kKeyGroup];
    const uint32_t* own = keys + int64_t{column.key_column} * kKeyGroup;
    if (column.categories) {
      std::copy_n(own, kKeyGroup, values);
    } else {
      column.thresholds.rank<kKeyGroup / 2>(own, values);
      column.thresholds.rank<kKeyGroup / 2>(own + kKeyGroup / 2, values + kKeyGroup / 2);
    }
    for (int part = 0; part < column.byte_columns; ++part) {
      int8_t result[kKeyGroup];
      if (column.categories) {
        for (int row = 0; row < kKeyGroup; ++row) {
          result[row] = static_cast<int8_t>(category_byte(values[row], part));
        }
      } else {
        for (int row = 0; row < kKeyGroup; ++row) {
          const int rank = static_cast<int>(values[row]) - part * kThresholdsPerByte;
          result[row] =
              static_cast<int8_t>(std::min(std::max(rank, 0), kThresholdsPerByte) + INT8_MIN);
        }
      }
      std::copy_n(result, kKeyGroup, bytes + (column.first_byte_column + part) * block_rows_);
    }
  }
}

// Returns how many trees it has dealt with.
int64_t RankedForest::add_weights(int64_t first_tree, int64_t rows, const int8_t* bytes,
                                  uint8_t* leaves, double* totals, int64_t target_count) const {
  const Tree* trees = &trees_[first_tree];
  const bool whole_run =
      first_tree + kTreesPerSum <= trees_.size() && trees[kTreesPerSum - 1].target == trees->target;
  const int64_t count = whole_run ? kTreesPerSum : 1;
  const double* weights[kTreesPerSum];
  for (int64_t tree = 0; tree < count; ++tree) {
    sweep(trees[tree], bytes, leaves + tree * kLeavesStride);
    weights[tree] = &weights_[trees[tree].first_leaf];
  }
  totals += trees->target;
  whole_run ? sum_leaves<kTreesPerSum>(weights, leaves, kLeavesStride, rows, totals, target_count)
            : sum_leaves<1>(weights, leaves, kLeavesStride, rows, totals, target_count);
  return count;
}

void RankedForest::score_groups(const uint32_t* keys, int64_t column_count, int64_t groups,
                                double* totals, int64_t target_count, std::byte* scratch) const {
  auto* leaves = reinterpret_cast<uint8_t*>(scratch);
  auto* bytes = reinterpret_cast<int8_t*>(scratch) + kTreesPerSum * kLeavesStride;
  for (int64_t first_row = 0; first_row < groups * kKeyGroup; first_row += block_rows_) {
    const int64_t rows = std::min(block_rows_, groups * kKeyGroup - first_row);
    for (int64_t row = 0; row < rows; row += kKeyGroup) {
      rank_group(keys + (first_row + row) * column_count, bytes + row);
    }
    double* block_totals = totals + first_row * target_count;
    if (!weights_.empty()) {
      for (int64_t tree = 0; tree < trees_.size();) {
        tree += add_weights(tree, rows, bytes, leaves, block_totals, target_count);
      }
      continue;
    }
    for (const Tree& tree : trees_) {
      sweep(tree, bytes, leaves);
      const int32_t* numbers = &leaf_numbers_[tree.first_leaf];
      for (int64_t row = 0; row < rows; ++row) {
        ballot_.cast(numbers[leaves[row]], block_totals + row * target_count);
      }
    }
  }
}

}  // namespace sard::kernels
