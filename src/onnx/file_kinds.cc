#include "onnx/file_kinds.h"

#include <algorithm>
#include <array>

namespace sard::onnx {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kCheckpoint =
    "a PyTorch checkpoint, not an ONNX model; load it in PyTorch and export it with "
    "torch.onnx.export";
constexpr std::string_view kPickle =
    "a Python pickle, such as a scikit-learn model or an old PyTorch checkpoint, not an ONNX "
    "model; convert it with skl2onnx or torch.onnx.export";

struct Magic {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr std::array kMagics = {
    Magic{0, "GGUF",
          "a GGUF file for llama.cpp, not an ONNX model; get an ONNX export of the model"},
    Magic{4, "ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    Magic{4, "TFL3", "a TensorFlow Lite model, not an ONNX model; convert it with tf2onnx"},
    Magic{0, "\x89HDF",
          "an HDF5 file, such as a Keras model, not an ONNX model; convert it with tf2onnx"},
    Magic{0, "\x93NUMPY", "a NumPy array, not an ONNX model; pass it as an input instead"},
    Magic{0, "\x1f\x8b", "compressed with gzip; unpack it and load the .onnx file"},
    Magic{0, "PK\x03\x04", "a zip archive; unpack it and load the .onnx file"},
    Magic{257, "ustar", "a tar archive; unpack it and load the .onnx file"},
    Magic{0, "\x80\x02", kPickle},
    Magic{0, "\x80\x03", kPickle},
    Magic{0, "\x80\x04", kPickle},
    Magic{0, "\x80\x05", kPickle},
    // The high half of the header's length, and the header's first character.
    Magic{4, "\0\0\0\0{"sv,
          "a safetensors file, which holds weights but no graph; get an ONNX export of the model"},
};

std::string_view first_text(std::string_view head) {
  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  return head.substr(std::min(head.size(), head.find_first_not_of(" \t\r\n")));
}

}  // namespace

bool is_lfs_pointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

std::string_view describe_foreign_file(std::string_view bytes) {
  if (bytes.empty()) return "empty; download or export the model again";
  if (is_lfs_pointer(bytes)) {
    return "a Git LFS pointer, not the model itself; run `git lfs pull`, or download the real file";
  }
  const std::string_view head = bytes.substr(0, 512);
  if (head.starts_with("PK") && head.find(".pkl") != std::string_view::npos) return kCheckpoint;
  for (const Magic& magic : kMagics) {
    if (head.size() > magic.offset && head.substr(magic.offset).starts_with(magic.bytes)) {
      return magic.description;
    }
  }
  const std::string_view text = first_text(head);
  if (text.starts_with('<') && text.find("ir_version") != std::string_view::npos) {
    return "in ONNX's text syntax; convert it with onnx.load and onnx.save";
  }
  if (text.starts_with('<')) {
    return "a web page (HTML), not a model; download the raw file instead of the page about it";
  }
  if (text.starts_with('{')) return "JSON text, not an ONNX model; load the .onnx file";
  return {};
}

}  // namespace sard::onnx
