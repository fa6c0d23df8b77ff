#include "npz_file.h"

#include <minizip/unzip.h>
#include <sard/tools.h>

#include "text.h"

namespace sard::cli {
namespace {

std::string member_name(unzFile archive, unz_file_info64& member) {
  std::string name(UINT16_MAX, '\0');
  if (unzGetCurrentFileInfo64(archive, &member, name.data(), name.size(), nullptr, 0, nullptr, 0) !=
      UNZ_OK)
    refuse("it is damaged");
  name.resize(member.size_filename);
  return name;
}

// Grows with what really comes out, and not with what the archive claims.
std::string member_bytes(unzFile archive, const unz_file_info64& member, const std::string& name) {
  constexpr unsigned kStep = 1U << 20;
  if (member.compression_method != 0 && member.compression_method != Z_DEFLATED)
    refuse("'{}' is compressed by a method that NumPy does not use", name);
  if (unzOpenCurrentFile(archive) != UNZ_OK) refuse("'{}' is damaged", name);
  std::string bytes;
  for (int count = 1; count > 0;) {
    const size_t held = bytes.size();
    bytes.resize(held + kStep);
    count = unzReadCurrentFile(archive, &bytes[held], kStep);
    bytes.resize(held + std::max(count, 0));
  }
  // Closing compares the checksum, if all the bytes were read.
  if (unzCloseCurrentFile(archive) != UNZ_OK || bytes.size() != member.uncompressed_size)
    refuse("'{}' is damaged", name);
  return bytes;
}

std::vector<std::pair<std::string, Value>> read_arrays(const std::filesystem::path& path) {
  if (!std::filesystem::is_regular_file(path))
    throw Error(SARD_FILE_ERROR, "there is no such file");
  const detail::Owned<void, unzClose> archive(unzOpen64(path.string().c_str()));
  unz_global_info64 contents = {};
  if (!archive || unzGetGlobalInfo64(archive.get(), &contents) != UNZ_OK)
    refuse("it is no zip archive, or is damaged or unreadable");
  std::vector<std::pair<std::string, Value>> arrays;
  while (arrays.size() < contents.number_entry) {
    if (!arrays.empty() && unzGoToNextFile(archive.get()) != UNZ_OK) refuse("it is damaged");
    unz_file_info64 member = {};
    const std::string name = member_name(archive.get(), member);
    const std::string bytes = member_bytes(archive.get(), member, name);
    arrays.emplace_back(
        name.substr(0, name.ends_with(".npy") ? name.rfind('.') : name.size()),
        Value(detail::create<SardValue>(sard_tensor_parse_npy, bytes.data(), bytes.size())));
  }
  return arrays;
}

}  // namespace

std::vector<std::pair<std::string, Value>> read_npz(const std::filesystem::path& path) {
  try {
    return read_arrays(path);
  } catch (const Error& error) {
    throw Error(error.status(), fmt::format("cannot read '{}': {}", path.string(), error.what()));
  }
}

}  // namespace sard::cli
