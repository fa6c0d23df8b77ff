#include "base/error.h"

namespace sard {

void Error::add_context(std::string_view context) {
  message_ = fmt::format("{}: {}", context, message_);
}

void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, fmt::vformat(format, args));
}

fmt::appender append_text(std::string_view text, fmt::format_context& out) {
  return fmt::format_to(out.out(), "{}", text);
}

}  // namespace sard
