// What a model's nodes ask of its inputs, beyond what it declares.
#pragma once

#include "session/session.h"

namespace sard::toolbox {

// The report of sard_model_input_demands.
std::string input_demands(const std::filesystem::path& path, const SessionOptions& options);

}  // namespace sard::toolbox
