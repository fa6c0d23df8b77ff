// The steps of a pipeline on sparse rows that have no dense twin in this folder.
#include <cmath>

#include "ops/ml/sparse_ngrams.h"

namespace sard::ops::sparse_steps_op {

class SparseTfIdfVectorizer final : public SparseNgrams {
 public:
  using SparseNgrams::SparseNgrams;

 private:
  std::span<const NgramCounter::Entry> count_row(const Tensor& input, int64_t row,
                                                 Workspace& workspace) const override {
    return counter().count(input, row * input.dim(1), input.dim(1), workspace.counts);
  }
};

// Changes each entry by itself, so the rows' ends stay.
class EntryMap : public Operator {
 public:
  void infer(ShapeContext& context) const override { context.set_shape(0, context.shape(0)); }

 protected:
  template <class Map>
  static void map_entries(RunContext& context, const Map& map) {
    const auto* input = context.input(0).data<SparseEntry>();
    auto* output = context.output(0).data<SparseEntry>();
    context.threads().for_range(context.input(0).size(), kStreamingGrain,
                                [&](int64_t first, int64_t last) {
                                  std::transform(input + first, input + last, output + first, map);
                                });
  }
};

// `table` has an entry per column: its new column, or a negative one to drop it, and a factor.
class SparseColumns final : public EntryMap {
 public:
  void run(RunContext& context) const override {
    map_entries(context, [table = context.input(1).data<SparseEntry>()](SparseEntry entry) {
      const SparseEntry rule = table[entry.column];
      return rule.column < 0 ? SparseEntry{0, 0}
                             : SparseEntry{rule.column, entry.value * rule.value};
    });
  }
};

class SparseLog1p final : public EntryMap {
 public:
  void run(RunContext& context) const override {
    map_entries(context, [](SparseEntry entry) {
      return SparseEntry{entry.column, std::log(entry.value + 1)};
    });
  }
};

class SparsePresence final : public EntryMap {
 public:
  void run(RunContext& context) const override {
    map_entries(context, [](SparseEntry entry) {
      return SparseEntry{entry.column, entry.value != 0 ? 1.0F : 0.0F};
    });
  }
};

// Joins matrices side by side. Each is one float input, or a sparse one's two.
class SparseConcat final : public Operator {
 public:
  explicit SparseConcat(const NodeInfo& node) {
    size_t input = 0;
    int64_t column = 0;
    for (const int64_t width : node.attributes.parameters<Ints>()) {
      const bool dense = node.input_type(input) == DType::kFloat32;
      parts_.push_back({input, static_cast<int32_t>(column), dense ? width : 0});
      input += dense ? 1 : 2;
      column += width;
    }
  }

  void infer(ShapeContext& context) const override {
    Dim rows;
    Dim entries = 0;
    for (const Part& part : parts_) {
      const Dim own = context.shape(part.input + (part.dense_width > 0 ? 0 : 1))[0];
      rows = part.input == 0 ? own : unify(rows, own, "the numbers of rows of the joined features");
      entries = entries + product(context.shape(part.input));
    }
    context.set_shape(0, {entries});
    context.set_shape(1, {rows});
  }

  void run(RunContext& context) const override {
    context.threads().for_range(context.output(1).size(), kSparseRowGrain,
                                [&](int64_t first, int64_t last) { join(context, first, last); });
  }

 private:
  struct Part {
    size_t input;
    int32_t first_column;
    int64_t dense_width;  // zero for a sparse part
  };

  static SparseRows sparse_rows(const RunContext& context, const Part& part) {
    return {context.input(part.input), context.input(part.input + 1)};
  }

  // Each row's end starts where the row does, and moves on as the parts are added.
  void join(RunContext& context, int64_t first, int64_t last) const {
    auto* entries = context.output(0).data<SparseEntry>();
    auto* ends = context.output(1).data<int64_t>();
    std::fill(ends + first, ends + last, 0);
    for (const Part& part : parts_) {
      if (part.dense_width > 0) {
        for (int64_t row = first; row < last; ++row) ends[row] += row * part.dense_width;
      } else {
        const SparseRows rows = sparse_rows(context, part);
        for (int64_t row = first; row < last; ++row) ends[row] += rows.start(row);
      }
    }
    for (const Part part : parts_) {
      const auto* dense = context.input(part.input).data<float>();
      const SparseRows rows = part.dense_width > 0 ? SparseRows() : sparse_rows(context, part);
      for (int64_t row = first; row < last; ++row) {
        SparseEntry* next = entries + ends[row];
        for (int32_t column = 0; column < part.dense_width; ++column) {
          *next++ = {part.first_column + column, dense[row * part.dense_width + column]};
        }
        if (part.dense_width == 0) {
          for (const SparseEntry entry : rows[row]) {
            *next++ = {part.first_column + entry.column, entry.value};
          }
        }
        ends[row] = next - entries;
      }
    }
  }

  std::vector<Part> parts_;
};

template <class Op>
constexpr OperatorDef entry_map(std::string_view name,
                                std::string_view signature = "entries:int64 -> changed:int64") {
  return {.name = name, .domain = kFusedDomain, .signature = signature, .create = make<Op>};
}

SARD_OPERATORS({.name = "SparseTfIdfVectorizer",
                .domain = kFusedDomain,
                .signature = "X:T -> entries:int64, ends:int64",
                .types = {{{"T", kIndexTypes | DType::kString}}},
                .attributes = SARD_NGRAM_ATTRIBUTES,
                .traits = kDynamicOutputs,
                .create = make<SparseTfIdfVectorizer>},
               entry_map<SparseColumns>("SparseColumns",
                                        "entries:int64, table:int64 -> changed:int64"),
               entry_map<SparseLog1p>("SparseLog1p"), entry_map<SparsePresence>("SparsePresence"),
               {.name = "SparseConcat",
                .domain = kFusedDomain,
                .signature = "parts...:any -> entries:int64, ends:int64",
                .create = make<SparseConcat>})

}  // namespace sard::ops::sparse_steps_op
