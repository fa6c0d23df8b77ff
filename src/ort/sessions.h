// A loaded model.
#pragma once

#include <chrono>

#include "ort/table.h"

struct OrtSession {
  using Ports = std::vector<const sard::Port*>;

  std::shared_ptr<const sard::Session> session;  // Runs in the background share it.
  Ports inputs;
  Ports initializers;  // that a run may override
  Ports outputs;
  std::optional<std::string> profile_prefix;
  std::chrono::system_clock::time_point started;
};
