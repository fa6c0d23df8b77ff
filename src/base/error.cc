#include "base/error.h"

namespace sard {
namespace {

// Messages quote names from the model, and end up on terminals.
std::string without_controls(std::string_view text) {
  std::string result;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte >= 0x80 && byte < 0xA0 && result.ends_with('\xC2')) {  // the C1 controls, in UTF-8
      result.pop_back();
      result += fmt::format("\\u{:04x}", byte);
    } else if ((byte < 0x20 && byte != '\n' && byte != '\t') || byte == 0x7F) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += character;
    }
  }
  return result;
}

}  // namespace

void Error::add_context(std::string_view context) {
  message_ = fmt::format("{}: {}", without_controls(context), message_);
}

void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, without_controls(fmt::vformat(format, args)));
}

fmt::appender append_text(std::string_view text, fmt::format_context& out) {
  return fmt::format_to(out.out(), "{}", text);
}

}  // namespace sard
