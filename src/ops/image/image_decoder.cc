
#include <exception>
#include <filesystem>

#include "base/charges.h"
#include "base/os/os.h"
#include "codecs/module.h"
#include "registry/operator.h"

namespace sard::ops::image_decoder_op {

using Decode = decltype(&sard_decode_image);

// Resolved at once, since the path may be relative to a working folder that changes later.
const std::filesystem::path kLibraryFolder = os::own_folder();

Decode load_decoder() {
  std::string reason = "it has no entry point";
  try {
    // Never unloaded, since runs may be in flight at exit.
    static const auto& module =
        *new std::shared_ptr<void>(os::load_library(kLibraryFolder / codecs::kModuleFile));
    if (void* function = os::find_symbol(module.get(), codecs::kDecodeSymbol))
      return reinterpret_cast<Decode>(function);
  } catch (const std::runtime_error& error) {
    reason = error.what();
  }
  fail(ErrorCode::kUnsupported,
       "the image module cannot be loaded ({}). Install libjpeg, libopenjp2, libpng, "
       "libtiff and libwebp; if Sard was built without their headers, build it again",
       reason);
}

// An exception cannot pass through the formats' libraries, so it waits here.
struct BudgetedCanvas final : codecs::Canvas {
  uint8_t* allocate(int64_t height, int64_t width) noexcept override {
    try {
      pixels = Tensor(DType::kUint8, {height, width, codecs::kPixelBytes});
      return pixels.data<uint8_t>();
    } catch (...) {
      failure = std::current_exception();
      return nullptr;
    }
  }

  bool reserve(int64_t count, int64_t bytes_each) noexcept override {
    try {
      working_memory.add(checked_mul(count, bytes_each));
    } catch (...) {
      failure = std::current_exception();
    }
    return !failure;
  }

  Tensor pixels;
  MemoryCharge working_memory;
  std::exception_ptr failure;
};

class ImageDecoder final : public Operator {
 public:
  explicit ImageDecoder(const NodeInfo& node)
      : format_(node.attributes.get_choice<Format>("pixel_format", {"RGB", "BGR", "Grayscale"})),
        decode_(load_decoder()) {}

  void infer(ShapeContext& context) const override {
    context.set_shape(0, {Dim(), Dim(), channels()});
  }

  void run(RunContext& context) const override {
    const Tensor& stream = context.input(0);
    BudgetedCanvas canvas;
    const bool decoded = decode_(stream.data<uint8_t>(), stream.size(), canvas);
    if (canvas.failure) std::rethrow_exception(canvas.failure);
    if (!decoded) {
      context.allocate_output(0, DType::kUint8, {0, 0, channels()});
      return;
    }
    const Tensor& pixels = canvas.pixels;
    Tensor& image =
        context.allocate_output(0, DType::kUint8, {pixels.dim(0), pixels.dim(1), channels()});
    store_pixels(pixels.data<uint8_t>(), image.data<uint8_t>(), image.size() / channels());
  }

 private:
  enum class Format { kRgb, kBgr, kGrayscale };

  int64_t channels() const { return format_ == Format::kGrayscale ? 1 : 3; }

  void store_pixels(const uint8_t* from, uint8_t* to, int64_t count) const {
    if (format_ == Format::kGrayscale) {
      // BT.601's weights, in 16-bit fixed point.
      for (; count > 0; --count, from += codecs::kPixelBytes) {
        *to++ = (from[0] * 19595 + from[1] * 38470 + from[2] * 7471 + 0x8000) >> 16;
      }
      return;
    }
    const int red = format_ == Format::kRgb ? 0 : 2;
    for (; count > 0; --count, from += codecs::kPixelBytes, to += 3) {
      to[red] = from[0];
      to[1] = from[1];
      to[2 - red] = from[2];
    }
  }

  Format format_;
  Decode decode_;
};

SARD_OPERATORS({.name = "ImageDecoder",
                .since = 20,
                .signature = "encoded_stream:uint8 -> image:uint8",
                .attributes = "pixel_format:string",
                .traits = kDynamicOutputs,
                .create = make<ImageDecoder>})

}  // namespace sard::ops::image_decoder_op
