#include "base/archive.h"

#include <cstring>

namespace sard {
namespace {

// Shapes and the like are read at once, and would each fault pages of the data in.
constexpr int64_t kMostIndexedBytes = 512;

void require_room(bool has_room) {
  SARD_REQUIRE(has_room, ErrorCode::kFile, "the archive ends too soon");
}

}  // namespace

Archive::Archive(std::string index, std::shared_ptr<const std::byte> data, int64_t data_size)
    : is_reading_(true), index_(std::move(index)), data_(std::move(data)), data_size_(data_size) {}

void Archive::anchor() { fail(ErrorCode::kInternal, "an archive's anchor was called"); }

void Archive::bytes(void* data, int64_t size) {
  if (size == 0) return;
  if (!is_reading_) {
    index_.append(static_cast<const char*>(data), size);
    return;
  }
  require_room(static_cast<size_t>(size) <= index_.size() - position_);
  std::memcpy(data, &index_[position_], size);
  position_ += size;
}

int64_t Archive::count(size_t written) {
  auto number = static_cast<uint32_t>(written);
  require_room(number == written);
  field(number);
  if (is_reading_) require_room(number <= index_.size() - position_);
  return number;
}

Buffer Archive::elements(const void* written, int64_t size) {
  require_room(size >= 0);
  if (size <= kMostIndexedBytes) {
    Buffer copy = is_reading_ ? Buffer(size) : Buffer();
    bytes(is_reading_ ? copy.data() : const_cast<void*>(written), size);
    return copy;
  }
  int64_t offset = 0;
  if (!is_reading_) {
    const auto [entry, is_new] = offsets_.try_emplace({written, size}, data_size_);
    offset = entry->second;
    if (is_new) {
      blocks_.push_back(
          {offset, {static_cast<const std::byte*>(written), static_cast<size_t>(size)}});
      data_size_ += round_up(size, kBufferAlignment);
    }
  }
  field(offset);
  if (!is_reading_) return {};
  require_room(offset >= 0 && offset % kBufferAlignment == 0 && size <= data_size_ - offset);
  return {data_, data_.get() + offset, size};
}

}  // namespace sard
