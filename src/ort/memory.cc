#include "ort/memory.h"

#include <new>

struct OrtEnv;
struct OrtSession;
struct OrtArenaCfg {};
struct OrtPrepackedWeightsContainer {};

namespace sard::ort {
namespace {

constexpr std::align_val_t kAlignment{64};

void* take(OrtAllocator* /*self*/, size_t size) {
  return size > 0 && size <= PTRDIFF_MAX ? operator new(size, kAlignment, std::nothrow) : nullptr;
}

OrtMemoryInfo* new_memory_info(const std::string& name, OrtAllocatorType allocator, int id,
                               OrtMemType kind) {
  const bool is_host = name == "Cpu" || name.ends_with("Pinned");
  return new OrtMemoryInfo{name, allocator, id, kind,
                           is_host ? OrtMemoryInfoDeviceType_CPU : OrtMemoryInfoDeviceType_GPU};
}

void add_memory_info(Table& table) {
  using Info = const OrtMemoryInfo&;
  table.add("CreateMemoryInfo",
            [](std::string name, OrtAllocatorType allocator, int id, OrtMemType kind,
               OrtMemoryInfo*& out) { out = new_memory_info(name, allocator, id, kind); });
  table.add("CreateCpuMemoryInfo",
            [](OrtAllocatorType allocator, OrtMemType kind, OrtMemoryInfo*& out) {
              out = new_memory_info("Cpu", allocator, 0, kind);
            });
  table.add("CreateMemoryInfo_V2", [](std::string name, OrtMemoryInfoDeviceType device,
                                      uint32_t vendor, int32_t id, OrtDeviceMemoryType kind,
                                      size_t /*alignment*/, OrtAllocatorType allocator,
                                      OrtMemoryInfo*& out) {
    out =
        new OrtMemoryInfo{std::move(name), allocator, id, OrtMemTypeDefault, device, vendor, kind};
  });
  table.add_release<OrtMemoryInfo>("ReleaseMemoryInfo");
  table.add("CompareMemoryInfo",
            [](Info left, Info right, int& out) { out = left == right ? 0 : -1; });
  table.add("MemoryInfoGetName", [](Info info, const char*& out) { out = info.name.c_str(); });
  table.add("MemoryInfoGetId", [](Info info, int& out) { out = info.id; });
  table.add("MemoryInfoGetMemType", [](Info info, OrtMemType& out) { out = info.kind; });
  table.add("MemoryInfoGetType", [](Info info, OrtAllocatorType& out) { out = info.allocator; });
  table.add_plain("MemoryInfoGetDeviceType",
                  [](const OrtMemoryInfo* info, OrtMemoryInfoDeviceType* out) {
                    if (info != nullptr && out != nullptr) *out = info->device;
                  });
  table.add_plain("MemoryInfoGetDeviceMemType", [](const OrtMemoryInfo* info) {
    return info != nullptr ? info->device_kind : OrtDeviceMemoryType();
  });
  table.add_plain("MemoryInfoGetVendorId",
                  [](const OrtMemoryInfo* info) { return info != nullptr ? info->vendor : 0; });
}

// Sessions plan their own arenas, and share packed weights through the cache.
void add_arenas(Table& table) {
  table.add("CreateArenaCfg",
            [](size_t, int, int, int, OrtArenaCfg*& out) { out = new OrtArenaCfg; });
  table.add("CreateArenaCfgV2", [](const char* const*, const size_t*, size_t, OrtArenaCfg*& out) {
    out = new OrtArenaCfg;
  });
  table.add_release<OrtArenaCfg>("ReleaseArenaCfg");
  table.add("CreateAndRegisterAllocator",
            [](OrtEnv&, const OrtMemoryInfo& memory, const OrtArenaCfg*) { require_cpu(memory); });
  table.add("UnregisterAllocator",
            [](OrtEnv&, const OrtMemoryInfo& memory) { require_cpu(memory); });
  table.add("CreatePrepackedWeightsContainer",
            [](OrtPrepackedWeightsContainer*& out) { out = new OrtPrepackedWeightsContainer; });
  table.add_release<OrtPrepackedWeightsContainer>("ReleasePrepackedWeightsContainer");
}

}  // namespace

const OrtMemoryInfo& cpu_memory() {
  static const OrtMemoryInfo& memory = *new OrtMemoryInfo;
  return memory;
}

OrtAllocator& default_allocator() {
  static OrtAllocator allocator = {
      kApiVersion, take, [](OrtAllocator*, void* data) { operator delete(data, kAlignment); },
      [](const OrtAllocator*) { return &cpu_memory(); }, take};
  return allocator;
}

void require_cpu(const OrtMemoryInfo& memory) {
  if (memory.device != OrtMemoryInfoDeviceType_CPU)
    refuse("Sard has no memory named '{}'; use the CPU's", memory.name);
}

void* allocate_bytes(OrtAllocator& allocator, size_t size) {
  void* data = allocator.Alloc(&allocator, size);
  if (data == nullptr && size > 0)
    throw Error(SARD_OUT_OF_MEMORY,
                fmt::format("out of memory: the allocator refused {} bytes", size));
  return data;
}

char* allocate_text(OrtAllocator& allocator, std::string_view text) {
  auto* copy = static_cast<char*>(allocate_bytes(allocator, text.size() + 1));
  *std::ranges::copy(text, copy).out = '\0';
  return copy;
}

char** allocate_texts(OrtAllocator& allocator, const std::vector<std::string>& texts) {
  std::vector<char*> copies;
  copies.reserve(texts.size());
  try {
    for (const std::string& text : texts) copies.push_back(allocate_text(allocator, text));
    return allocate_copy<char*>(allocator, copies);
  } catch (const Error&) {
    for (char* copy : copies) allocator.Free(&allocator, copy);
    throw;
  }
}

void add_memory(Table& table) {
  add_memory_info(table);
  add_arenas(table);
  table.add("GetAllocatorWithDefaultOptions",
            [](OrtAllocator*& out) { out = &default_allocator(); });
  table.add("CreateAllocator",
            [](const OrtSession&, const OrtMemoryInfo& memory, OrtAllocator*& out) {
              require_cpu(memory);
              out = &default_allocator();
            });
  table.add("GetSharedAllocator", [](OrtEnv&, const OrtMemoryInfo& memory, OrtAllocator*& out) {
    out = memory.device == OrtMemoryInfoDeviceType_CPU ? &default_allocator() : nullptr;
  });
  table.add_plain("ReleaseAllocator", [](OrtAllocator*) {});
  table.add("AllocatorAlloc", [](OrtAllocator& allocator, size_t size, void*& out) {
    out = allocate_bytes(allocator, size);
  });
  table.add("AllocatorFree",
            [](OrtAllocator& allocator, void* data) { allocator.Free(&allocator, data); });
  table.add("AllocatorGetInfo", [](const OrtAllocator& allocator, const OrtMemoryInfo*& out) {
    out = allocator.Info(&allocator);
  });
}

}  // namespace sard::ort
