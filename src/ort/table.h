// OrtApi is a table of functions. Each file here adds some, by their names.
#pragma once

#include <fmt/format.h>

#include <sard/sard.hpp>
#include <typeinfo>

#include "base/paths.h"

// Types have the names that ONNX Runtime gives them, so that a test can compare signatures.
enum OrtErrorCode : int {
  ORT_FAIL = 1,
  ORT_INVALID_ARGUMENT = 2,
  ORT_NO_SUCHFILE = 3,
  ORT_ENGINE_ERROR = 5,
  ORT_INVALID_PROTOBUF = 7,
  ORT_NOT_IMPLEMENTED = 9,
  ORT_INVALID_GRAPH = 10
};

struct OrtStatus {
  OrtErrorCode code;
  std::string message;
};

struct OrtApi;

struct OrtApiBase {
  const OrtApi* (*GetApi)(uint32_t version);
  const char* (*GetVersionString)();
};

extern "C" SARD_EXPORT const OrtApiBase* OrtGetApiBase();

namespace sard::ort {

inline constexpr uint32_t kApiVersion = 32;

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(SARD_INVALID_ARGUMENT, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void lack(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(SARD_UNSUPPORTED, fmt::format(format, std::forward<Args>(args)...));
}

template <class T>
T* required(T* pointer) {
  if (pointer == nullptr) refuse("an argument that is required is null");
  return pointer;
}

template <class T>
std::span<T> list_of(T* first, size_t count) {
  return {count > 0 ? required(first) : first, count};
}

// Inside a catch block.
OrtStatus* status_of_exception() noexcept;
void release(OrtStatus* status);
// Takes the status of someone else's function.
void throw_if_failed(OrtStatus* status);

// How an argument comes from C. A reference or a text is a pointer there, which must not be null.
template <class T>
struct Argument {
  using InC = T;
  static T from(T value) { return value; }
};
template <class T>
struct Argument<T&> {
  using InC = T*;
  static T& from(T* pointer) { return *required(pointer); }
};
template <>
struct Argument<std::string> {
  using InC = const char*;
  static std::string from(const char* text) { return required(text); }
};
template <>
struct Argument<std::filesystem::path> {
  using InC = const std::filesystem::path::value_type*;
  static std::filesystem::path from(InC text) { return required(text); }
};

class Table {
 public:
  struct Slot {
    std::string name;
    bool returns_status = true;
    const char* signature = nullptr;  // mangled; null unless it is implemented
  };

  static const Table& instance();

  const OrtApi* api() const { return reinterpret_cast<const OrtApi*>(functions_.data()); }
  const std::vector<Slot>& slots() const { return slots_; }

  // A lambda that throws where it fails.
  template <class Body>
  void add(std::string_view name, Body /*body*/) {
    add_plain(name, guarded<Body>(&Body::operator()));
  }

  // For a function that returns no status.
  template <class Function>
  void add_plain(std::string_view name, Function function) {
    set(name, reinterpret_cast<void (*)()>(+function), typeid(+function).name());
  }

  template <class T>
  void add_release(std::string_view name) {
    add_plain(name, [](T* object) { delete object; });
  }

  // For a setting that has no meaning in Sard.
  template <class Object, class... Args>
  void add_ignored(std::string_view name) {
    add(name, [](Object& /*object*/, Args... /*arguments*/) {});
  }

 private:
  Table();

  template <class Body, class... Args>
  static auto guarded(void (Body::*)(Args...) const)
      -> OrtStatus* (*)(typename Argument<Args>::InC...) {
    return [](typename Argument<Args>::InC... arguments) -> OrtStatus* {
      try {
        Body()(Argument<Args>::from(arguments)...);
        return nullptr;
      } catch (...) {
        return status_of_exception();
      }
    };
  }

  void set(std::string_view name, void (*function)(), const char* signature);

  std::vector<void (*)()> functions_;
  std::vector<Slot> slots_;
};

void add_environment(Table& table);
void add_memory(Table& table);
void add_types(Table& table);
void add_values(Table& table);
void add_options(Table& table);
void add_sessions(Table& table);
void add_runs(Table& table);
void add_kernels(Table& table);
void add_custom_operators(Table& table);

}  // namespace sard::ort
