#include "cache/entry.h"

#include <cstring>
#include <system_error>

#include "base/charges.h"
#include "base/paths.h"
#include "cache/digest.h"

namespace sard::cache {
namespace {

// The seal follows it: a digest of the key, and of all from the index to here.
struct Trailer {
  int64_t data_size;
  int64_t index_size;
  std::array<char, kDigestLength> data_digest;
};

// The system caches a file in pieces as large as were written, and a read maps a whole one.
constexpr int64_t kTablePieceBytes = 64 << 10;

constexpr int64_t kEndBytes = sizeof(Trailer) + kDigestLength;

std::string seal_of(std::string_view key, std::string_view sealed) {
  return digest_of(std::string(key) + digest_of(sealed));
}

}  // namespace

void write_entry(OutputFile& file, std::string_view key, const Contents& contents) {
  const Archive& archive = contents.archive;
  auto block = archive.blocks().begin();
  const auto write_chunk = [&](int64_t offset, int64_t count, char* chunk) {
    std::fill_n(chunk, count, 0);
    int64_t piece = count;
    for (; block != archive.blocks().end() && block->offset < offset + count; ++block) {
      const int64_t first = std::max(offset, block->offset);
      const int64_t end = block->offset + std::ssize(block->bytes);
      std::memcpy(chunk + first - offset, &block->bytes[first - block->offset],
                  std::min(end, offset + count) - first);
      if (contents.tables.contains(block->bytes.data())) piece = kTablePieceBytes;
      if (end > offset + count) break;
    }
    for (int64_t at = 0; at < count; at += piece)
      file.append({chunk + at, static_cast<size_t>(std::min(piece, count - at))});
  };
  Trailer trailer = {archive.data_size(), std::ssize(archive.index())};
  std::ranges::copy(digest_in_chunks(archive.data_size(), write_chunk, Threads()),
                    trailer.data_digest.begin());
  std::string sealed = archive.index();
  sealed.append(contents.label).append(reinterpret_cast<const char*>(&trailer), sizeof(trailer));
  file.append(sealed + seal_of(key, sealed));
}

std::optional<Entry> Entry::open(const std::filesystem::path& path) try {
  Entry entry(os::File::open_to_read(path));
  const os::FileStatus status = entry.file_.status();
  const int64_t end = status.size - kEndBytes;
  Trailer trailer = {};
  if (status.type != std::filesystem::file_type::regular || status.others_may_write || end < 0 ||
      entry.file_.read_at(end, sizeof(trailer), &trailer) != sizeof(trailer) ||
      trailer.data_size < 0 || trailer.data_size > end || trailer.index_size < 0 ||
      trailer.index_size > end - trailer.data_size) {
    return std::nullopt;
  }
  constexpr int64_t kLongestLabel = 1 << 20;
  const int64_t label_size = end - trailer.data_size - trailer.index_size;
  if (label_size > kLongestLabel) return std::nullopt;
  std::string& rest = entry.index_;
  rest.resize(status.size - trailer.data_size);
  entry.file_.read_at(trailer.data_size, std::ssize(rest), rest.data());
  if (!rest.ends_with(seal_of(utf8_of(path.stem()), {rest.data(), rest.size() - kDigestLength})))
    return std::nullopt;
  entry.label_ = rest.substr(trailer.index_size, label_size);
  rest.resize(trailer.index_size);
  entry.data_size_ = trailer.data_size;
  entry.data_digest_.assign(trailer.data_digest.data(), kDigestLength);
  return entry;
} catch (const std::system_error&) {
  return std::nullopt;
}

bool Entry::has_sound_data(Threads threads) const try {
  const auto read = [&](int64_t offset, int64_t count, char* to) {
    file_.read_at(offset, count, to);
  };
  return digest_in_chunks(data_size_, read, threads) == data_digest_;
} catch (const std::system_error&) {
  return false;
}

Archive Entry::into_archive() && {
  struct Mapping {
    MemoryCharge charge;
    std::shared_ptr<const std::byte> pages;
  };
  const auto mapping = std::make_shared<Mapping>();
  mapping->charge.add(data_size_);
  mapping->pages = file_.map(data_size_ + kEndBytes);  // Kernels may read a vector past an array.
  return {std::move(index_), {mapping, mapping->pages.get()}, data_size_};
}

}  // namespace sard::cache
