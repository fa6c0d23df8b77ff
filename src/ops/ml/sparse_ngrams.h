// Base of the operators that give TfIdfVectorizer's result as sparse rows.
#pragma once

#include <mutex>
#include <vector>

#include "base/charges.h"
#include "ops/ml/sparse_rows.h"
#include "ops/text/ngram_counter.h"
#include "registry/operator.h"

#define SARD_NGRAM_ATTRIBUTES                                                   \
  "max_gram_length:int, max_skip_count:int, min_gram_length:int, mode:string, " \
  "ngram_counts:ints, ngram_indexes:ints, pool_int64s:ints, pool_strings:strings, weights:floats"

namespace sard::ops {

// Each position on X's first axis gives one row. The outputs are dynamic.
class SparseNgrams : public Operator {
 public:
  explicit SparseNgrams(const NodeInfo& node);

  void infer(ShapeContext& context) const final;
  void run(RunContext& context) const final;

 protected:
  struct Workspace {
    NgramCounter::Workspace counts;
    std::vector<NgramCounter::Token> tokens;
    MemoryCharge charge;
  };

  const NgramCounter& counter() const { return counter_; }
  virtual std::span<const NgramCounter::Entry> count_row(const Tensor& input, int64_t row,
                                                         Workspace& workspace) const = 0;

 private:
  Workspace take_workspace() const;
  Tensor count_rows(const Tensor& input, int64_t first, int64_t last, int64_t* lengths) const;

  NgramCounter counter_;
  // A workspace is as large as the vocabulary, so making one would dominate a short run.
  mutable std::mutex mutex_;
  mutable std::vector<Workspace> idle_;
};

}  // namespace sard::ops
