#include <windows.h>
// These need windows.h.
#include <aclapi.h>
#include <sddl.h>
#include <winioctl.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "base/os/os.h"

namespace sard::os {
namespace {

namespace fs = std::filesystem;

constexpr intptr_t kClosed = -1;
constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

using Owned = std::unique_ptr<void, decltype(&CloseHandle)>;
using Allocated = std::unique_ptr<void, decltype(&LocalFree)>;

[[noreturn]] void throw_last_error() {
  throw std::system_error(static_cast<int>(GetLastError()), std::system_category());
}

// NOLINTNEXTLINE(performance-no-int-to-ptr)
HANDLE native(intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

// Without the flag, a folder would not open.
intptr_t try_open(const fs::path& path, DWORD access, DWORD disposition = OPEN_EXISTING,
                  DWORD flags = FILE_FLAG_BACKUP_SEMANTICS) {
  return reinterpret_cast<intptr_t>(
      CreateFileW(path.c_str(), access, kShared, nullptr, disposition, flags, nullptr));
}

intptr_t opened(intptr_t handle) {
  if (handle == kClosed) throw_last_error();
  return handle;
}

int64_t nanoseconds(LARGE_INTEGER time) {
  constexpr int64_t kTicksBefore1970 = 116'444'736'000'000'000;
  return std::clamp<int64_t>(time.QuadPart - kTicksBefore1970, 0, INT64_MAX / 100) * 100;
}

bool is_trusted(PSID who) {
  alignas(TOKEN_USER) std::array<char, sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE> user = {};
  DWORD size = 0;
  return IsWellKnownSid(who, WinLocalSystemSid) ||
         IsWellKnownSid(who, WinBuiltinAdministratorsSid) ||
         IsWellKnownSid(who, WinCreatorOwnerSid) || IsWellKnownSid(who, WinCreatorOwnerRightsSid) ||
         (GetTokenInformation(GetCurrentProcessToken(), TokenUser, user.data(), user.size(),
                              &size) &&
          EqualSid(who, reinterpret_cast<TOKEN_USER*>(user.data())->User.Sid));
}

bool may_others_write(HANDLE file) {
  constexpr ACCESS_MASK kChanges = FILE_WRITE_DATA | FILE_APPEND_DATA | FILE_DELETE_CHILD | DELETE |
                                   WRITE_DAC | WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;
  PSID owner = nullptr;
  ACL* rights = nullptr;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  GetSecurityInfo(file, SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
                  &owner, nullptr, &rights, nullptr, &descriptor);
  const Allocated allocated(descriptor, LocalFree);
  if (owner == nullptr || rights == nullptr || !is_trusted(owner)) return true;
  for (DWORD index = 0; index < rights->AceCount; ++index) {
    ACCESS_ALLOWED_ACE* entry = nullptr;
    if (!GetAce(rights, index, reinterpret_cast<void**>(&entry))) return true;
    if (entry->Header.AceType == ACCESS_DENIED_ACE_TYPE || (entry->Mask & kChanges) == 0) continue;
    if (entry->Header.AceType != ACCESS_ALLOWED_ACE_TYPE || !is_trusted(&entry->SidStart))
      return true;
  }
  return false;
}

// Zero where the volume keeps no journal.
int64_t journal_number(HANDLE file) {
  alignas(USN_RECORD) std::array<char, 1024> record = {};
  DWORD size = 0;
  DeviceIoControl(file, FSCTL_READ_FILE_USN_DATA, nullptr, 0, record.data(), record.size(), &size,
                  nullptr);
  return reinterpret_cast<USN_RECORD*>(record.data())->Usn;
}

FileStatus status_of(HANDLE file) {
  if (GetFileType(file) != FILE_TYPE_DISK) return {};
  BY_HANDLE_FILE_INFORMATION facts = {};
  FILE_BASIC_INFO times = {};
  if (!GetFileInformationByHandle(file, &facts) ||
      !GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof(times))) {
    throw_last_error();
  }
  const bool is_folder = (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return {.device = facts.dwVolumeSerialNumber,
          .inode = uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow,
          .size = int64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow,
          .modified = nanoseconds(times.LastWriteTime),
          .changed = nanoseconds(times.ChangeTime),
          .revision = journal_number(file),
          .links = facts.nNumberOfLinks,
          .type = is_folder ? fs::file_type::directory : fs::file_type::regular,
          .others_may_write = may_others_write(file)};
}

// Repeats a read or a write of a part, until all bytes are done or the file ends.
template <class Call>
int64_t transfer(int64_t count, const Call& call) {
  int64_t done = 0;
  for (DWORD moved = 1; done < count && moved > 0; done += moved) {
    moved = 0;
    if (!call(done, static_cast<DWORD>(std::min<int64_t>(count - done, 1 << 30)), &moved) &&
        GetLastError() != ERROR_HANDLE_EOF && GetLastError() != ERROR_BROKEN_PIPE) {
      throw_last_error();
    }
  }
  return done;
}

}  // namespace

std::optional<FileStatus> file_status(const fs::path& path) {
  const intptr_t handle = try_open(path, FILE_READ_ATTRIBUTES | READ_CONTROL);
  if (handle == kClosed) return std::nullopt;
  return status_of(Owned(native(handle), CloseHandle).get());
}

void create_private_folder(const fs::path& path) {
  // All rights for the owner, the system and the administrators, and none from the parent.
  constexpr const wchar_t* kRights = L"D:P(A;OICI;FA;;;OW)(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)";
  SECURITY_ATTRIBUTES attributes = {.nLength = sizeof(attributes)};
  if (!ConvertStringSecurityDescriptorToSecurityDescriptorW(
          kRights, SDDL_REVISION_1, &attributes.lpSecurityDescriptor, nullptr)) {
    return;
  }
  const Allocated allocated(attributes.lpSecurityDescriptor, LocalFree);
  fs::path made;
  for (const fs::path& part : path) CreateDirectoryW((made /= part).c_str(), &attributes);
}

void wait_for_later_file_time(int64_t changed) {
  // A time that is further ahead than this comes from another machine's clock.
  constexpr int64_t kLongestTick = 20'000'000;
  for (;; Sleep(1)) {
    FILETIME now = {};
    GetSystemTimeAsFileTime(&now);
    const int64_t ahead =
        changed - nanoseconds({.QuadPart = int64_t{now.dwHighDateTime} << 32 | now.dwLowDateTime});
    if (ahead < 0 || ahead > kLongestTick) return;
  }
}

File File::open_to_read(const fs::path& path) { return File(opened(try_open(path, GENERIC_READ))); }

File File::open_stream(const fs::path& path) { return open_to_read(path); }

File File::standard_input() {
  HANDLE copy = nullptr;
  if (!DuplicateHandle(GetCurrentProcess(), GetStdHandle(STD_INPUT_HANDLE), GetCurrentProcess(),
                       &copy, 0, FALSE, DUPLICATE_SAME_ACCESS)) {
    throw_last_error();
  }
  return File(reinterpret_cast<intptr_t>(copy));
}

File File::open_to_write(const fs::path& path) {
  return File(opened(try_open(path, GENERIC_WRITE)));
}

// It has the rights that its folder gives.
std::optional<File> File::create(const fs::path& path, fs::perms /*permissions*/) {
  const intptr_t handle = try_open(path, GENERIC_WRITE, CREATE_NEW, 0);
  if (handle == kClosed && GetLastError() == ERROR_FILE_EXISTS) return std::nullopt;
  return File(opened(handle));
}

File File::create_nameless(const fs::path& folder) {
  for (int64_t number = monotonic_time();; ++number) {
    const intptr_t handle =
        try_open(folder / (".sard-" + std::to_string(number)), GENERIC_READ | GENERIC_WRITE,
                 CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE);
    if (handle != kClosed || GetLastError() != ERROR_FILE_EXISTS) return File(opened(handle));
  }
}

File::File(File&& other) noexcept : handle_(std::exchange(other.handle_, kClosed)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(handle_, other.handle_);
  return *this;
}

File::~File() {
  if (handle_ != kClosed) CloseHandle(native(handle_));
}

FileStatus File::status() const { return status_of(native(handle_)); }

int64_t File::read(int64_t count, void* to) {
  return transfer(count, [&](int64_t done, DWORD part, DWORD* moved) {
    return ReadFile(native(handle_), static_cast<char*>(to) + done, part, moved, nullptr);
  });
}

int64_t File::read_at(int64_t offset, int64_t count, void* to) const {
  return transfer(count, [&](int64_t done, DWORD part, DWORD* moved) {
    OVERLAPPED place = {};
    place.Offset = static_cast<DWORD>(offset + done);
    place.OffsetHigh = static_cast<DWORD>((offset + done) >> 32);
    return ReadFile(native(handle_), static_cast<char*>(to) + done, part, moved, &place);
  });
}

std::shared_ptr<const std::byte> File::map(int64_t count) const {
  const Owned mapping(CreateFileMappingW(native(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr),
                      CloseHandle);
  void* start = mapping ? MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, count) : nullptr;
  if (start == nullptr) throw_last_error();
  return {static_cast<std::byte*>(start), UnmapViewOfFile};
}

void File::sync() {
  if (!FlushFileBuffers(native(handle_))) throw_last_error();
}

void File::write(std::string_view bytes) {
  const int64_t written = transfer(std::ssize(bytes), [&](int64_t done, DWORD part, DWORD* moved) {
    return WriteFile(native(handle_), bytes.data() + done, part, moved, nullptr);
  });
  if (written < std::ssize(bytes))
    throw std::system_error(std::make_error_code(std::errc::io_error));
}

void File::close() {
  if (!CloseHandle(native(std::exchange(handle_, kClosed)))) throw_last_error();
}

}  // namespace sard::os
