#include "generator/generator.h"

#include <algorithm>

namespace sard {

Generator::Generator(const std::filesystem::path& path, const SessionOptions& options)
    : folder_(path), decoder_(folder_, options) {}

void Generator::start(std::vector<std::vector<int64_t>> prompts, int64_t max_new_tokens,
                      const Sampling& sampling, std::vector<int64_t> stop_tokens) {
  sampling.check();
  SARD_REQUIRE(max_new_tokens >= 0, ErrorCode::kInvalidArgument, "max_new_tokens is {}",
               max_new_tokens);
  const int64_t context = folder_.context_length > 0 ? folder_.context_length : INT32_MAX;
  for (const std::vector<int64_t>& prompt : prompts) {
    SARD_REQUIRE(!prompt.empty(), ErrorCode::kInvalidArgument, "a prompt needs at least one token");
    SARD_REQUIRE(std::ranges::min(prompt) >= 0, ErrorCode::kInvalidArgument,
                 "a prompt has the token {}", std::ranges::min(prompt));
    SARD_REQUIRE(std::ssize(prompt) < context, ErrorCode::kInvalidArgument,
                 "a prompt of {} tokens leaves no room in the model's context of {}", prompt.size(),
                 context);
  }
  std::vector<Sequence> sequences;
  sequences.reserve(prompts.size());
  for (size_t slot = 0; slot < prompts.size(); ++slot) {
    const size_t position = prompts.size() == sequences_.size() ? sequences_[slot].position : slot;
    const int64_t length = std::ssize(prompts[position]);
    sequences.push_back({position, std::move(prompts[position]),
                         std::mt19937_64(sampling.seed + position),
                         static_cast<size_t>(length + std::min(max_new_tokens, context - length))});
  }
  decoder_.set_slot_count(std::ssize(sequences));
  constexpr int64_t kMostExpectedTokens = 4096;  // The limit is often far beyond the answer's end.
  int64_t longest = 0;
  for (const Sequence& sequence : sequences)
    longest = std::max<int64_t>(longest, std::ssize(sequence.tokens));
  decoder_.expect_length(
      std::min(context, longest + std::min(max_new_tokens, kMostExpectedTokens)));
  sequences_ = std::move(sequences);
  active_ = max_new_tokens > 0 ? sequences_.size() : 0;
  sampling_ = sampling;
  stop_tokens_ = std::move(stop_tokens);
}

// Sequences that lack just their last token go together, if all do.
void Generator::compute_logits() {
  std::vector<int64_t> last_tokens;
  for (int64_t slot = 0; std::cmp_less(slot, active_); ++slot) {
    Sequence& sequence = sequences_[slot];
    if (sequence.logits.size() > 0) continue;
    const std::span<const int64_t> earlier(sequence.tokens.begin(), sequence.tokens.end() - 1);
    const int64_t shared =
        std::ranges::mismatch(earlier, decoder_.tokens(slot)).in1 - earlier.begin();
    decoder_.truncate(slot, shared);
    if (shared > 0 && decoder_.tokens(slot).size() == earlier.size())
      last_tokens.push_back(sequence.tokens.back());
  }
  std::vector<Tensor> together;
  if (last_tokens.size() == active_) together = decoder_.step(last_tokens);
  for (int64_t slot = 0; std::cmp_less(slot, active_); ++slot) {
    Sequence& sequence = sequences_[slot];
    if (sequence.logits.size() > 0) continue;
    sequence.logits =
        together.empty()
            ? decoder_.read(slot, std::span(sequence.tokens).subspan(decoder_.tokens(slot).size()))
            : std::move(together[slot]);
  }
}

bool Generator::next(std::span<int64_t> tokens) {
  SARD_REQUIRE(tokens.size() == sequences_.size(), ErrorCode::kInvalidArgument,
               "there is room for {} tokens, but there are {} sequences", tokens.size(),
               sequences_.size());
  std::ranges::fill(tokens, kEnded);
  if (active_ == 0) return false;
  const BudgetScope scope(decoder_.session().budget());
  compute_logits();
  for (Sequence& sequence : std::span(sequences_).first(active_)) {
    tokens[sequence.position] =
        sample(sampling_, sequence.logits.elements<float>(), sequence.tokens, sequence.random);
  }
  for (auto slot = static_cast<int64_t>(active_) - 1; slot >= 0; --slot) {
    Sequence& sequence = sequences_[slot];
    sequence.logits = {};
    sequence.tokens.push_back(tokens[sequence.position]);
    if (sequence.tokens.size() < sequence.most_tokens &&
        std::ranges::count(stop_tokens_, sequence.tokens.back()) == 0) {
      continue;
    }
    std::swap(sequence, sequences_[--active_]);
    decoder_.swap_slots(slot, static_cast<int64_t>(active_));
  }
  return true;
}

}  // namespace sard
