#include <array>
#include <bit>
#include <cstdlib>
#include <optional>

#include "codecs/formats.h"

namespace sard::codecs {
namespace {

enum Compression : uint32_t { kPlain, kRuns8, kRuns4, kBitFields };

constexpr int64_t kFileHeaderBytes = 14;
constexpr int64_t kOldestHeaderBytes = 12;
constexpr int64_t kUsualHeaderBytes = 40;

// Little-endian; what lies past the end reads as zero.
uint32_t field(Bytes stream, int64_t offset, int64_t bytes) {
  uint32_t value = 0;
  for (int64_t at = 0; at < bytes && offset + at < std::ssize(stream); ++at) {
    value |= uint32_t{stream[offset + at]} << 8 * at;
  }
  return value;
}

struct Bitmap {
  int64_t width = 0;
  int64_t height = 0;
  bool top_down = false;
  int64_t bits = 0;
  uint32_t compression = kPlain;
  std::array<uint32_t, 3> masks = {0xFF0000, 0xFF00, 0xFF};
  std::array<uint32_t, 256> palette = {};
  Bytes data;

  bool has_runs() const { return compression == kRuns8 || compression == kRuns4; }
  int64_t row_bytes() const { return (width * bits + 31) / 32 * 4; }

  void paint(uint8_t* pixels, int64_t y, int64_t x, uint32_t code) const {
    uint8_t* const pixel = pixels + ((top_down ? y : height - 1 - y) * width + x) * kPixelBytes;
    const uint32_t color = bits <= 8 ? palette[code] : code;
    for (size_t channel = 0; channel < masks.size(); ++channel) {
      const int shift = std::countr_zero(masks[channel]);
      pixel[channel] = to_byte((color & masks[channel]) >> shift, masks[channel] >> shift);
    }
  }
};

bool is_valid(const Bitmap& bitmap) {
  const int64_t bits = bitmap.bits;
  const bool depth_fits =
      bitmap.compression == kPlain ? bits == 24 || std::has_single_bit(static_cast<uint64_t>(bits))
      : bitmap.compression == kRuns8 ? bits == 8
      : bitmap.compression == kRuns4 ? bits == 4
                                     : bitmap.compression == kBitFields && bits >= 16;
  if (!depth_fits || bits > 32 || bitmap.width <= 0 || bitmap.height <= 0) return false;
  return std::ranges::count(bitmap.masks, 0U) == 0 &&
         (bitmap.has_runs() || bitmap.height <= std::ssize(bitmap.data) / bitmap.row_bytes());
}

std::optional<Bitmap> read_header(Bytes stream) {
  const uint32_t data_offset = field(stream, 10, 4);
  const int64_t header_bytes = field(stream, kFileHeaderBytes, 4);
  const bool oldest = header_bytes == kOldestHeaderBytes;
  if ((!oldest && header_bytes < kUsualHeaderBytes) || data_offset > stream.size()) return {};
  Bitmap bitmap;
  const auto length = [&](int64_t oldest_offset, int64_t offset) -> int64_t {
    return static_cast<int32_t>(oldest ? field(stream, oldest_offset, 2)
                                       : field(stream, offset, 4));
  };
  bitmap.width = length(18, 18);
  bitmap.height = std::abs(length(20, 22));
  bitmap.top_down = length(20, 22) < 0;
  bitmap.bits = field(stream, oldest ? 24 : 28, 2);
  if (!oldest) bitmap.compression = field(stream, 30, 4);
  if (bitmap.compression == kBitFields) {
    bitmap.masks = {field(stream, 54, 4), field(stream, 58, 4), field(stream, 62, 4)};
  } else if (bitmap.bits == 16) {
    bitmap.masks = {0x7C00, 0x3E0, 0x1F};
  }
  for (int64_t index = 0; index < std::ssize(bitmap.palette); ++index) {
    bitmap.palette[index] = field(stream.first(data_offset),
                                  kFileHeaderBytes + header_bytes + index * (oldest ? 3 : 4), 3);
  }
  bitmap.data = stream.subspan(data_offset);
  return is_valid(bitmap) ? std::optional(bitmap) : std::nullopt;
}

// Codes narrower than a byte start at its high bits.
uint32_t packed_code(Bytes row, int64_t index, int64_t bits) {
  if (bits >= 8) return field(row, index * (bits / 8), bits / 8);
  return row[index * bits / 8] >> (8 - bits - index * bits % 8) & ((1U << bits) - 1);
}

bool paint_runs(const Bitmap& bitmap, uint8_t* pixels) {
  enum Escape { kEndOfLine, kEndOfImage, kMove };
  for (int64_t y = 0; y < bitmap.height; ++y) {
    for (int64_t x = 0; x < bitmap.width; ++x) bitmap.paint(pixels, y, x, 0);
  }
  int64_t x = 0;
  int64_t y = 0;
  for (Bytes rest = bitmap.data; y < bitmap.height;) {
    if (rest.size() < 2) return false;
    const Bytes pair = rest.first(2);
    rest = rest.subspan(2);
    const auto paint = [&](uint32_t code) {
      if (x < bitmap.width) bitmap.paint(pixels, y, x++, code);
    };
    if (pair[0] > 0) {
      for (int at = 0; at < pair[0]; ++at) {
        paint(packed_code(pair.last(1), at % (8 / bitmap.bits), bitmap.bits));
      }
    } else if (pair[1] == kEndOfLine) {
      x = 0;
      ++y;
    } else if (pair[1] == kEndOfImage) {
      break;
    } else {
      const size_t bytes = pair[1] == kMove ? 2 : (pair[1] * bitmap.bits + 15) / 16 * 2;
      if (rest.size() < bytes) return false;
      if (pair[1] == kMove) {
        x += rest[0];
        y += rest[1];
      } else {
        for (int at = 0; at < pair[1]; ++at) paint(packed_code(rest, at, bitmap.bits));
      }
      rest = rest.subspan(bytes);
    }
  }
  return true;
}

}  // namespace

bool decode_bmp(Bytes stream, Canvas& canvas) {
  const std::optional<Bitmap> bitmap = read_header(stream);
  if (!bitmap) return false;
  uint8_t* const pixels = canvas.allocate(bitmap->height, bitmap->width);
  if (pixels == nullptr) return false;
  if (bitmap->has_runs()) return paint_runs(*bitmap, pixels);
  for (int64_t y = 0; y < bitmap->height; ++y) {
    const Bytes row = bitmap->data.subspan(y * bitmap->row_bytes());
    for (int64_t x = 0; x < bitmap->width; ++x) {
      bitmap->paint(pixels, y, x, packed_code(row, x, bitmap->bits));
    }
  }
  return true;
}

}  // namespace sard::codecs
