#include <algorithm>
#include <vector>

#include "ops/text/ngram_counter.h"
#include "registry/operator.h"

namespace sard::ops::tfidf_vectorizer_op {

class TfIdfVectorizer final : public Operator {
 public:
  explicit TfIdfVectorizer(const NodeInfo& node) : counter_(node.attributes) {
    counter_.require_input_type(node.input_type(0));
  }

  void infer(ShapeContext& context) const override {
    const Dims input = context.shape(0);
    SARD_REQUIRE(input.rank() <= 2, "X must have shape [C] or [N, C], but has {}", input);
    context.set_shape(
        0, input.rank() == 2 ? Dims{input[0], counter_.columns()} : Dims{counter_.columns()});
  }

  void prepare(PrepareContext& context) const override {
    context.state<Workspaces>().resize(context.threads().count());
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const int64_t columns = counter_.columns();
    const int64_t rows = input.rank() == 2 ? input.dim(0) : 1;
    const int64_t length = input.size() / rows;
    const int64_t grain = rows_per_task(columns + kElementsPerLookup * length);
    context.threads().for_each(ceil_div(rows, grain), [&](int64_t task, int worker) {
      NgramCounter::Workspace& workspace = context.state<Workspaces>()[worker];
      for (int64_t row = task * grain; row < std::min(rows, (task + 1) * grain); ++row) {
        float* output = context.output(0).data<float>() + row * columns;
        std::fill_n(output, columns, 0.0F);
        for (const auto& entry : counter_.count(input, row * length, length, workspace)) {
          output[entry.column] = entry.value;
        }
      }
    });
  }

 private:
  using Workspaces = std::vector<NgramCounter::Workspace>;
  static constexpr int64_t kElementsPerLookup = 32;

  NgramCounter counter_;
};

SARD_OPERATORS({.name = "TfIdfVectorizer",
                .since = 9,
                .signature = "X:T -> Y:float",
                .types = {{{"T", kIndexTypes | DType::kString}}},
                .attributes = "max_gram_length:int, max_skip_count:int, min_gram_length:int, "
                              "mode:string, ngram_counts:ints, ngram_indexes:ints, "
                              "pool_int64s:ints, pool_strings:strings, weights:floats",
                .create = make<TfIdfVectorizer>})

}  // namespace sard::ops::tfidf_vectorizer_op
