// The machine, the process and its memory. Files are in windows_files.cc.
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/os/os.h"
#include "base/paths.h"

namespace sard::os {
namespace {

const DWORD kLoadingThread = GetCurrentThreadId();

// Of the group of up to 64 processors in which threads start.
std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> processor_parts() {
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(
      bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  if (!GetLogicalProcessorInformation(parts.data(), &bytes)) parts.clear();
  return parts;
}

DWORD_PTR allowed_processors() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  return allowed != 0 ? allowed : ~DWORD_PTR{0};  // It is zero for a process in several groups.
}

// From now on it stays loaded, since its threads may still be running.
HMODULE own_module() {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const wchar_t*>(&kLoadingThread), &module);
  return module;
}

const HMODULE kOwnModule = own_module();

}  // namespace

int64_t physical_memory() {
  MEMORYSTATUSEX status = {.dwLength = sizeof(status)};
  GlobalMemoryStatusEx(&status);
  return static_cast<int64_t>(status.ullTotalPhys);
}

int64_t allowed_cores() {
  return std::min<int64_t>(std::popcount(allowed_processors()), GetActiveProcessorCount(0));
}

int64_t allowed_physical_cores() {
  const DWORD_PTR allowed = allowed_processors();
  const int64_t cores = std::ranges::count_if(processor_parts(), [&](const auto& part) {
    return part.Relationship == RelationProcessorCore && (part.ProcessorMask & allowed) != 0;
  });
  return cores > 0 ? cores : allowed_cores();
}

std::optional<int64_t> cache_bytes(int level) {
  for (const auto& part : processor_parts()) {
    if (part.Relationship == RelationCache && part.Cache.Level == level &&
        part.Cache.Type != CacheInstruction && part.Cache.Size > 0) {
      return part.Cache.Size;
    }
  }
  return std::nullopt;
}

int64_t monotonic_time() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int64_t coarse_monotonic_time() { return monotonic_time(); }

int64_t process_id() { return GetCurrentProcessId(); }

bool is_main_thread() { return GetCurrentThreadId() == kLoadingThread; }

bool standard_error_is_terminal() {
  DWORD mode = 0;
  const HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  return GetConsoleMode(console, &mode) &&
         SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

void use_binary_output() { _setmode(_fileno(stdout), _O_BINARY); }

std::filesystem::path path_in_environment(const char* variable) {
  const wchar_t* value = _wgetenv(path_of(variable).c_str());
  return value != nullptr ? value : L"";
}

void wait_for_change(std::atomic<uint32_t>& word, uint32_t seen) {
  WaitOnAddress(&word, &seen, sizeof(seen), INFINITE);
}

void wake_waiter(std::atomic<uint32_t>& word) { WakeByAddressSingle(&word); }

void on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

void* open_library(const std::filesystem::path& path) {
  // What it needs may lie beside it.
  const HMODULE library =
      LoadLibraryExW(std::filesystem::path(path).make_preferred().c_str(), nullptr,
                     path.is_absolute() ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
  if (library == nullptr)
    throw std::runtime_error(std::system_category().message(static_cast<int>(GetLastError())));
  return library;
}

std::shared_ptr<void> load_library(const std::filesystem::path& path) {
  return {open_library(path), [](void* library) { FreeLibrary(static_cast<HMODULE>(library)); }};
}

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

std::filesystem::path own_folder() noexcept {
  std::wstring name(UNICODE_STRING_MAX_CHARS, L'\0');
  name.resize(GetModuleFileNameW(own_module(), name.data(), UNICODE_STRING_MAX_CHARS));
  return std::filesystem::path(name).parent_path();
}

// The record that ties the image to its debug information.
std::string build_id() {
  const auto* image = reinterpret_cast<const char*>(kOwnModule);
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(
      image + reinterpret_cast<const IMAGE_DOS_HEADER*>(image)->e_lfanew);
  const IMAGE_DATA_DIRECTORY& list =
      headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
  for (const IMAGE_DEBUG_DIRECTORY& entry :
       std::span(reinterpret_cast<const IMAGE_DEBUG_DIRECTORY*>(image + list.VirtualAddress),
                 list.Size / sizeof(IMAGE_DEBUG_DIRECTORY))) {
    if (entry.Type == IMAGE_DEBUG_TYPE_CODEVIEW)
      return {image + entry.AddressOfRawData, entry.SizeOfData};
  }
  return {};
}

int64_t page_bytes() { return 4096; }

void* map_pages(int64_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void unmap_pages(void* start, int64_t /*bytes*/) { VirtualFree(start, 0, MEM_RELEASE); }

void discard_pages(void* start, int64_t bytes) {
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(start) % page_bytes());
  if (bytes < skipped + page_bytes()) return;
  VirtualAlloc(static_cast<char*>(start) + skipped, (bytes - skipped) / page_bytes() * page_bytes(),
               MEM_RESET, PAGE_READWRITE);
}

}  // namespace sard::os
