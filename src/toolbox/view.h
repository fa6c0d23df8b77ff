// sard view
#pragma once

#include "session/session.h"

namespace sard::toolbox {

enum class Colouring { kOperator, kTime, kPlacement };

// Writes the page, and returns the report. The inputs are for the runs that kTime needs.
std::string view(const std::filesystem::path& path, const std::filesystem::path& page,
                 const SessionOptions& options, Colouring colouring,
                 std::span<const Value* const> inputs);

// The page's text before and after its data. The build makes them from page/.
extern const std::string_view kPageHead;
extern const std::string_view kPageTail;

}  // namespace sard::toolbox
