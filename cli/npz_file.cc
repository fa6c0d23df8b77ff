#include "npz_file.h"

#include <sard/tools.h>
#include <zlib.h>

#include <cstring>
#include <fstream>

#include "text.h"

namespace sard::cli {
namespace {

// The names and offsets of fields are those of PKWARE's APPNOTE.TXT.
class ZipRecord {
 public:
  ZipRecord(std::string_view archive, uint64_t offset, std::string_view signature = "")
      : bytes_(archive.substr(std::min<uint64_t>(offset, archive.size()))) {
    if (!bytes_.starts_with(signature)) refuse("it is no zip archive, or is damaged");
  }

  std::string_view part(uint64_t offset, uint64_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) refuse("it is truncated");
    return bytes_.substr(offset, size);
  }
  uint64_t number(uint64_t offset, size_t width) const {
    uint64_t value = 0;
    std::memcpy(&value, part(offset, width).data(), width);
    return value;
  }

 private:
  std::string_view bytes_;
};

struct ZipMember {
  std::string name;
  uint64_t method;
  uint64_t checksum;
  uint64_t size;
  uint64_t stored_size;
  uint64_t offset;
};

// A number that does not fit in 32 bits stands in the Zip64 field.
void widen_numbers(ZipMember& member, std::string_view extra_fields) {
  constexpr uint64_t kZip64Field = 1;
  for (uint64_t at = 0; at < extra_fields.size();) {
    const ZipRecord field(extra_fields, at);
    uint64_t next = 4;
    for (uint64_t* number : {&member.size, &member.stored_size, &member.offset}) {
      if (field.number(0, 2) == kZip64Field && *number == UINT32_MAX)
        *number = field.number(std::exchange(next, next + 8), 8);
    }
    at += 4 + field.number(2, 2);
  }
}

std::vector<ZipMember> list_members(std::string_view archive) {
  const size_t end_offset = archive.rfind("PK\5\6");
  const ZipRecord end(archive, end_offset, "PK\5\6");
  uint64_t count = end.number(10, 2);
  uint64_t at = end.number(16, 4);
  if (count == UINT16_MAX || at == UINT32_MAX) {
    const ZipRecord locator(archive, end_offset - 20, "PK\6\7");
    const ZipRecord wide_end(archive, locator.number(8, 8), "PK\6\6");
    count = wide_end.number(32, 8);
    at = wide_end.number(48, 8);
  }
  std::vector<ZipMember> members;
  while (members.size() < count) {
    const ZipRecord entry(archive, at, "PK\1\2");
    const uint64_t name_length = entry.number(28, 2);
    const uint64_t extra_length = entry.number(30, 2);
    members.push_back({std::string(entry.part(46, name_length)), entry.number(10, 2),
                       entry.number(16, 4), entry.number(24, 4), entry.number(20, 4),
                       entry.number(42, 4)});
    widen_numbers(members.back(), entry.part(46 + name_length, extra_length));
    at += 46 + name_length + extra_length + entry.number(32, 2);
  }
  return members;
}

// Grows with what really comes out, and not with what the archive claims.
std::string inflated(std::string_view stored, uint64_t size) {
  constexpr size_t kStep = size_t{1} << 20;
  z_stream stream = {};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  std::string bytes;
  for (int status = Z_OK; status == Z_OK && bytes.size() <= size;) {
    const std::string_view rest = stored.substr(stream.total_in, kStep);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(rest.data()));
    stream.avail_in = rest.size();
    bytes.resize(stream.total_out + kStep);
    stream.next_out = reinterpret_cast<Bytef*>(&bytes[stream.total_out]);
    stream.avail_out = kStep;
    status = inflate(&stream, Z_NO_FLUSH);
    bytes.resize(stream.total_out);
  }
  return bytes;
}

Value read_member(std::string_view archive, const ZipMember& member) {
  const ZipRecord header(archive, member.offset, "PK\3\4");
  std::string_view bytes =
      header.part(30 + header.number(26, 2) + header.number(28, 2), member.stored_size);
  std::string expanded;
  if (member.method == Z_DEFLATED) {
    bytes = expanded = inflated(bytes, member.size);
  } else if (member.method != 0) {
    refuse("'{}' is compressed by a method that NumPy does not use", member.name);
  }
  if (crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != member.checksum)
    refuse("'{}' is damaged", member.name);
  return Value(detail::create<SardValue>(sard_tensor_parse_npy, bytes.data(), bytes.size()));
}

}  // namespace

std::vector<std::pair<std::string, Value>> read_npz(const std::filesystem::path& path) {
  std::string archive(std::filesystem::file_size(path), '\0');
  if (!std::ifstream(path, std::ios::binary).read(archive.data(), std::ssize(archive)))
    throw Error(SARD_FILE_ERROR, fmt::format("cannot read '{}'", path.string()));
  try {
    std::vector<std::pair<std::string, Value>> arrays;
    for (const ZipMember& member : list_members(archive)) {
      const size_t suffix =
          member.name.ends_with(".npy") ? member.name.rfind('.') : std::string::npos;
      arrays.emplace_back(member.name.substr(0, suffix), read_member(archive, member));
    }
    return arrays;
  } catch (const Error& error) {
    throw Error(error.status(), fmt::format("cannot read '{}': {}", path.string(), error.what()));
  }
}

}  // namespace sard::cli
