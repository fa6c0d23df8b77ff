// What the engine knows of the image module. Both always come from one build.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sard::codecs {

inline constexpr const char* kModuleFile = "libsard_codecs.so";
inline constexpr const char* kDecodeSymbol = "sard_decode_image";

// Red, green, blue and a byte without meaning.
inline constexpr int64_t kPixelBytes = 4;

class Canvas {
 public:
  // Room for the pixels, row by row from the top, or null if the image is too large.
  virtual uint8_t* allocate(int64_t height, int64_t width) noexcept = 0;
  // Announces memory that a format's library is about to take. False if that is too much.
  virtual bool reserve(int64_t count, int64_t bytes_each) noexcept = 0;

 protected:
  ~Canvas() = default;
};

}  // namespace sard::codecs

// False if the stream is of no known format or is damaged, or if the canvas gave no room.
extern "C" [[gnu::visibility("default")]] bool sard_decode_image(
    const uint8_t* stream, size_t size, sard::codecs::Canvas& canvas) noexcept;
