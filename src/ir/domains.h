// The operator domains that Sard knows, besides the standard one, whose name is empty.
#pragma once

#include <string_view>

namespace sard {

inline constexpr std::string_view kMlDomain = "ai.onnx.ml";
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
// The domain of the operators that passes create. Model files cannot use it.
inline constexpr std::string_view kFusedDomain = "sard";

}  // namespace sard
