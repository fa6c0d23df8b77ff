// Writes a document back. Each file appears whole or not at all.
#pragma once

#include <filesystem>
#include <set>
#include <vector>

#include "onnx/document.h"

namespace sard::onnx {

// The files that hold a model: its own, and those of its external data.
class ModelFiles {
 public:
  explicit ModelFiles(Document& document);
  // Throws WouldOverwrite if the path leads to one of them.
  void require_other(const std::filesystem::path& path) const;

 private:
  std::set<std::filesystem::path> paths_;
};

// External data, and weights that protobuf has no room for, go to a file whose name adds ".data".
// Neither file may be among `originals`. Returns the files that were written.
std::vector<std::filesystem::path> write_document(Document document,
                                                  const std::filesystem::path& path,
                                                  const ModelFiles& originals);

// Replaces the document's own file. External data stays as it is, since other models may share it.
std::vector<std::filesystem::path> replace_document(Document document, const ModelFiles& originals);

}  // namespace sard::onnx
