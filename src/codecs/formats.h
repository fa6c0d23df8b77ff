// One decoder per format, each with the contract of sard_decode_image.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "codecs/module.h"

namespace sard::codecs {

using Bytes = std::span<const uint8_t>;

bool decode_bmp(Bytes stream, Canvas& canvas);
bool decode_jpeg(Bytes stream, Canvas& canvas);
bool decode_jpeg2000(Bytes stream, Canvas& canvas);
bool decode_png(Bytes stream, Canvas& canvas);
bool decode_pnm(Bytes stream, Canvas& canvas);
bool decode_tiff(Bytes stream, Canvas& canvas);
bool decode_webp(Bytes stream, Canvas& canvas);

// A sample in [0, largest] as one in [0, 255].
inline uint8_t to_byte(uint64_t sample, uint64_t largest) {
  return static_cast<uint8_t>(largest == 255 ? sample : (sample * 255 + largest / 2) / largest);
}

// Stands in for a file, for the libraries that read through callbacks.
struct MemoryFile {
  size_t read(void* destination, size_t wanted) {
    if (position >= bytes.size()) return 0;
    const size_t count = std::min(wanted, bytes.size() - position);
    std::memcpy(destination, bytes.data() + position, count);
    position += count;
    return count;
  }

  Bytes bytes;
  size_t position = 0;
};

}  // namespace sard::codecs
