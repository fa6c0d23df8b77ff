// Language models that continue sequences of tokens. Part of sard.hpp.
#pragma once

#include <sard/options.hpp>

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

namespace sard {
inline namespace v1 {

struct GenerationOptions {
  double temperature = 0;  // 0 takes the likeliest token
  int64_t top_k = 0;       // 0 keeps all
  double top_p = 1;
  double repetition_penalty = 1;
  uint64_t seed = 0;
  std::optional<std::vector<int64_t>> stop_tokens = std::nullopt;  // in place of the model's
};

// A language model with its KV cache. It serves one thread at a time.
class Generator {
 public:
  explicit Generator(const std::filesystem::path& path, const Options& options = {})
      : contexts_(options.contexts_),
        handle_(detail::create<SardGenerator>(sard_generator_load, detail::utf8(path).c_str(),
                                              options.handle())) {}

  int64_t context_length() const { return sard_generator_context_length(handle_.get()); }
  Counters counters() const { return detail::counters(sard_generator_counter, handle_.get()); }

  void start(const std::vector<int64_t>& prompt, int64_t max_new_tokens,
             const GenerationOptions& options = {}) {
    start_batch({&prompt, 1}, max_new_tokens, options);
  }
  // Nothing once the sequence has ended.
  std::optional<int64_t> next(const RunOptions* options = nullptr) {
    const std::vector<int64_t> tokens = next_batch(options);
    return tokens.empty() ? std::nullopt : std::optional(tokens[0]);
  }

  void start_batch(std::span<const std::vector<int64_t>> prompts, int64_t max_new_tokens,
                   const GenerationOptions& options = {}) {
    const auto listed = [](const std::vector<int64_t>& ids) {
      return SardTokens{ids.data(), ids.size()};
    };
    std::vector<SardTokens> lists(prompts.size());
    std::ranges::transform(prompts, lists.begin(), listed);
    const SardSampling sampling = {options.temperature, options.top_k, options.top_p,
                                   options.repetition_penalty, options.seed};
    const SardTokens stops = options.stop_tokens ? listed(*options.stop_tokens) : SardTokens();
    check(sard_generator_start(handle_.get(), lists.data(), lists.size(), max_new_tokens, &sampling,
                               options.stop_tokens ? &stops : nullptr));
    sequences_ = prompts.size();
  }
  // A token for each sequence, or -1 where it has ended. Empty once all have.
  std::vector<int64_t> next_batch(const RunOptions* options = nullptr) {
    std::vector<int64_t> tokens(sequences_);
    int has_any = 0;
    check(sard_generator_next(handle_.get(), options != nullptr ? options->handle() : nullptr,
                              tokens.data(), tokens.size(), &has_any));
    if (has_any == 0) tokens.clear();
    return tokens;
  }

 private:
  std::vector<std::shared_ptr<const void>> contexts_;  // of custom operators
  detail::Owned<SardGenerator, sard_generator_release> handle_;
  size_t sequences_ = 0;
};

}  // namespace v1
}  // namespace sard
