// What the tests of custom operators share.
#pragma once

#include <cstring>
#include <sard/custom_op.hpp>

#include "test_models.h"

namespace sard::testing {

using Floats = std::vector<float>;
using Ints = std::vector<int64_t>;

inline constexpr SardPorts kOneFloat = {.count = 1, .type = SARD_FLOAT};

inline Options with(const std::vector<SardOp>& rows, const char* domain = "test") {
  Options options;
  options.register_ops(SARD_OP_LIST(domain, rows.data(), rows.size()));
  return options;
}

template <class T>
SardStatus give(SardKernel* k, size_t index, const std::vector<T>& numbers) {
  const int64_t size = std::ssize(numbers);
  auto* data = static_cast<T*>(sard_output(k, index, &size, 1));
  if (data == nullptr) return SARD_FAILED;
  std::ranges::copy(numbers, data);
  return SARD_OK;
}

inline SardStatus copy_input(SardKernel* k) {
  const SardView* x = sard_input(k, 0);
  void* y = sard_output(k, 0, x->dims, x->rank);
  if (y == nullptr) return SARD_FAILED;
  std::memcpy(y, x->data, x->size * sard_type_size(x->type));
  return SARD_OK;
}

inline SardStatus same_dims(SardKernel* k) {
  return sard_set_output_dims(k, 0, sard_input(k, 0)->dims, sard_input(k, 0)->rank);
}

// "Op", from one float tensor to one, and the model y = Op(x).
inline SardOp unary(SardStatus (*compute)(SardKernel*) = copy_input) {
  return {.name = "Op", .inputs = kOneFloat, .outputs = kOneFloat, .compute = compute};
}

inline TestModel unary_model(std::map<std::string, Attribute> attributes = {}) {
  return {{{"x", SARD_FLOAT}}, {{"Op", {"x"}, {"y"}, std::move(attributes)}}, {{"y"}}};
}

inline Floats run_on(const Session& session, const Floats& x) {
  return elements<float>(session.run({{"x", tensor(x)}})[0]);
}

}  // namespace sard::testing
