#include "kernels/attention/flash_attention.h"

#include <cfloat>

#include "base/memory.h"
#include "kernels/testing.h"

namespace sard::kernels {
namespace {

// Two batches of four query heads on two key heads, with the heads interleaved in each row.
struct AttentionCase {
  AttentionCase(int64_t queries, int64_t keys, int64_t depth, bool causal) {
    const int64_t value_depth = depth + 3;
    const auto interleaved = [](int64_t rows, int64_t heads, int64_t columns) {
      return HeadStrides{rows * heads * columns, columns, heads * columns};
    };
    shape = {2,
             4,
             2,
             queries,
             keys,
             depth,
             value_depth,
             interleaved(queries, 4, depth),
             interleaved(keys, 2, depth),
             interleaved(keys, 2, value_depth),
             {queries * keys, 0, keys},
             {},
             interleaved(queries, 4, value_depth),
             0.7F};
    shape.position = keys - queries;
    if (causal) shape.window.after = 0;
    shape.masking = causal ? Masking::kExcludes : Masking::kAdds;
    query = random_floats(2 * shape.query.batch, 1);
    key = random_floats(2 * shape.key.batch, 2);
    value = random_floats(2 * shape.value.batch, 3);
    mask = random_floats(2 * shape.mask.batch, 4);
    std::fill_n(mask.begin(), keys, -INFINITY);
  }

  void expect_row(int64_t batch, int64_t head, int64_t row, float* output) const {
    const auto at = [&](const HeadStrides& strides, int64_t head_index, int64_t row_index) {
      return batch * strides.batch + head_index * strides.head + row_index * strides.row;
    };
    const int64_t own = shape.position + row;
    const int64_t first =
        shape.window.before < 0 ? 0 : std::max<int64_t>(own - shape.window.before, 0);
    const int64_t end = shape.window.after < 0 ? shape.keys : own + 1;
    std::vector<double> scores;
    double largest = sinks.empty() ? -DBL_MAX : sinks[head];
    for (int64_t index = first; index < end; ++index) {
      const float* left = &query[at(shape.query, head, row)];
      double score = shape.scale * std::inner_product(left, left + shape.depth,
                                                      &key[at(shape.key, head / 2, index)], 0.0);
      if (shape.cap > 0) score = shape.cap * std::tanh(score / shape.cap);
      scores.push_back(score + mask[at(shape.mask, head, row) + index * shape.mask.column]);
      largest = std::max(largest, scores.back());
    }
    std::vector<double> sums(shape.value_depth);
    double total = sinks.empty() ? 0 : std::exp(sinks[head] - largest);
    for (int64_t index = first; index < end; ++index) {
      const double weight = std::exp(scores[index - first] - largest);
      total += weight;
      for (int64_t column = 0; column < shape.value_depth; ++column)
        sums[column] += weight * value[at(shape.value, head / 2, index) + column];
    }
    for (int64_t column = 0; column < shape.value_depth; ++column) {
      output[at(shape.output, head, row) + column] =
          total == 0 && shape.masking == Masking::kExcludes
              ? 0
              : static_cast<float>(sums[column] / total);
    }
  }

  std::vector<float> expected() const {
    std::vector<float> output(2 * shape.output.batch);
    for (int64_t head = 0; head < 8; ++head) {
      for (int64_t row = 0; row < shape.queries; ++row)
        expect_row(head / 4, head % 4, row, output.data());
    }
    return output;
  }

  std::vector<float> compute(Threads threads) const {
    std::vector<float> output(2 * shape.output.batch);
    const Array<float> scratch(flash_attention_scratch_size(shape, threads), NAN);
    flash_attention(shape,
                    {query.data(), key.data(), value.data(), output.data(), mask.data(), nullptr,
                     sinks.empty() ? nullptr : sinks.data()},
                    scratch.data(), threads);
    return output;
  }

  void check(float tolerance = 1e-5F) const {
    const std::vector<float> wanted = expected();
    for_each_isa([&] {
      const std::vector<float> result = compute(Threads(1));
      EXPECT_TRUE(all_close(result, wanted, tolerance)) << shape.queries << " x " << shape.keys;
      EXPECT_TRUE(all_close(compute(Threads(7)), result, 0));
    });
  }

