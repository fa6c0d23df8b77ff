// Allocators, and descriptions of where memory lies. It all lies on the CPU.
#pragma once

#include <array>

#include "ort/table.h"

enum OrtAllocatorType : int { OrtDeviceAllocator = 0 };
enum OrtMemType : int { OrtMemTypeDefault = 0 };
enum OrtMemoryInfoDeviceType : int {
  OrtMemoryInfoDeviceType_CPU = 0,
  OrtMemoryInfoDeviceType_GPU = 1
};
enum OrtDeviceMemoryType : int {};

struct OrtMemoryInfo {
  std::string name = "Cpu";
  OrtAllocatorType allocator = OrtDeviceAllocator;
  int id = 0;
  OrtMemType kind = OrtMemTypeDefault;
  OrtMemoryInfoDeviceType device = OrtMemoryInfoDeviceType_CPU;
  uint32_t vendor = 0;
  OrtDeviceMemoryType device_kind = {};

  bool operator==(const OrtMemoryInfo&) const = default;
};

// Callers make their own, and call through it.
struct OrtAllocator {
  uint32_t version;
  void* (*Alloc)(OrtAllocator* self, size_t size);
  void (*Free)(OrtAllocator* self, void* data);
  const OrtMemoryInfo* (*Info)(const OrtAllocator* self);
  void* (*Reserve)(OrtAllocator* self, size_t size);
  std::array<void*, 5> later_functions;  // which may be null
};

namespace sard::ort {

const OrtMemoryInfo& cpu_memory();
OrtAllocator& default_allocator();
void require_cpu(const OrtMemoryInfo& memory);

// Throws where the allocator gives null.
void* allocate_bytes(OrtAllocator& allocator, size_t size);

template <class T>
T* allocate_copy(OrtAllocator& allocator, std::span<const T> items) {
  if (items.empty()) return nullptr;
  auto* copy = static_cast<T*>(allocate_bytes(allocator, items.size_bytes()));
  std::ranges::copy(items, copy);
  return copy;
}

char* allocate_text(OrtAllocator& allocator, std::string_view text);
char** allocate_texts(OrtAllocator& allocator, const std::vector<std::string>& texts);

// Sets `size` to the count of the items, and copies them unless `to` is null.
template <class T>
void copy_out(std::span<const T> items, T* to, size_t& size) {
  const size_t room = std::exchange(size, items.size());
  if (to == nullptr) return;
  if (room < items.size())
    refuse("the buffer has room for {} items, but {} are needed", room, items.size());
  std::ranges::copy(items, to);
}

inline void copy_out(const std::string& text, char* to, size_t& size) {
  copy_out(std::span(text.c_str(), text.size() + 1), to, size);
}

}  // namespace sard::ort
