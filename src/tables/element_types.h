#pragma once

#include <sard/sard.hpp>

namespace sard::tables {

// Calls the template lambda with the C++ type of a real number or bool, and returns whether the
// type is one.
template <class Visitor>
bool visit_number_type(SardType type, const Visitor& visitor) {
  const auto any_of = [&]<class... T>() {
    return ((type == kTypeOf<T> && (visitor.template operator()<T>(), true)) || ...);
  };
  return any_of.template operator()<float, double, int64_t, int32_t, int16_t, int8_t, uint64_t,
                                    uint32_t, uint16_t, uint8_t, bool>();
}

}  // namespace sard::tables
