// Turns rows of features into columns of integer keys, on which every kind of split is the same
// test: `(key & mask) > threshold`.
//
// A feature has up to three kinds of column. One ascends with the feature and one descends; NaN is
// zero in both, so a split chooses NaN's side by choosing its column. The rest hold one bit per
// category. Column 0 is always zero.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "kernels/forest/forest_source.h"

namespace sard::kernels {

// Rows whose keys lie together, as [column][row].
inline constexpr int kKeyGroup = 16;

// Four bytes' worth of categories, at seven to a signed byte.
inline constexpr int kCategoriesPerKey = 28;

struct KeyTest {
  static constexpr uint32_t kWholeKey = ~0U;

  int32_t column;
  uint32_t mask;
  uint32_t threshold;

  bool tests_categories() const { return mask != kWholeKey; }
};

// Distinct keys in order, searched for several rows at once and without branches.
class SortedKeys {
 public:
  void add(uint32_t key) { keys_.push_back(key); }
  void finish();

  int32_t size() const { return size_; }
  // Also valid for size(), where it is above every key.
  uint32_t operator[](uint32_t rank) const { return keys_[rank]; }

  // How many of these keys are below each of the given ones.
  template <int kRows>
  void rank(const uint32_t* keys, uint32_t* ranks) const {
    const uint32_t* found[kRows];
    for (const uint32_t*& position : found) position = keys_.data();
    for (size_t step = keys_.size() / 2; step > 0; step /= 2) {
#pragma GCC unroll 16
      for (int row = 0; row < kRows; ++row) {
        found[row] += step & -static_cast<size_t>(found[row][step - 1] < keys[row]);
      }
    }
    for (int row = 0; row < kRows; ++row) ranks[row] = found[row] - keys_.data();
  }
  int32_t rank(uint32_t key) const {
    uint32_t result = 0;
    rank<1>(&key, &result);
    return static_cast<int32_t>(result);
  }

  void transfer(auto& archive) { archive(keys_, size_); }

 private:
  std::vector<uint32_t> keys_;  // padded to a power of two
  int32_t size_ = 0;
};

class ForestKeys {
 public:
  ForestKeys() = default;
  explicit ForestKeys(const ForestSource& source);

  // The test for a split that orders. `passes_if_true` tells which child passing it leads to.
  KeyTest order_test(const TreeSplit& split, bool& passes_if_true);
  // The tests, one per column, of which one passes if the feature is among the values. A NaN among
  // them stands for any NaN.
  std::vector<KeyTest> member_tests(int32_t feature, std::span<const double> values);

  int64_t column_count() const { return column_count_; }
  // The least width of a row.
  int64_t feature_count() const { return feature_count_; }

  // One row's keys, as [column].
  void encode_row(const void* row, uint32_t* keys) const;
  // A group's keys. If `count` is less than a group, the last row is repeated.
  void encode_group(const void* rows, int64_t stride, int64_t count, uint32_t* keys) const;

  void transfer(auto& archive) {
    archive(features_, positions_, column_count_, feature_count_, doubles_);
  }

 private:
  struct Feature {
    int32_t index = 0;
    int32_t ascending = 0;  // columns, or zero
    int32_t descending = 0;
    int32_t first_category_column = 0;
    SortedKeys categories;
    // A double's key is its place among the values that it is compared with.
    std::vector<double> landmarks;

    void transfer(auto& archive) {
      archive(index, ascending, descending, first_category_column, categories, landmarks);
    }
  };

  // The key of the greatest feature value that is not above a number, and whether they are equal.
  struct Floor {
    uint32_t key;
    bool exact;
  };

  Feature& feature_at(int32_t index);
  void collect_landmarks(const ForestSource& source);
  void collect_categories(const ForestSource& source);
  Floor floor_of(const Feature& feature, double value) const;
  template <int kRows, class T>
  void encode(const T* const* rows, uint32_t* keys) const;

  std::vector<Feature> features_;
  std::unordered_map<int32_t, size_t> positions_;
  int32_t column_count_ = 1;
  int64_t feature_count_ = 0;
  bool doubles_ = false;
};

constexpr bool tests_membership(const TreeSplit& split) { return split.mode >= SplitMode::kEq; }

// The numbers that a split compares its feature with.
std::span<const double> compared_values(const ForestSource& source, const TreeSplit& split);

}  // namespace sard::kernels
