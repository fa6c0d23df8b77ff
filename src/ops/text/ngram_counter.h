// TfIdfVectorizer's counting, one sparse row at a time.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attributes.h"

namespace sard::ops {

class NgramCounter {
 public:
  // A string or integer of the pool, numbered from 0.
  using Token = int32_t;
  static constexpr Token kUnknownToken = -1;

  struct Entry {
    int64_t column;
    float value;
  };

  // One thread's memory for one counter. Keep it between rows and between runs.
  class Workspace {
    friend NgramCounter;
    Array<int64_t> counts_;  // by feature; all zero between rows
    Array<int32_t> found_;
    Array<Entry> entries_;
    Array<Token> tokens_;
  };

  // Takes TfIdfVectorizer's attributes.
  explicit NgramCounter(const Attributes& attributes);

  int64_t columns() const { return columns_; }
  // Throws unless the pool is of the kind that an input of this type needs.
  void require_input_type(DType type) const;

  Token token(std::string_view word) const;
  Token token(int64_t number) const;

  // The weighted counts of the columns that occur in a row, each once, in order of first
  // occurrence. They are valid until the workspace is used again.
  std::span<const Entry> count(std::span<const Token> row, Workspace& workspace) const;
  // The same for `length` elements of a string, int32 or int64 tensor, from element `first` on.
  std::span<const Entry> count(const Tensor& input, int64_t first, int64_t length,
                               Workspace& workspace) const;

 private:
  // Open addressing from 64-bit keys to non-negative numbers.
  class Table {
   public:
    struct Slot {
      uint64_t key = 0;
      int32_t value = -1;
    };

    void reserve(size_t entries);
    // The position of the slot that has this key and whose value `matches`, or of a free one.
    template <class Match>
    size_t locate(uint64_t key, Match matches) const;
    size_t locate(uint64_t key) const;

    std::vector<Slot> slots;
  };

  // An n-gram of the pool, or the start of one. Node i is token i alone, for each token.
  struct Prefix {
    int32_t feature = -1;
    bool continues = false;
  };

  std::vector<Token> number_tokens(const Attributes& attributes);
  void add_ngrams(const Attributes& attributes, std::span<const Token> pool);
  int32_t add_prefixes(std::span<const Token> ngram);
  size_t locate_word(std::string_view word, uint64_t hash) const;

  int64_t min_length_;
  int64_t max_length_;
  int64_t max_skip_;
  bool counts_presence_ = false;
  int64_t columns_ = 0;
  Strings words_;
  Table tokens_;
  Table successors_;  // from a prefix and a token to the longer prefix
  std::vector<Prefix> prefixes_;
  std::vector<Entry> features_;  // the columns that n-grams map to, and their weights
};

}  // namespace sard::ops
