// Recognizes the files that people mistake for ONNX models.
#pragma once

#include <string_view>

namespace sard::onnx {

// What these bytes are, and what to do about it: "a web page...". Empty if they are nothing known.
// A valid model may match, so ask only after parsing has failed.
std::string_view describe_foreign_file(std::string_view bytes);

bool is_lfs_pointer(std::string_view bytes);

}  // namespace sard::onnx