  AttentionShape shape;
  std::vector<float> query, key, value, mask, sinks;
};

TEST(FlashAttention, MatchesReferenceAtAnyThreadCount) {
  for (const auto& [queries, keys, depth] : {std::array<int64_t, 3>{1, 1, 1},
                                             {1, 37, 19},
                                             {2, 16, 32},
                                             {2, 21, 237},
                                             {5, 3, 8},
                                             {16, 300, 5},
                                             {9, 11, 13},
                                             {60, 10, 61},
                                             {7, 70, 7},
                                             {53, 70, 13},
                                             {101, 9, 4}}) {
    for (const bool causal : {false, true}) AttentionCase(queries, keys, depth, causal).check();
  }
}

TEST(FlashAttention, RoundsOnRequest) {
  for (const auto& [precision, tolerance] :
       {std::pair(Precision::kFast, 1e-3F), {Precision::kBfloat16, 2e-2F}}) {
    for (const auto& [queries, keys, depth] :
         {std::array<int64_t, 3>{49, 64, 32}, {65, 129, 35}, {70, 301, 40}, {101, 70, 131}}) {
      for (const bool causal : {false, true}) {
        AttentionCase problem(queries, keys, depth, causal);
        const std::vector<float> exact = problem.compute(Threads(1));
        problem.shape.precision = precision;
        EXPECT_EQ(all_close(problem.compute(Threads(1)), exact, 0),
                  rounding_for(precision) == Rounding::kNone);
        problem.check(tolerance);
        problem.shape.window.before = causal ? 77 : -1;
        problem.shape.cap = 2;
        problem.sinks = {-1, 0, 4, 90};
        problem.check(tolerance);
      }
    }
  }
}

TEST(FlashAttention, LaterKeysCostEarlierQueriesNoPrecision) {
  for (const float odd : {1e20F, NAN, INFINITY}) {
    AttentionCase problem(70, 70, 32, true);
    const std::vector<float> expected = problem.expected();
    problem.shape.precision = Precision::kFast;
    problem.key[69 * problem.shape.key.row] = problem.value[69 * problem.shape.value.row] = odd;
    const int64_t earlier = 69 * problem.shape.output.row;
    for_each_isa([&] {
      const std::vector<float> result = problem.compute(Threads(1));
      EXPECT_TRUE(
          all_close(std::span(result).first(earlier), std::span(expected).first(earlier), 3e-4F));
    });
  }
}

TEST(FlashAttention, HasWindowsCapsAndSinks) {
  for (const int64_t queries : {2, 50}) {
    AttentionCase problem(queries, 130, 6, true);
    problem.shape.window.before = 105;
    problem.shape.cap = 0.5F;
    problem.check();
    problem.sinks = {-1, 0, 4, 90};
    problem.check();
  }
}

TEST(FlashAttention, BroadcastsMasks) {
  for (const HeadStrides strides : {HeadStrides{110, 0, 0}, {0, 21, 1, 0}, {0, 0, 0, 0}}) {
    for (const int64_t queries : {2, 21}) {
      AttentionCase problem(queries, 110, 6, true);
      problem.shape.mask = strides;
      problem.mask = random_floats(220, 5, -3, 3);
      problem.check();
    }
  }
}

TEST(FlashAttention, SkipsWhatTheMaskHides) {
  for (const float hidden : {-INFINITY, -FLT_MAX, -1e30F}) {
    for (const auto& [queries, causal] : {std::pair(2, false), {40, false}, {40, true}}) {
      // Bands, one with a hole, and rows that see nothing. The first batch never sees its last key.
      AttentionCase problem(queries, 150, 6, causal);
      for (int64_t at = 0; at < std::ssize(problem.mask); ++at) {
        const int64_t row = at / 150;
        const int64_t key = at % 150;
        const bool seen = key >= 2 * row && key < 110 + row % 30 && (row != 1 || key != 50);
        problem.mask[at] = seen ? 0 : hidden;
      }
      problem.check();
      // Only an operator's minus infinity makes a key no term.
      problem.value[149 * problem.shape.value.row] = NAN;
      EXPECT_EQ(std::isnan(problem.compute(Threads(1))[0]), !causal);
      problem.shape.masking = Masking::kExcludes;
      const int64_t last_row = (queries - 1) * problem.shape.output.row;
      EXPECT_EQ(std::isnan(problem.compute(Threads(1))[last_row]), std::isfinite(hidden));
    }
  }
}

TEST(FlashAttention, VisitsAHiddenKeyWhoseScoreOutweighsItsMask) {
  for (const int64_t queries : {2, 40}) {
    AttentionCase problem(queries, 150, 6, false);
    for (int64_t at = 0; at < std::ssize(problem.mask); ++at)
      problem.mask[at] = at % 150 < 100 ? 0 : -10000;
    problem.key[149 * problem.shape.key.row] = 1e9F;
    problem.check();
  }
}

}  // namespace
}  // namespace sard::kernels
