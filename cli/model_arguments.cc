#include "model_arguments.h"

#include <climits>

#include "assignments.h"
#include "base/output_file.h"

namespace sard::cli {

void ModelArguments::declare(Arguments& arguments) {
  arguments.insert(
      arguments.end(),
      {{"MODEL", &path_, "The .onnx file"},
       {"-t,--threads N", &threads_, "Threads to use (default: one per core)"},
       {"--device DEVICE", &device_, "cpu, vulkan or vulkan:N (default: cpu)"},
       {"--memory-limit BYTES", &memory_limit_, "For loading and running (default: all there is)"},
       {"--optimize",
        &optimization_,
        "How far to rewrite the graph (default: all)",
        {"none", "basic", "all"}},
       {"--precision",
        &precision_,
        "Of float products (default: $SARD_PRECISION, or fp32)",
        {"fp32", "fast", "bf16", "fp16"}},
       {"--cache FOLDER", &cache_, "Of prepared models (default: $SARD_CACHE, or none)"},
       {"--cache-limit BYTES", &cache_limit_,
        "For that folder (default: $SARD_CACHE_LIMIT, or 16 GiB)"},
       {"--fix-dim NAME=SIZE", &fixed_dims_, "Optimize for one size of a named dimension"},
       {"--disable-pass NAME", &disabled_passes_, "Switch one rewrite off"},
       {"--save-optimized FILE", &optimized_path_, "Write the simplified graph as ONNX"},
       {"--plugin LIBRARY", &plugins_, "Load custom operators"}});
}

Options ModelArguments::settings(Options options) const {
  options.set_threads(static_cast<int>(std::clamp<int64_t>(threads_, INT_MIN, INT_MAX)));
  options.set_device(device_);
  if (!cache_.empty()) options.set_cache_folder(cache_);
  options.set_cache_limit(cache_limit_);
  options.set_memory_limit(memory_limit_);
  if (optimization_ == "none") options.set_optimization(SARD_OPTIMIZE_NONE);
  if (optimization_ == "basic") options.set_optimization(SARD_OPTIMIZE_BASIC);
  if (precision_ == "fp32") options.set_precision(SARD_PRECISION_FP32);
  if (precision_ == "fast") options.set_precision(SARD_PRECISION_FAST);
  if (precision_ == "bf16") options.set_precision(SARD_PRECISION_BF16);
  if (precision_ == "fp16") options.set_precision(SARD_PRECISION_FP16);
  for (const std::string& name : disabled_passes_) options.disable_pass(name);
  for (const std::string& path : plugins_) options.load_plugin(path);
  require_other_file(optimized_path_, path_);
  options.set_optimized_model_path(optimized_path_);
  const NamedDims dims = parse_dims(fixed_dims_, "--fix-dim NAME=SIZE");
  for (const auto& [name, size] : dims) options.fix_dim(name, size);
  return options;
}

Options ModelArguments::settings_with_cache() const {
  Options options;
  if (os::path_in_environment("SARD_CACHE").empty()) options.set_cache_folder("sard-cache");
  return settings(std::move(options));
}

void ModelArguments::use_cpu_alone() {
  device_ = "cpu";
  cache_.clear();
}

void ModelArguments::require_not_read(const std::filesystem::path& path,
                                      const Session& session) const {
  require_other_file(path, path_);
  for (const SardEntry& data : session.table(SARD_TABLE_DATA_FILES))
    require_other_file(path, data.value);
}

Session ModelArguments::load(Options options) const {
  Session session(path_, settings(std::move(options)));
  require_dim_names(parse_dims(fixed_dims_, "--fix-dim NAME=SIZE"), session);
  return session;
}

}  // namespace sard::cli
