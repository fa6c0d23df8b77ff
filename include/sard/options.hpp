// How a model is loaded and run. Part of sard.hpp.
#pragma once

#include <sard/value.hpp>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace sard {
inline namespace v1 {

class Options {
 public:
  Options() : handle_(detail::create<SardOptions>(sard_options_create)) {}

  SardOptions* handle() const { return handle_.get(); }

  Options& set_threads(int threads) { return set(sard_options_set_threads, threads); }
  Options& set_spinning(bool spin) { return set(sard_options_set_spinning, spin ? 1 : 0); }
  Options& set_cache_folder(const std::filesystem::path& folder) {
    return set(sard_options_set_cache_folder, detail::utf8(folder).c_str());
  }
  Options& set_cache_limit(int64_t bytes) { return set(sard_options_set_cache_limit, bytes); }
  Options& set_memory_limit(int64_t bytes) { return set(sard_options_set_memory_limit, bytes); }
  Options& set_keep_memory(bool keep) { return set(sard_options_set_keep_memory, keep ? 1 : 0); }
  Options& set_optimization(SardOptimization level) {
    return set(sard_options_set_optimization, level);
  }
  Options& set_precision(SardPrecision precision) {
    return set(sard_options_set_precision, precision);
  }
  Options& set_device(const std::string& device) {
    return set(sard_options_set_device, device.c_str());
  }
  Options& disable_pass(const std::string& name) {
    return set(sard_options_disable_pass, name.c_str());
  }
  Options& set_data_folder(const std::filesystem::path& folder) {
    return set(sard_options_set_data_folder, detail::utf8(folder).c_str());
  }
  Options& set_optimized_model_path(const std::filesystem::path& path) {
    return set(sard_options_set_optimized_model_path, detail::utf8(path).c_str());
  }
  Options& add_output(const std::string& name) {
    return set(sard_options_add_output, name.c_str());
  }
  Options& fix_dim(const std::string& name, int64_t size) {
    return set(sard_options_fix_dim, name.c_str(), size);
  }
  Options& fix_denoted_dim(const std::string& denotation, int64_t size) {
    return set(sard_options_fix_denoted_dim, denotation.c_str(), size);
  }
  Options& replace_initializer(const std::string& name, ValueRef tensor, bool must_exist = true) {
    return set(sard_options_replace_initializer, name.c_str(), tensor.handle(), must_exist ? 1 : 0);
  }
  Options& set_config_entry(const std::string& key, const std::string& value) {
    return set(sard_options_set_config_entry, key.c_str(), value.c_str());
  }
  Options& enable_profiling() { return set(sard_options_enable_profiling); }
  Options& load_plugin(const std::filesystem::path& path) {
    return set(sard_options_load_plugin, detail::utf8(path).c_str());
  }
  // `context` lives for as long as these options and their sessions.
  Options& register_ops(const SardOpTable& table, std::shared_ptr<const void> context = {}) {
    contexts_.push_back(std::move(context));
    return set(sard_options_register_ops, &table);
  }

 private:
  friend class Generator;
  friend class Session;

  template <class Setter, class... Args>
  Options& set(Setter setter, Args... args) {
    check(setter(handle(), args...));
    return *this;
  }

  std::vector<std::shared_ptr<const void>> contexts_;
  detail::Owned<SardOptions, sard_options_release> handle_;
};

using Counters = std::vector<std::pair<std::string, int64_t>>;

namespace detail {

template <class Read, class Handle>
Counters counters(Read read, const Handle* handle) {
  Counters all;
  int64_t count = 0;
  while (const char* name = read(handle, all.size(), &count)) all.emplace_back(name, count);
  return all;
}

}  // namespace detail

// Limits for runs. Any thread may set them at any time.
class RunOptions {
 public:
  RunOptions() : handle_(detail::create<SardRunOptions>(sard_run_options_create)) {}

  SardRunOptions* handle() const { return handle_.get(); }

  RunOptions& set_timeout(double seconds) {
    check(sard_run_options_set_timeout(handle(), seconds));
    return *this;
  }
  RunOptions& set_terminate(bool terminate) {
    check(sard_run_options_set_terminate(handle(), terminate ? 1 : 0));
    return *this;
  }
  RunOptions& set_keep_memory(bool keep) {
    check(sard_run_options_set_keep_memory(handle(), keep ? 1 : 0));
    return *this;
  }
  RunOptions& set_stop_check(SardStopCheck should_stop, void* user_data = nullptr) {
    check(sard_run_options_set_stop_check(handle(), should_stop, user_data));
    return *this;
  }

 private:
  detail::Owned<SardRunOptions, sard_run_options_release> handle_;
};

// The Vulkan devices, valid until this thread's next call.
inline std::span<const SardDevice> devices() {
  size_t count = 0;
  const SardDevice* first = sard_devices(&count);
  return {first, count};
}

}  // namespace v1
}  // namespace sard
