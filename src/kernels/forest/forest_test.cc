#include "kernels/forest/forest.h"

#include <limits>

#include "base/error.h"
#include "kernels/testing.h"

namespace sard::kernels {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
constexpr double kEndless = std::numeric_limits<double>::infinity();

template <class T>
Array<T> to_array(const std::vector<T>& items) {
  Array<T> array(static_cast<int64_t>(items.size()));
  std::ranges::copy(items, array.begin());
  return array;
}

struct ForestRecipe {
  int trees = 20;
  int most_leaves = 30;
  int distinct_values = 40;
  int modes = 7;
  int targets = 1;
  int votes_per_leaf = 1;  // With one, each tree has one target.
  Aggregate aggregate = Aggregate::kSum;
};

// Weights are small integers, so that totals are exact in any order.
class RandomForest {
 public:
  static constexpr int kFeatures = 3;

  RandomForest(const ForestRecipe& recipe, uint32_t seed) : recipe_(recipe), random_(seed) {
    for (int tree = 0; tree < recipe.trees; ++tree) {
      roots_.push_back(grow(1 + below(recipe.most_leaves), below(recipe.targets)));
    }
  }

  double value() {
    constexpr double kOdd[] = {kNotANumber, kEndless, -kEndless, 0.0,   -0.0,
                               1e300,       -1e300,   1e-300,    1e-45, 0.1};
    if (below(8) == 0) return kOdd[below(std::size(kOdd))];
    return 0.25 * (below(recipe_.distinct_values) - 10);
  }

  ForestSource source(bool doubles) const {
    return {to_array(splits_),
            to_array(roots_),
            to_array(members_),
            {to_array(starts_), to_array(targets_), to_array(weights_)},
            recipe_.targets,
            recipe_.aggregate,
            doubles};
  }

  template <class T>
  std::vector<double> score_plainly(const T* row) const {
    std::vector<std::vector<double>> votes(recipe_.targets);
    for (TreeLink link : roots_) {
      while (!is_leaf(link)) {
        const TreeSplit& split = splits_[link];
        link = holds(split, row[split.feature]) ? split.if_true : split.if_false;
      }
      for (int vote = starts_[~link]; vote < starts_[~link + 1]; ++vote) {
        votes[targets_[vote]].push_back(weights_[vote]);
      }
    }
    std::vector<double> totals;
    for (std::vector<double>& own : votes) {
      if (own.empty()) own.push_back(0);
      const double sum = std::accumulate(own.begin(), own.end(), 0.0);
      const double choices[] = {sum / recipe_.trees, sum, std::ranges::min(own),
                                std::ranges::max(own)};
      totals.push_back(choices[static_cast<int>(recipe_.aggregate)]);
    }
    return totals;
  }

 private:
  int below(int limit) { return static_cast<int>(random_() % limit); }

  bool holds(const TreeSplit& split, double x) const {
    if (std::isnan(x)) return split.nan_is_true;
    const double t = split.threshold;
    if (split.mode != SplitMode::kMember) {
      const bool results[] = {x <= t, x<t, x >= t, x> t, x == t, x != t};
      return results[static_cast<int>(split.mode)];
    }
    for (int member = split.first_member; !std::isnan(members_[member]); ++member) {
      if (members_[member] == x) return true;
    }
    return false;
  }

  TreeLink add_leaf(int target) {
    const int count = below(10) == 0 ? 0 : 1 + below(recipe_.votes_per_leaf);
    for (int vote = 0; vote < count; ++vote) {
      targets_.push_back(recipe_.votes_per_leaf == 1 ? target : below(recipe_.targets));
      weights_.push_back(below(20001) - 10000);
    }
    starts_.push_back(static_cast<int32_t>(targets_.size()));
    return ~static_cast<TreeLink>(starts_.size() - 2);
  }

