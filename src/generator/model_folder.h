// What a folder says about its decoder, as optimum or onnxruntime-genai's builder writes it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace sard {

// What the files do not say is zero or empty.
struct ModelFolder {
  // The path is the folder, or a decoder's file in it or in its subfolder.
  explicit ModelFolder(const std::filesystem::path& path);

  std::filesystem::path decoder;
  int64_t context_length = 0;
  int64_t head_size = 0;
  std::vector<int64_t> stop_tokens;
};

}  // namespace sard
