#include <openjpeg.h>

#include <cmath>
#include <memory>
#include <string_view>

#include "codecs/formats.h"

namespace sard::codecs {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

MemoryFile& file_of(void* handle) { return *static_cast<MemoryFile*>(handle); }

void read_from(opj_stream_t* stream, MemoryFile& file) {
  opj_stream_set_user_data(stream, &file, nullptr);
  opj_stream_set_user_data_length(stream, file.bytes.size());
  opj_stream_set_read_function(stream, [](void* destination, OPJ_SIZE_T wanted, void* handle) {
    const size_t count = file_of(handle).read(destination, wanted);
    return count > 0 ? count : static_cast<OPJ_SIZE_T>(-1);
  });
  opj_stream_set_skip_function(stream, [](OPJ_OFF_T count, void* handle) {
    file_of(handle).position += count;
    return count;
  });
  opj_stream_set_seek_function(stream, [](OPJ_OFF_T position, void* handle) -> OPJ_BOOL {
    file_of(handle).position = position;
    return OPJ_TRUE;
  });
}

// Components may be subsampled, signed and of any precision.
bool copy_component(const opj_image_comp_t& plane, int64_t height, int64_t width, uint8_t* to) {
  if (plane.data == nullptr || plane.w == 0 || plane.h == 0 || plane.dx == 0 || plane.dy == 0 ||
      plane.prec == 0 || plane.prec > 31) {
    return false;
  }
  const int64_t largest = (int64_t{1} << plane.prec) - 1;
  const int64_t offset = plane.sgnd != 0 ? largest / 2 + 1 : 0;
  for (int64_t y = 0; y < height; ++y) {
    const OPJ_INT32* row = plane.data + std::min<int64_t>(y / plane.dy, plane.h - 1) * plane.w;
    for (int64_t x = 0; x < width; ++x, to += kPixelBytes) {
      const int64_t sample = row[std::min<int64_t>(x / plane.dx, plane.w - 1)] + offset;
      *to = to_byte(std::clamp<int64_t>(sample, 0, largest), largest);
    }
  }
  return true;
}

void convert_to_rgb(OPJ_COLOR_SPACE space, uint8_t* pixel) {
  const auto byte = [](float x) {
    return static_cast<uint8_t>(std::lrint(std::clamp(x, 0.0F, 255.0F)));
  };
  if (space == OPJ_CLRSPC_CMYK) {
    for (int channel = 0; channel < 3; ++channel) {
      pixel[channel] = to_byte((255U - pixel[channel]) * uint64_t{255U - pixel[3]}, 255UL * 255);
    }
    return;
  }
  const float luma = pixel[0];
  const auto blue = static_cast<float>(pixel[1] - 128);
  const auto red = static_cast<float>(pixel[2] - 128);
  pixel[0] = byte(luma + 1.402F * red);
  pixel[1] = byte(luma - 0.344136F * blue - 0.714136F * red);
  pixel[2] = byte(luma + 1.772F * blue);
}

// Reading the header already allocates for each component of each tile, of which a few bytes can
// declare a billion. Every SIZ marker counts, since only the library knows which one it will read.
bool reserve_tiles(Bytes stream, Canvas& canvas) {
  constexpr std::string_view kMarkers = "\xFF\x4F\xFF\x51";
  constexpr size_t kSizBytes = 42;
  constexpr int64_t kMaxTiles = 65535;
  constexpr int64_t kBytesPerTile = 9000;
  constexpr int64_t kBytesPerComponent = 1200;
  const std::string_view text(reinterpret_cast<const char*>(stream.data()), stream.size());
  for (size_t at = text.find(kMarkers); at < text.size() && text.size() - at >= kSizBytes;
       at = text.find(kMarkers, at + 1)) {
    const auto number = [&](size_t offset, size_t length) {
      int64_t value = 0;
      for (const uint8_t byte : stream.subspan(at + offset, length)) value = value << 8 | byte;
      return value;
    };
    const auto tiles_along = [&](size_t axis) {
      const int64_t extent = number(8 + axis * 4, 4) - number(32 + axis * 4, 4);
      const int64_t tile = std::max<int64_t>(number(24 + axis * 4, 4), 1);
      return std::clamp<int64_t>((extent + tile - 1) / tile, 0, kMaxTiles);
    };
    const int64_t tiles = std::min(tiles_along(0) * tiles_along(1), kMaxTiles);
    if (!canvas.reserve(tiles, kBytesPerTile + number(40, 2) * kBytesPerComponent)) return false;
  }
  return true;
}

}  // namespace

bool decode_jpeg2000(Bytes stream, Canvas& canvas) {
  if (!reserve_tiles(stream, canvas)) return false;
  const bool bare_codestream = stream[0] == 0xFF;
  const Owned<opj_codec_t> codec(
      opj_create_decompress(bare_codestream ? OPJ_CODEC_J2K : OPJ_CODEC_JP2), opj_destroy_codec);
  const Owned<opj_stream_t> source(opj_stream_default_create(OPJ_TRUE), opj_stream_destroy);
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  if (!codec || !source || !opj_setup_decoder(codec.get(), &parameters)) return false;
  MemoryFile file = {stream};
  read_from(source.get(), file);
  opj_image_t* header = nullptr;
  const bool understood = opj_read_header(source.get(), codec.get(), &header);
  const Owned<opj_image_t> image(header, opj_image_destroy);
  if (!understood) return false;

  const int64_t height = image->y1 - image->y0;
  const int64_t width = image->x1 - image->x0;
  uint8_t* const pixels = canvas.allocate(height, width);
  // Each sample takes a word in its tile, and another in the image.
  const int64_t pixel_bytes = 2 * int64_t{sizeof(OPJ_INT32)} * image->numcomps;
  if (pixels == nullptr || !canvas.reserve(height * width, pixel_bytes) ||
      !opj_decode(codec.get(), source.get(), image.get()) || image->numcomps == 0) {
    return false;
  }
  const bool gray = image->numcomps < 3;
  const bool inks = image->color_space == OPJ_CLRSPC_CMYK && image->numcomps >= 4;
  for (int channel = 0; channel < (inks ? 4 : 3); ++channel) {
    if (!copy_component(image->comps[gray ? 0 : channel], height, width, pixels + channel)) {
      return false;
    }
  }
  if (inks || (image->color_space == OPJ_CLRSPC_SYCC && !gray)) {
    for (int64_t at = 0; at < height * width; ++at) {
      convert_to_rgb(image->color_space, pixels + at * kPixelBytes);
    }
  }
  return true;
}

}  // namespace sard::codecs
