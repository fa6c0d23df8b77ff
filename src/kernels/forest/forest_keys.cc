#include "kernels/forest/forest_keys.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace sard::kernels {
namespace {

constexpr uint32_t kNanKey = 0;
// The keys of numbers lie strictly between these, and so do their negations.
constexpr uint32_t kBelowAllKeys = 1;
constexpr uint32_t kAboveAllKeys = ~1U;

uint32_t key_of(float value, const std::vector<double>& /*landmarks*/) {
  constexpr uint32_t kSign = 0x80000000;
  constexpr uint32_t kInfinity = 0x7F800000;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & ~kSign;
  const uint32_t negative = -(bits >> 31);
  const uint32_t key = kSign + ((magnitude ^ negative) - negative);
  return key & -static_cast<uint32_t>(magnitude <= kInfinity);
}

uint32_t key_of(double value, const std::vector<double>& landmarks) {
  if (std::isnan(value)) return kNanKey;
  const double* found = landmarks.data();  // The last is infinity, so the search ends on one.
  for (size_t size = landmarks.size(); size > 1; size -= size / 2) {
    found += (size / 2) & -static_cast<size_t>(found[size / 2 - 1] < value);
  }
  return kBelowAllKeys + 1 + 2 * (found - landmarks.data()) + (*found == value ? 1 : 0);
}

template <class T>
void sort_distinct(std::vector<T>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

void SortedKeys::finish() {
  sort_distinct(keys_);
  size_ = static_cast<int32_t>(keys_.size());
  keys_.resize(std::bit_ceil(keys_.size() + 1), ~0U);
  keys_.shrink_to_fit();
}

std::span<const double> compared_values(const ForestSource& source, const TreeSplit& split) {
  if (split.mode != SplitMode::kMember) {
    return {&split.threshold, std::isnan(split.threshold) ? 0U : 1U};
  }
  const double* first = source.members.data() + split.first_member;
  const double* last = first;
  while (!std::isnan(*last)) ++last;
  return {first, last};
}

ForestKeys::ForestKeys(const ForestSource& source) : doubles_(source.double_features) {
  if (doubles_) collect_landmarks(source);
  collect_categories(source);
}

ForestKeys::Feature& ForestKeys::feature_at(int32_t index) {
  const auto [entry, added] = positions_.try_emplace(index, features_.size());
  if (added) {
    features_.push_back({.index = index});
    feature_count_ = std::max(feature_count_, int64_t{index} + 1);
  }
  return features_[entry->second];
}

void ForestKeys::collect_landmarks(const ForestSource& source) {
  for (const TreeSplit& split : source.splits) {
    std::vector<double>& landmarks = feature_at(split.feature).landmarks;
    for (const double value : compared_values(source, split)) landmarks.push_back(value);
  }
  for (Feature& feature : features_) {
    feature.landmarks.push_back(std::numeric_limits<double>::infinity());
    sort_distinct(feature.landmarks);
    feature.landmarks.shrink_to_fit();
  }
}

void ForestKeys::collect_categories(const ForestSource& source) {
  for (const TreeSplit& split : source.splits) {
    if (!tests_membership(split)) continue;
    Feature& feature = feature_at(split.feature);
    if (split.nan_is_true != (split.mode == SplitMode::kNeq)) feature.categories.add(kNanKey);
    for (const double value : compared_values(source, split)) {
      const Floor floor = floor_of(feature, value);
      if (floor.exact) feature.categories.add(floor.key);
    }
  }
  for (Feature& feature : features_) {
    feature.categories.finish();
    feature.first_category_column = column_count_;
    column_count_ += static_cast<int32_t>(ceil_div(feature.categories.size(), kCategoriesPerKey));
  }
}

ForestKeys::Floor ForestKeys::floor_of(const Feature& feature, double value) const {
  if (doubles_ || std::isnan(value)) return {key_of(value, feature.landmarks), true};
  constexpr double kLargest = std::numeric_limits<float>::max();
  const auto nearest =
      static_cast<float>(std::isinf(value) ? value : std::clamp(value, -kLargest, kLargest));
  return {key_of(nearest, feature.landmarks) - (nearest > value ? 1 : 0), nearest == value};
}

KeyTest ForestKeys::order_test(const TreeSplit& split, bool& passes_if_true) {
  Feature& feature = feature_at(split.feature);
  const bool true_is_high = split.mode == SplitMode::kGt || split.mode == SplitMode::kGte;
  uint32_t highest_low = true_is_high ? kAboveAllKeys : kBelowAllKeys;
  if (!std::isnan(split.threshold)) {
    const Floor floor = floor_of(feature, split.threshold);
    const bool equal_is_high = split.mode == SplitMode::kLt || split.mode == SplitMode::kGte;
    highest_low = floor.key - (floor.exact && equal_is_high ? 1 : 0);
  }
  // NaN passes no test.
  passes_if_true = !split.nan_is_true;
  const bool passes_if_high = passes_if_true == true_is_high;
  int32_t& column = passes_if_high ? feature.ascending : feature.descending;
  if (column == 0) column = column_count_++;
  return {column, KeyTest::kWholeKey, passes_if_high ? highest_low : ~highest_low};
}

std::vector<KeyTest> ForestKeys::member_tests(int32_t feature_index,
                                              std::span<const double> values) {
  const Feature& feature = feature_at(feature_index);
  std::vector<int32_t> categories;
  for (const double value : values) {
    const Floor floor = floor_of(feature, value);
    if (floor.exact) categories.push_back(feature.categories.rank(floor.key));
  }
  sort_distinct(categories);
  std::vector<KeyTest> tests;
  for (const int32_t category : categories) {
    const int32_t column = feature.first_category_column + category / kCategoriesPerKey;
    if (tests.empty() || tests.back().column != column) tests.push_back({column, 0, 0});
    tests.back().mask |= 1U << (category % kCategoriesPerKey);
  }
  if (tests.empty()) tests.push_back({0, KeyTest::kWholeKey, 0});
  return tests;
}

template <int kRows, class T>
void ForestKeys::encode(const T* const* rows, uint32_t* keys) const {
  const auto column = [keys](int64_t index) { return keys + index * kRows; };
  for (const Feature& feature : features_) {
    T values[kRows];
    uint32_t own[kRows];
    for (int row = 0; row < kRows; ++row) values[row] = rows[row][feature.index];
    for (int row = 0; row < kRows; ++row) own[row] = key_of(values[row], feature.landmarks);
    // Columns that no split reads land on column 0, which is cleared afterwards.
    uint32_t* ascending = column(feature.ascending);
    for (int row = 0; row < kRows; ++row) ascending[row] = own[row];
    uint32_t* descending = column(feature.descending);
    for (int row = 0; row < kRows; ++row) descending[row] = -own[row];
    const int32_t count = feature.categories.size();
    if (count == 0) continue;
    uint32_t* bits = column(feature.first_category_column);
    std::fill_n(bits, ceil_div(count, kCategoriesPerKey) * kRows, 0);
    uint32_t ranks[kRows];
    feature.categories.rank<kRows>(own, ranks);
    for (int row = 0; row < kRows; ++row) {
      const uint32_t category = std::min<uint32_t>(ranks[row], count - 1);
      const uint32_t known = feature.categories[category] == own[row] ? 1 : 0;
      bits[category / kCategoriesPerKey * kRows + row] = known << (category % kCategoriesPerKey);
    }
  }
  std::fill_n(keys, kRows, 0);
}

void ForestKeys::encode_row(const void* row, uint32_t* keys) const {
  const auto encode_as = [&]<class T>(const T* first) { encode<1>(&first, keys); };
  doubles_ ? encode_as(static_cast<const double*>(row)) : encode_as(static_cast<const float*>(row));
}

void ForestKeys::encode_group(const void* rows, int64_t stride, int64_t count,
                              uint32_t* keys) const {
  const auto encode_as = [&]<class T>(const T* first) {
    const T* starts[kKeyGroup];
    for (int64_t row = 0; row < kKeyGroup; ++row) {
      starts[row] = first + std::min(row, count - 1) * stride;
    }
    encode<kKeyGroup>(starts, keys);
  };
  doubles_ ? encode_as(static_cast<const double*>(rows))
           : encode_as(static_cast<const float*>(rows));
}

}  // namespace sard::kernels
