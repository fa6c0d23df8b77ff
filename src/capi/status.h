// The boundary between exceptions and statuses.
#pragma once

#include <sard/sard.h>

#include "base/error.h"
#include "base/paths.h"

namespace sard::capi {

// Inside a catch block: keeps the exception's message for sard_last_error.
SardStatus record_current_exception();

template <class Body>
SardStatus guarded(const Body& body) {
  try {
    body();
    return SARD_OK;
  } catch (...) {
    return record_current_exception();
  }
}

template <class T>
T* required(T* pointer, std::string_view name) {
  SARD_REQUIRE(pointer != nullptr, ErrorCode::kInvalidArgument, "`{}` must not be NULL", name);
  return pointer;
}

inline std::filesystem::path required_path(const char* text, std::string_view name) {
  return path_of(required(text, name));
}

// Stores the new handle that `make` returns, or null if it throws.
template <class Handle, class Make>
SardStatus create(Handle** result, const Make& make) {
  return guarded([&] {
    *required(result, "result") = nullptr;
    *result = make();
  });
}

}  // namespace sard::capi
