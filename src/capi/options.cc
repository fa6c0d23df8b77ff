#include "capi/options.h"

#include "capi/status.h"
#include "capi/values.h"
#include "ops/random/random_source.h"

using namespace sard;
using namespace sard::capi;

static_assert(static_cast<SardOptimization>(OptimizationLevel::kAll) == SARD_OPTIMIZE_ALL);
static_assert(static_cast<SardPrecision>(Precision::kBfloat16) == SARD_PRECISION_BF16);
static_assert(static_cast<SardPrecision>(Precision::kFloat16) == SARD_PRECISION_FP16);
static_assert(static_cast<SardPrecision>(Precision::kFast) == SARD_PRECISION_FAST);

namespace {

SessionOptions& settings(SardOptions* options) { return required(options, "options")->session; }

void set_size(std::map<std::string, int64_t>& sizes, const char* name, int64_t size) {
  SARD_REQUIRE(*required(name, "name") != '\0' && size >= 0, ErrorCode::kInvalidArgument,
               "a dimension needs a name and a size of 0 or more, but got '{}' and {}", name, size);
  sizes[name] = size;
}

}  // namespace

SardStatus sard_options_create(SardOptions** options) {
  return create(options, [] { return new SardOptions; });
}

void sard_options_release(SardOptions* options) { delete options; }

SardStatus sard_options_set_threads(SardOptions* options, int threads) {
  return guarded([&] {
    SARD_REQUIRE(threads >= 0, ErrorCode::kInvalidArgument,
                 "the thread count must be positive, or 0 for every core, but is {}", threads);
    settings(options).threads = threads;
  });
}

SardStatus sard_options_set_memory_limit(SardOptions* options, int64_t bytes) {
  return guarded([&] {
    SARD_REQUIRE(bytes >= 0, ErrorCode::kInvalidArgument,
                 "the memory limit must be a number of bytes, or 0 for all there is, but is {}",
                 bytes);
    settings(options).memory_limit = bytes;
  });
}

SardStatus sard_options_set_keep_memory(SardOptions* options, int keep) {
  return guarded([&] { settings(options).keeps_memory = keep != 0; });
}

SardStatus sard_options_set_optimization(SardOptions* options, SardOptimization level) {
  return guarded([&] {
    SARD_REQUIRE(level >= SARD_OPTIMIZE_NONE && level <= SARD_OPTIMIZE_ALL,
                 ErrorCode::kInvalidArgument, "{} is not an optimization level", level);
    settings(options).optimization = static_cast<OptimizationLevel>(level);
  });
}

SardStatus sard_options_set_precision(SardOptions* options, SardPrecision precision) {
  return guarded([&] {
    SARD_REQUIRE(precision >= SARD_PRECISION_FP32 && precision <= SARD_PRECISION_FAST,
                 ErrorCode::kInvalidArgument, "{} is not a precision", precision);
    settings(options).precision = static_cast<Precision>(precision);
  });
}

SardStatus sard_options_disable_pass(SardOptions* options, const char* name) {
  return guarded([&] { settings(options).disabled_passes.emplace_back(required(name, "name")); });
}

SardStatus sard_options_set_data_folder(SardOptions* options, const char* folder) {
  return guarded([&] { settings(options).external_data_folder = required_path(folder, "folder"); });
}

SardStatus sard_options_set_optimized_model_path(SardOptions* options, const char* path) {
  return guarded([&] { settings(options).optimized_model_path = required_path(path, "path"); });
}

SardStatus sard_options_add_output(SardOptions* options, const char* name) {
  return guarded([&] { settings(options).extra_outputs.emplace_back(required(name, "name")); });
}

SardStatus sard_options_fix_dim(SardOptions* options, const char* name, int64_t size) {
  return guarded([&] { set_size(settings(options).fixed_dims.by_name, name, size); });
}

SardStatus sard_options_fix_denoted_dim(SardOptions* options, const char* denotation,
                                        int64_t size) {
  return guarded([&] { set_size(settings(options).fixed_dims.by_denotation, denotation, size); });
}

SardStatus sard_options_enable_profiling(SardOptions* options) {
  return guarded([&] { settings(options).profiles = true; });
}

SardStatus sard_options_set_spinning(SardOptions* options, int spin) {
  return guarded([&] { settings(options).spins = spin != 0; });
}

SardStatus sard_options_set_cache_folder(SardOptions* options, const char* folder) {
  return guarded([&] { settings(options).cache.folder = required_path(folder, "folder"); });
}

SardStatus sard_options_set_cache_limit(SardOptions* options, int64_t bytes) {
  return guarded([&] {
    SARD_REQUIRE(bytes >= 0, ErrorCode::kInvalidArgument,
                 "the cache's limit must be a number of bytes, or 0 for the default, but is {}",
                 bytes);
    settings(options).cache.limit = bytes;
  });
}

SardStatus sard_options_replace_initializer(SardOptions* options, const char* name,
                                            const SardValue* tensor, int must_exist) {
  return guarded([&] {
    const Value& value = *unwrap(required(tensor, "tensor"));
    SARD_REQUIRE(value.is_tensor(), ErrorCode::kInvalidArgument,
                 "an initializer must be a tensor, but is {}", to_string(value));
    settings(options).initializers[required(name, "name")] = {value.tensor(), must_exist != 0};
  });
}

void sard_set_seed(int64_t seed) { ops::set_default_seed(seed); }
