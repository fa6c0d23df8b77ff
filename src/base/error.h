// The engine's one exception type.
#pragma once

#include <fmt/format.h>

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace sard {

enum class ErrorCode {
  kFailed = 1,       // an operator could not compute its result
  kInvalidArgument,  // the caller's inputs or options are wrong
  kInvalidModel,
  kUnsupported,  // the model is valid, but needs something that Sard lacks
  kFile,         // a file is missing, unreadable or unwritable
  kOutOfMemory,
  kInternal,  // a bug in Sard
};

class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  ErrorCode code() const { return code_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // Says where the error arose: the message becomes "context: message".
  void add_context(std::string_view context);
  void set_code(ErrorCode code) { code_ = code; }

 private:
  ErrorCode code_;
  std::string message_;
};

[[noreturn]] void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn, gnu::cold]] void fail(ErrorCode code, fmt::format_string<Args...> format,
                                  Args&&... args) {
  throw_error(code, format, fmt::make_format_args(args...));
}

// For operators. The engine adds the node, the operator and the inputs' shapes to the message.
template <class... Args>
[[noreturn, gnu::cold]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(ErrorCode::kFailed, format, fmt::make_format_args(args...));
}

}  // namespace sard

// Takes the arguments of `fail`, and evaluates them only when the condition is false.
#define SARD_REQUIRE(condition, ...) \
  do {                               \
    if (!(condition)) [[unlikely]]   \
      ::sard::fail(__VA_ARGS__);     \
  } while (false)

// Lets fmt print a type that has a `sard::to_string`. Use it outside any namespace.
#define SARD_FORMAT_WITH_TO_STRING(Type)                                      \
  template <>                                                                 \
  struct fmt::formatter<Type> : fmt::formatter<fmt::string_view> {            \
    fmt::appender format(const Type& value, fmt::format_context& out) const { \
      return ::sard::append_text(sard::to_string(value), out);                \
    }                                                                         \
  }

namespace sard {
fmt::appender append_text(std::string_view text, fmt::format_context& out);
}  // namespace sard
