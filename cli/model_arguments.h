// The arguments of every command that loads a model.
#pragma once

#include "command.h"

namespace sard::cli {

class ModelArguments {
 public:
  void declare(Arguments& arguments);
  const std::string& path() const { return path_; }
  // `options` holds what the command itself has set.
  Session load(Options options = {}) const;
  // The same settings, for a tool that loads the model by itself.
  Options settings(Options options = {}) const;
  // The same, with a folder in the working one if no cache is named.
  Options settings_with_cache() const;
  // No GPU, and no cache.
  void use_cpu_alone();
  // Throws if the path leads to the model or its external data.
  void require_not_read(const std::filesystem::path& path, const Session& session) const;

 private:
  std::string path_;
  int64_t threads_ = 0;
  int64_t memory_limit_ = 0;
  std::string optimization_ = "all";
  std::string device_ = "cpu";
  std::string precision_;
  std::string cache_;
  int64_t cache_limit_ = 0;
  std::vector<std::string> fixed_dims_;
  std::vector<std::string> disabled_passes_;
  std::string optimized_path_;
  std::vector<std::string> plugins_;
};

}  // namespace sard::cli
