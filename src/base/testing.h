// Helpers for tests of errors.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/error.h"
#include "base/function_ref.h"

namespace sard {

// The body throws an Error with this code, and with this text in its message.
inline testing::AssertionResult fails_with(std::string_view text, ErrorCode code,
                                           FunctionRef<void()> body) {
  try {
    body();
  } catch (const Error& error) {
    const bool matches = std::string_view(error.what()).find(text) != std::string_view::npos;
    if (matches && error.code() == code) return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace sard

#define EXPECT_FAILS_AS(code, text, ...) \
  EXPECT_TRUE(::sard::fails_with(text, ::sard::ErrorCode::code, [&] { __VA_ARGS__; }))
#define EXPECT_FAILS(text, ...) EXPECT_FAILS_AS(kFailed, text, __VA_ARGS__)
