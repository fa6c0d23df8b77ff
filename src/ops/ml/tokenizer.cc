#include "base/charges.h"
#include "ops/ml/ml_attributes.h"
#include "ops/ml/sparse_ngrams.h"
#include "ops/ml/word_splitter.h"

namespace sard::ops::tokenizer_op {

template <class T>
void push_charged(std::vector<T>& items, T item, MemoryCharge& charge) {
  if (items.size() == items.capacity()) {
    const size_t growth = std::max<size_t>(items.size(), 64);
    charge.add(static_cast<int64_t>(growth * sizeof(T)));
    items.reserve(items.size() + growth);
  }
  items.push_back(item);
}

// Gives each text a row of words, padded to the longest.
class Tokenizer final : public Operator {
 public:
  explicit Tokenizer(const NodeInfo& node)
      : splitter_(node.attributes),
        padding_(node.attributes.get_string("pad_value")),
        marks_(node.attributes.get_int("mark") != 0) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    check(shape);
    shape.push_back(Dim());
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    check(to_dims(input.shape()));
    std::vector<std::string_view> words;
    MemoryCharge charge;
    const Array<int64_t> ends(input.size());
    int64_t longest = 0;
    for (int64_t row = 0; row < input.size(); ++row) {
      const int64_t start = std::ssize(words);
      splitter_.split(input.data<std::string>()[row],
                      [&](std::string_view word) { push_charged(words, word, charge); });
      ends[row] = std::ssize(words);
      longest = std::max(longest, ends[row] - start);
    }
    Shape shape = input.shape();
    shape.push_back(longest > 0 && marks_ ? longest + 2 : longest);
    auto* output = context.allocate_output(0, DType::kString, shape).data<std::string>();
    const auto write = [&](std::string_view text) {
      charge_text(text.size());
      *output++ = text;
    };
    for (int64_t row = 0, word = 0; row < input.size() && longest > 0; ++row) {
      std::string* end = output + shape.back();
      if (marks_) *output++ = "\x02";
      for (; word < ends[row]; ++word) write(words[word]);
      if (marks_) *output++ = "\x03";
      while (output != end) write(padding_);
    }
  }

 private:
  static void check(const Dims& shape) {
    SARD_REQUIRE(shape.rank() == 1 || shape.rank() == 2,
                 "X must have shape [C] or [N, C], but has {}", shape);
  }

  WordSplitter splitter_;
  std::string padding_;
  bool marks_;
};

// Tokenizer and TfIdfVectorizer in one, for one text per row. The words are never copied. It is not
// with the other fused operators, since a build without RE2 leaves this file out.
class SparseWordCounts final : public SparseNgrams {
 public:
  explicit SparseWordCounts(const NodeInfo& node)
      : SparseNgrams(node), splitter_(node.attributes) {}

 private:
  std::span<const NgramCounter::Entry> count_row(const Tensor& input, int64_t row,
                                                 Workspace& workspace) const override {
    workspace.tokens.clear();
    splitter_.split(input.data<std::string>()[row], [&](std::string_view word) {
      push_charged(workspace.tokens, counter().token(word), workspace.charge);
    });
    return counter().count(workspace.tokens, workspace.counts);
  }

  WordSplitter splitter_;
};

#define SARD_TOKENIZER_ATTRIBUTES \
  "mark:int, mincharnum:int, pad_value:string, separators:strings, tokenexp:string"

SARD_OPERATORS({.name = "Tokenizer",
                .domain = kMicrosoftDomain,
                .signature = "X:string -> Y:string",
                .attributes = SARD_TOKENIZER_ATTRIBUTES,
                .traits = kDynamicOutputs,
                .create = make<Tokenizer>},
               {.name = "SparseWordCounts",
                .domain = kFusedDomain,
                .signature = "X:string -> entries:int64, ends:int64",
                .attributes = SARD_TOKENIZER_ATTRIBUTES ", " SARD_NGRAM_ATTRIBUTES,
                .traits = kDynamicOutputs,
                .create = make<SparseWordCounts>})

}  // namespace sard::ops::tokenizer_op
