#include <webp/decode.h>

#include "codecs/formats.h"

namespace sard::codecs {

bool decode_webp(Bytes stream, Canvas& canvas) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(stream.data(), stream.size(), &width, &height) == 0) return false;
  uint8_t* const pixels = canvas.allocate(height, width);
  const int64_t stride = width * kPixelBytes;
  // A lossless image is decoded whole, and only then converted.
  return pixels != nullptr && canvas.reserve(height, stride) &&
         WebPDecodeRGBAInto(stream.data(), stream.size(), pixels, stride * height,
                            static_cast<int>(stride));
}

}  // namespace sard::codecs
