#include "ops/ml/key_index.h"

#include <bit>
#include <cmath>
#include <limits>

#include "ops/text/word_hash.h"

namespace sard::ops {
namespace {

template <class Visitor>
void dispatch_key(DType type, const Visitor& visitor) {
  dispatch<std::string, int64_t, float, double, int32_t, int16_t>(type, visitor);
}

template <class T>
uint64_t code_of(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return hash_word(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    // Adding zero makes the two zeros one.
    return std::isnan(value) ? ~uint64_t{0} : std::bit_cast<uint64_t>(value + 0.0);
  } else {
    return static_cast<int64_t>(value);
  }
}

}  // namespace

template <class T>
KeyIndex::Slot* KeyIndex::locate(const T& value) const {
  const uint64_t code = code_of(value);
  const uint64_t mask = slots_.size() - 1;
  for (uint64_t at = scramble(code) & mask;; at = (at + 1) & mask) {
    Slot* slot = slots_.data() + at;
    if (slot->position == kNotFound) return slot;
    if (slot->code != code) continue;
    if constexpr (std::is_same_v<T, std::string>) {
      if (keys_.data<T>()[slot->position] != value) continue;
    }
    return slot;
  }
}

KeyIndex::KeyIndex(const Tensor& keys) : keys_(keys) {
  SARD_REQUIRE(keys.size() <= std::numeric_limits<int32_t>::max(), "{} keys are too many",
               keys.size());
  // Mostly empty, so that the first probe nearly always settles a look-up.
  slots_ = Array<Slot>(static_cast<int64_t>(std::bit_ceil<uint64_t>(4 * keys.size() + 1)),
                       {0, kNotFound});
  dispatch_key(keys.type(), [&]<class T>() {
    int32_t position = 0;
    for (const T& key : keys.elements<T>()) *locate(key) = {code_of(key), position++};
  });
}

void KeyIndex::require_type(DType type, std::string_view what) const {
  const bool fits = kSignedTypes.contains(keys_.type())
                        ? type != DType::kString
                        : type == keys_.type() ||
                              (kFloatTypes.contains(type) && kFloatTypes.contains(keys_.type()));
  SARD_REQUIRE(fits, "{} are of type {}, but X has {}", what, keys_.type(), type);
}

void KeyIndex::find(const Tensor& values, int64_t first, int64_t count, int32_t* positions) const {
  dispatch_key(values.type(), [&]<class T>() {
    const T* x = values.data<T>() + first;
    if constexpr (std::is_floating_point_v<T>) {
      if (kSignedTypes.contains(keys_.type())) {
        for (int64_t at = 0; at < count; ++at) {
          const bool fits = x[at] >= -0x1p63 && x[at] < 0x1p63;
          positions[at] = fits ? locate(static_cast<int64_t>(x[at]))->position : kNotFound;
        }
        return;
      }
    }
    for (int64_t at = 0; at < count; ++at) positions[at] = locate(x[at])->position;
  });
}

}  // namespace sard::ops
