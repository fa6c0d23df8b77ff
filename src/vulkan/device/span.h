#pragma once

#include <cstdint>

namespace sard::vulkan {

struct DeviceBuffer;

// Where a stretch of memory starts. It may be settled after the spans in it have been laid out.
struct Place {
  const DeviceBuffer* buffer = nullptr;
  int64_t offset = 0;
};

// Words in a device's memory.
struct Span {
  const Place* place = nullptr;
  int64_t offset = 0;
  int64_t size = 0;

  explicit operator bool() const { return place != nullptr; }
  // A part of nothing is nothing.
  Span part(int64_t first, int64_t count) const {
    return place != nullptr ? Span{place, offset + first, count} : Span{};
  }
};

}  // namespace sard::vulkan
