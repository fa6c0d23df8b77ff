// sard test
#pragma once

#include "session/session.h"
#include "toolbox/differences.h"

namespace sard::toolbox {

// Runs every case in or under the folder. A negative part of the tolerance is taken from the case's
// data.json, or else is ONNX's.
std::string run_test_data(const std::filesystem::path& folder, const SessionOptions& options,
                          Tolerance tolerance);

}  // namespace sard::toolbox
