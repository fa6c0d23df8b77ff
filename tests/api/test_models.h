// Writes small ONNX models, and checks values and errors.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <sard/sard.hpp>
#include <variant>

namespace sard::testing {

using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>>;

struct TestNode {
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
  std::string domain = "test";
};

struct TestPort {
  std::string name;
  SardType type = SARD_UNDEFINED;
  std::vector<int64_t> dims;  // none: any shape; -1: the symbol "n"
};

struct TestModel {
  std::vector<TestPort> inputs;
  std::vector<TestNode> nodes;  // each is named after its first output
  std::vector<TestPort> outputs;
  int test_opset = 1;

  std::string bytes() const;
  Session load(const Options& options = {}) const;
};

template <class T>
Value tensor(std::vector<T> elements) {
  Value value = Value::zeros(kTypeOf<T>, {std::ssize(elements)});
  std::ranges::copy(elements, value.elements<T>().begin());
  return value;
}

template <class T>
std::vector<T> elements(ValueRef value) {
  const std::span<T> span = value.elements<T>();
  return {span.begin(), span.end()};
}

inline std::vector<int64_t> dims(ValueRef value) {
  return {value.dims().begin(), value.dims().end()};
}

// Whether the action throws an Error of this status, with the text in its message.
::testing::AssertionResult fails(const std::function<void()>& action, SardStatus status,
                                 std::string_view text);

}  // namespace sard::testing

#define EXPECT_FAILS(statement, status, text) \
  EXPECT_TRUE(::sard::testing::fails([&] { statement; }, status, text))
