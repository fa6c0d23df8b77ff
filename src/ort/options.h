// How a session is loaded.
#pragma once

#include "ort/custom_operators.h"
#include "ort/environment.h"
#include "ort/values.h"

enum ExecutionMode : int {};

struct OrtSessionOptions {
  struct Initializer {
    std::string name;
    std::shared_ptr<const OrtValue> tensor;
    bool is_required;
  };

  sard::Options settings(const OrtEnv& env) const;

  int threads = 0;
  bool has_own_threads = true;
  SardOptimization optimization = SARD_OPTIMIZE_ALL;
  bool keeps_memory = true;
  std::string device = "cpu";
  std::filesystem::path optimized_path;
  std::optional<std::string> profile_prefix;
  std::map<std::string, std::string> entries;
  std::map<std::string, int64_t> named_dims;
  std::map<std::string, int64_t> denoted_dims;
  std::vector<Initializer> initializers;
  std::vector<const OrtCustomOpDomain*> domains;
  std::optional<OrtLogger> logger;
  // These are only given back.
  bool has_memory_pattern = true;
  ExecutionMode mode = {};
};
