#include "ops/text/ngram_counter.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/work_meter.h"
#include "ops/text/word_hash.h"

namespace sard::ops {
namespace {

uint64_t successor_key(int32_t prefix, NgramCounter::Token token) {
  return static_cast<uint64_t>(prefix) << 32 | static_cast<uint32_t>(token);
}

}  // namespace

void NgramCounter::Table::reserve(size_t entries) { slots.resize(std::bit_ceil(2 * entries + 1)); }

template <class Match>
size_t NgramCounter::Table::locate(uint64_t key, Match matches) const {
  const size_t mask = slots.size() - 1;
  for (size_t at = scramble(key) & mask;; at = (at + 1) & mask) {
    if (slots[at].value < 0 || (slots[at].key == key && matches(slots[at].value))) return at;
  }
}

size_t NgramCounter::Table::locate(uint64_t key) const {
  return locate(key, [](int32_t /*value*/) { return true; });
}

NgramCounter::NgramCounter(const Attributes& attributes)
    : min_length_(attributes.get_int("min_gram_length")),
      max_length_(attributes.get_int("max_gram_length")),
      max_skip_(attributes.get_int("max_skip_count")) {
  SARD_REQUIRE(min_length_ >= 1 && min_length_ <= max_length_,
               "min_gram_length is {}, but must be between 1 and max_gram_length, {}", min_length_,
               max_length_);
  SARD_REQUIRE(max_skip_ >= 0, "max_skip_count is {}, but must not be negative", max_skip_);
  add_ngrams(attributes, number_tokens(attributes));
}

std::vector<NgramCounter::Token> NgramCounter::number_tokens(const Attributes& attributes) {
  const Strings& words = attributes.get_strings("pool_strings");
  const Ints& numbers = attributes.get_ints("pool_int64s");
  SARD_REQUIRE(words.empty() != numbers.empty(),
               "exactly one of pool_strings and pool_int64s must have elements");
  std::vector<Token> pool(words.size() + numbers.size());
  SARD_REQUIRE(pool.size() < std::numeric_limits<Token>::max() / 2,
               "a pool of {} elements is too large", pool.size());
  tokens_.reserve(pool.size());
  for (size_t index = 0; index < pool.size(); ++index) {
    const uint64_t key = words.empty() ? numbers[index] : hash_word(words[index]);
    Table::Slot& slot =
        tokens_.slots[words.empty() ? tokens_.locate(key) : locate_word(words[index], key)];
    if (slot.value < 0) {
      slot = {key, static_cast<Token>(prefixes_.size())};
      prefixes_.emplace_back();
      if (!words.empty()) words_.push_back(words[index]);
    }
    pool[index] = slot.value;
  }
  return pool;
}

void NgramCounter::add_ngrams(const Attributes& attributes, std::span<const Token> pool) {
  enum class Mode { kTf, kIdf, kTfIdf };
  const auto mode = attributes.get_choice<Mode>("mode", {"TF", "IDF", "TFIDF"});
  counts_presence_ = mode == Mode::kIdf;
  const Ints& starts = attributes.get_ints("ngram_counts");
  const Ints& columns = attributes.get_ints("ngram_indexes");
  const Floats& weights = attributes.get_floats("weights");
  SARD_REQUIRE(!starts.empty() && std::ranges::is_sorted(starts) && starts.front() >= 0 &&
                   starts.back() <= std::ssize(pool),
               "ngram_counts must list ascending positions in the pool of {} elements",
               pool.size());
  SARD_REQUIRE(!columns.empty() && std::ranges::min(columns) >= 0,
               "ngram_indexes must have entries, and no negative one");
  SARD_REQUIRE(weights.empty() || weights.size() == columns.size(),
               "weights has {} entries, but ngram_indexes has {}", weights.size(), columns.size());
  columns_ = checked_add(std::ranges::max(columns), 1);

  successors_.reserve(starts.size() > 1 ? pool.size() - starts[1] : 0);
  Table feature_of_column;
  feature_of_column.reserve(columns.size());
  size_t ngram = 0;
  for (int64_t length = 1; length <= std::ssize(starts); ++length) {
    const int64_t first = starts[length - 1];
    const int64_t last = length < std::ssize(starts) ? starts[length] : std::ssize(pool);
    SARD_REQUIRE((last - first) % length == 0, "{} elements of the pool do not form whole {}-grams",
                 last - first, length);
    for (int64_t at = first; at < last; at += length, ++ngram) {
      SARD_REQUIRE(ngram < columns.size(),
                   "the pool has more n-grams than ngram_indexes' {} entries", columns.size());
      if (length < min_length_ || length > max_length_) continue;
      Table::Slot& slot = feature_of_column.slots[feature_of_column.locate(columns[ngram])];
      if (slot.value < 0) {
        slot = {static_cast<uint64_t>(columns[ngram]), static_cast<int32_t>(features_.size())};
        features_.push_back(
            {columns[ngram], mode == Mode::kTf || weights.empty() ? 1 : weights[ngram]});
      }
      const int32_t whole = add_prefixes(pool.subspan(at, length));
      prefixes_[whole].feature = slot.value;
    }
  }
}

int32_t NgramCounter::add_prefixes(std::span<const Token> ngram) {
  int32_t prefix = ngram.front();
  for (const Token next : ngram.subspan(1)) {
    prefixes_[prefix].continues = true;
    const uint64_t key = successor_key(prefix, next);
    Table::Slot& slot = successors_.slots[successors_.locate(key)];
    if (slot.value < 0) {
      slot = {key, static_cast<int32_t>(prefixes_.size())};
      prefixes_.emplace_back();
    }
    prefix = slot.value;
  }
  return prefix;
}

void NgramCounter::require_input_type(DType type) const {
  SARD_REQUIRE((type == DType::kString) != words_.empty(), "an input of type {} needs attribute {}",
               type, words_.empty() ? "pool_strings" : "pool_int64s");
}

size_t NgramCounter::locate_word(std::string_view word, uint64_t hash) const {
  return tokens_.locate(hash, [&](Token candidate) { return words_[candidate] == word; });
}

NgramCounter::Token NgramCounter::token(std::string_view word) const {
  return words_.empty() ? kUnknownToken : tokens_.slots[locate_word(word, hash_word(word))].value;
}

NgramCounter::Token NgramCounter::token(int64_t number) const {
  return tokens_.slots[tokens_.locate(number)].value;
}

std::span<const NgramCounter::Entry> NgramCounter::count(std::span<const Token> row,
                                                         Workspace& workspace) const {
  if (workspace.counts_.size() < std::ssize(features_)) {
    workspace.found_ = Array<int32_t>(std::ssize(features_));
    workspace.entries_ = Array<Entry>(std::ssize(features_));
    workspace.counts_ = Array<int64_t>(std::ssize(features_), 0);
  }
  int64_t* const counts = workspace.counts_.data();
  int32_t* const found = workspace.found_.data();
  size_t found_count = 0;
  WorkMeter meter;
  const auto record = [&](int32_t prefix) {
    const int32_t feature = prefixes_[prefix].feature;
    if (feature >= 0 && counts[feature]++ == 0) found[found_count++] = feature;
  };
  const int64_t length = std::ssize(row);
  for (int64_t start = 0; start < length; ++start) {
    if (row[start] == kUnknownToken) continue;
    record(row[start]);
    if (!prefixes_[row[start]].continues) continue;
    for (int64_t skip = 0; skip <= max_skip_ && start + skip + 1 < length; ++skip) {
      meter.add(1);
      int32_t prefix = row[start];
      for (int64_t at = start + skip + 1;
           at < length && row[at] != kUnknownToken && prefixes_[prefix].continues; at += skip + 1) {
        prefix = successors_.slots[successors_.locate(successor_key(prefix, row[at]))].value;
        if (prefix < 0) break;
        meter.add(1);
        record(prefix);
      }
    }
  }
  Entry* const entries = workspace.entries_.data();
  for (size_t index = 0; index < found_count; ++index) {
    const int64_t occurrences = std::exchange(counts[found[index]], 0);
    entries[index] = features_[found[index]];
    if (!counts_presence_) entries[index].value *= static_cast<float>(occurrences);
  }
  return {entries, found_count};
}

std::span<const NgramCounter::Entry> NgramCounter::count(const Tensor& input, int64_t first,
                                                         int64_t length,
                                                         Workspace& workspace) const {
  if (workspace.tokens_.size() < length) workspace.tokens_ = Array<Token>(length);
  Token* const tokens = workspace.tokens_.data();
  dispatch<std::string, int64_t, int32_t>(input.type(), [&]<class T>() {
    for (int64_t at = 0; at < length; ++at) tokens[at] = token(input.data<T>()[first + at]);
  });
  return count({tokens, tokens + length}, workspace);
}

}  // namespace sard::ops
