// One of a decoder's caches, with a slot for each sequence, on the CPU or on a GPU.
#pragma once

#include "session/session_device.h"

namespace sard {

class CacheBuffer {
 public:
  // Its elements are undefined.
  CacheBuffer(DType type, const Shape& shape, DeviceId device)
      : value_(device && product(shape) > 0 ? vulkan::make_cache(type, shape, *device)
                                            : Value(Tensor(type, shape))) {}

  const Shape& shape() const { return value_.tensor().shape(); }

  // In the same memory.
  Value slots(int64_t first, int64_t count) const {
    if (!value_.is_tensor()) return on_device(value_).slots(first, count);
    Shape part = shape();
    part[0] = count;
    return value_.tensor().part(first * product(part.from(1)), part);
  }

  // The same memory on the CPU, and otherwise a copy, whose changes `store` takes back.
  Tensor fetch() const { return fetch(value_); }
  void store(const Tensor& fetched) const {
    if (!value_.is_tensor()) on_device(value_).overwrite(fetched);
  }

  // For slots on a GPU, after a run that may have made its present elsewhere.
  static void take_present(const Value& slots, const Value& present) {
    if (present.device_data() != slots.device_data()) on_device(slots).overwrite(fetch(present));
  }

 private:
  static const vulkan::DeviceCache& on_device(const Value& value) {
    return *static_cast<const vulkan::DeviceCache*>(value.device_data());
  }

  static Tensor fetch(const Value& value) {
    return value.is_tensor() ? value.tensor() : value.device_data()->download();
  }

  Value value_;
};

}  // namespace sard
