// sard tidy and sard check.
#pragma once

#include "session/session.h"
#include "toolbox/cut.h"
#include "toolbox/dimensions.h"

namespace sard::toolbox {

struct TidyOptions {
  bool inlines_functions = false;
  bool folds_constants = false;
  std::vector<DimChange> dims;
  Cut cut;
};

// Without `output`, the input is replaced. Returns the report.
std::string tidy(const std::filesystem::path& input,
                 const std::optional<std::filesystem::path>& output, const TidyOptions& options);

// Reports every reason why a session with these options would not load.
std::string check(const std::filesystem::path& path, const SessionOptions& options);

}  // namespace sard::toolbox
