// sard compare
#pragma once

#include "session/session.h"
#include "toolbox/differences.h"

namespace sard::toolbox {

struct Contender {
  std::filesystem::path path;
  SessionOptions options;
};

// The inputs are in the order of the first model's, and null where one is left out.
std::string compare(const Contender& first, const Contender& second,
                    std::span<const Value* const> inputs, Tolerance tolerance);

// Runs a session on inputs that may stop short of the model's.
std::vector<Value> run_session(const Session& session, std::span<const Value* const> inputs);

}  // namespace sard::toolbox