  TreeLink grow(int leaves, int target) {
    if (leaves == 1) return add_leaf(target);
    const int share = 1 + below(leaves - 1);
    TreeSplit split = {value(),
                       below(kFeatures),
                       grow(share, target),
                       grow(leaves - share, target),
                       static_cast<int32_t>(members_.size()),
                       static_cast<SplitMode>(below(recipe_.modes)),
                       below(2) == 0};
    if (split.mode == SplitMode::kMember) {
      for (int count = below(30); count > 0; --count) members_.push_back(value());
      members_.push_back(kNotANumber);
    }
    // Chains that share a child, as converters write sets, and some that only look like it.
    for (int chain = split.mode == SplitMode::kEq ? below(12) : 0; chain > 0; --chain) {
      splits_.push_back(split);
      split.if_false = static_cast<TreeLink>(splits_.size() - 1);
      split.threshold = value();
      split.nan_is_true = below(10) == 0;
      if (below(10) == 0) split.feature = below(kFeatures);
      if (below(10) == 0) split.mode = static_cast<SplitMode>(below(6));
      if (below(20) == 0) split.if_true = split.if_false;
    }
    splits_.push_back(split);
    return static_cast<TreeLink>(splits_.size() - 1);
  }

  ForestRecipe recipe_;
  std::mt19937 random_;
  std::vector<TreeSplit> splits_;
  std::vector<TreeLink> roots_;
  std::vector<double> members_;
  std::vector<int32_t> starts_ = {0};
  std::vector<int32_t> targets_;
  std::vector<double> weights_;
};

template <class T>
void check_forest_on(RandomForest& plain, int targets) {
  constexpr int64_t kWidth = RandomForest::kFeatures;
  const Forest forest(plain.source(std::is_same_v<T, double>));
  for (const int64_t rows : {1, 5, 6, 16, 17, 300}) {
    std::vector<T> x(rows * kWidth);
    for (T& element : x) {
      const double value = plain.value();
      constexpr double kLargest = std::numeric_limits<T>::max();
      element =
          static_cast<T>(std::isfinite(value) ? std::clamp(value, -kLargest, kLargest) : value);
    }
    const Buffer scratch(forest.scratch_bytes(rows));
    const auto read = [&](int64_t first, int64_t) -> const void* { return &x[first * kWidth]; };
    const double* totals = forest.score(read, kWidth, rows, scratch.data());
    for (int64_t row = 0; row < rows; ++row) {
      const std::vector<double> actual(totals + row * targets, totals + (row + 1) * targets);
      ASSERT_EQ(actual, plain.score_plainly(&x[row * kWidth])) << "row " << row << " of " << rows;
    }
  }
}

void check_forest(const ForestRecipe& recipe, uint32_t seeds = 5) {
  for_each_isa([&] {
    for (uint32_t seed = 0; seed < seeds; ++seed) {
      RandomForest plain(recipe, seed);
      check_forest_on<float>(plain, recipe.targets);
      check_forest_on<double>(plain, recipe.targets);
    }
  });
}

TEST(Forest, OrderedSplits) { check_forest({.modes = 4}); }

TEST(Forest, EveryMode) { check_forest({}, 20); }

TEST(Forest, TreesThatAreOnlyALeaf) { check_forest({.trees = 3, .most_leaves = 1}); }

TEST(Forest, ThousandsOfThresholdsAndCategoriesOnAFeature) {
  check_forest({.trees = 60, .most_leaves = 256, .distinct_values = 3000, .modes = 4}, 2);
  check_forest({.trees = 40, .most_leaves = 100, .distinct_values = 1000}, 2);
}

TEST(Forest, SmallAndLargeTreesTogether) {
  check_forest({.most_leaves = 600, .modes = 4, .targets = 3});
}

TEST(Forest, TreesTooLargeForShortJumps) {
  check_forest({.trees = 2, .most_leaves = 200000, .modes = 4}, 1);
}

TEST(Forest, OneTargetPerTree) { check_forest({.trees = 50, .targets = 4}); }

TEST(Forest, EveryAggregateOfSeveralVotes) {
  for (const Aggregate aggregate :
       {Aggregate::kAverage, Aggregate::kSum, Aggregate::kMin, Aggregate::kMax}) {
    check_forest(
        {.trees = 4, .most_leaves = 300, .targets = 9, .votes_per_leaf = 3, .aggregate = aggregate},
        2);
  }
}

TEST(Forest, LoopsAreRefused) {
  ForestSource source = RandomForest({.trees = 1, .most_leaves = 1}, 0).source(false);
  source.splits = to_array<TreeSplit>({{.if_true = 1, .if_false = -1}, {.if_true = -1}});
  source.roots[0] = 0;
  EXPECT_THROW(Forest{source}, Error);
}

}  // namespace
}  // namespace sard::kernels
