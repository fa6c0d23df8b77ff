#include <mutex>

#include "capi/counters.h"
#include "capi/options.h"
#include "capi/run_options.h"
#include "capi/status.h"
#include "generator/generator.h"

using namespace sard;
using namespace sard::capi;

struct SardGenerator {
  SardGenerator(const std::filesystem::path& path, const SessionOptions& options)
      : generator(path, options) {}

  std::unique_lock<std::mutex> claim() {
    std::unique_lock lock(in_use, std::try_to_lock);
    SARD_REQUIRE(lock, ErrorCode::kInvalidArgument, "another thread is using this generator");
    return lock;
  }

  Generator generator;
  std::mutex in_use;
};

namespace {

std::vector<int64_t> token_list(const SardTokens& list) {
  if (list.count > 0) required(list.ids, "ids");
  return {list.ids, list.ids + list.count};
}

}  // namespace

SardStatus sard_generator_load(const char* path, const SardOptions* options,
                               SardGenerator** generator) {
  return create(generator, [&] {
    return new SardGenerator(required_path(path, "path"),
                             options != nullptr ? options->session : SessionOptions());
  });
}

void sard_generator_release(SardGenerator* generator) { delete generator; }

int64_t sard_generator_context_length(const SardGenerator* generator) {
  return generator != nullptr ? generator->generator.folder().context_length : 0;
}

SardStatus sard_generator_start(SardGenerator* generator, const SardTokens* prompts,
                                size_t prompt_count, int64_t max_new_tokens,
                                const SardSampling* sampling, const SardTokens* stop_tokens) {
  return guarded([&] {
    const auto lock = required(generator, "generator")->claim();
    std::vector<std::vector<int64_t>> lists;
    for (size_t index = 0; index < prompt_count; ++index)
      lists.push_back(token_list(required(prompts, "prompts")[index]));
    Sampling chosen;
    if (sampling != nullptr) {
      chosen = {sampling->repetition_penalty, sampling->temperature, sampling->top_k,
                sampling->top_p, sampling->seed};
    }
    Generator& own = generator->generator;
    own.start(std::move(lists), max_new_tokens, chosen,
              stop_tokens != nullptr ? token_list(*stop_tokens) : own.folder().stop_tokens);
  });
}

SardStatus sard_generator_next(SardGenerator* generator, const SardRunOptions* options,
                               int64_t* tokens, size_t token_count, int* has_any) {
  return guarded([&] {
    const auto lock = required(generator, "generator")->claim();
    *required(has_any, "has_any") = 0;
    if (token_count > 0) required(tokens, "tokens");
    std::optional<RunLimits> limits;
    if (options != nullptr)
      limits.emplace(options->terminate, options->timeout_seconds, options->stop_check);
    const RunLimits::Scope scope(limits ? &*limits : nullptr);
    *has_any = generator->generator.next({tokens, token_count}) ? 1 : 0;
  });
}

const char* sard_generator_counter(const SardGenerator* generator, size_t index, int64_t* count) {
  return generator != nullptr ? read_counter(generator->generator.session(), index, count)
                              : nullptr;
}
