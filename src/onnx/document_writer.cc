#include "onnx/document_writer.h"

#include <map>
#include <tuple>

#include "base/output_file.h"
#include "base/paths.h"
#include "onnx/bit_packing.h"
#include "onnx/tensor_writer.h"

namespace sard::onnx {
namespace {

constexpr int64_t kBlockBytes = int64_t{1} << 20;

bool is_external(const Proto& tensor) {
  return tensor.integer(TensorField::kDataLocation) == kExternalLocation;
}

// A length is optional, and the tensor may be of a type that Sard does not know.
int64_t external_length(const Proto& tensor, const ExternalRange& range) {
  if (range.length.value_or(0) > 0) return *range.length;
  const std::vector<int64_t> dims = tensor.integers(TensorField::kDims);
  return packed_bytes(product(Shape(dims.begin(), dims.end())),
                      element_bits(dtype_from_onnx(tensor.integer(TensorField::kDataType))));
}

// The data file of the model that is being written. It is made only if it is needed.
class DataFile {
 public:
  DataFile(std::filesystem::path path, const ModelFiles& originals, const Document& document)
      : path_(std::move(path)),
        originals_(originals),
        source_(document.source()),
        model_(document.file) {}

  void copy_external(Proto& tensor) {
    if (!is_external(tensor)) return;
    const std::vector<Proto> entries = tensor.take_messages(TensorField::kExternalData);
    ExternalRange range;
    for (const Proto& entry : entries) {
      range.set(entry.text(EntryField::kKey), entry.text(EntryField::kValue));
    }
    const int64_t length = external_length(tensor, range);
    const auto [place, is_new] =
        copied_.try_emplace({std::string(range.location), range.offset, length});
    if (is_new) {
      const InputFile& from = source_.external.open(range, length);
      place->second = start(length);
      std::string block;
      for (int64_t done = 0; done < length; done += kBlockBytes) {
        block.resize(std::min(kBlockBytes, length - done));
        from.read(range.offset + done, std::ssize(block), block.data());
        file_->append(block);
      }
    }
    refer(tensor, place->second, length);
    for (const Proto& entry : entries) {
      if (!describes_file(entry.text(EntryField::kKey)))
        tensor.add(TensorField::kExternalData, entry);
    }
  }

  // Small tensors stay, since shape inference needs to read them.
  void move_out(Proto& tensor) {
    const std::string_view bytes = tensor.text(TensorField::kRawData);
    if (std::ssize(bytes) < kPageBytes) return;
    refer(tensor, start(std::ssize(bytes)), std::ssize(bytes));
    file_->append(bytes);
    tensor.erase(TensorField::kRawData);
  }

  bool commit() {
    source_.external.require_unchanged(&model_->file());
    if (file_) file_->commit();
    return file_.has_value();
  }

 private:
  static constexpr int64_t kPageBytes = 4096;

  // ONNX Runtime's prepacked weights are further ranges of the old file.
  static bool describes_file(std::string_view key) {
    return key == "location" || key == "offset" || key == "length" || key == "checksum" ||
           key.starts_with("prepacked");
  }

  int64_t start(int64_t length) {
    if (!file_) {
      originals_.require_other(path_);
      file_.emplace(path_);
    }
    const int64_t offset =
        round_up(file_->size(), length >= kPageBytes ? kPageBytes : kBufferAlignment);
    file_->append(std::string(offset - file_->size(), '\0'));
    return offset;
  }

  void refer(Proto& tensor, int64_t offset, int64_t length) const {
    for (const auto& [key, value] : {std::pair("location", utf8_of(path_.filename())),
                                     std::pair("offset", std::to_string(offset)),
                                     std::pair("length", std::to_string(length))}) {
      Proto entry;
      entry.add(EntryField::kKey, key);
      entry.add(EntryField::kValue, value);
      tensor.add(TensorField::kExternalData, std::move(entry));
    }
    tensor.set(TensorField::kDataLocation, kExternalLocation);
  }

  std::filesystem::path path_;
  const ModelFiles& originals_;
  Source source_;
  std::shared_ptr<const MessageFile> model_;
  std::optional<OutputFile> file_;
  std::map<std::tuple<std::string, int64_t, int64_t>, int64_t> copied_;  // to the new offset
};

std::vector<std::filesystem::path> write_files(Document& document,
                                               const std::filesystem::path& path,
                                               const ModelFiles& originals, bool copies_data) {
  OutputFile file(path);
  const std::filesystem::path data_path = std::filesystem::path(path) += ".data";
  DataFile data(data_path, originals, document);
  if (copies_data) for_each_tensor(document, [&](Proto& tensor) { data.copy_external(tensor); });
  Proto model = document.to_proto();
  if (model.size() > kMaxMessageBytes) {
    for_each_tensor(document, [&](Proto& tensor) { data.move_out(tensor); });
    model = document.to_proto();
  }
  SARD_REQUIRE(model.size() <= kMaxMessageBytes, ErrorCode::kUnsupported,
               "the model would take {} bytes, but protobuf's limit is 2 GB", model.size());
  std::string block;
  model.write([&](std::string_view piece) {
    if (std::ssize(block) + std::ssize(piece) < kBlockBytes) {
      block += piece;
      return;
    }
    file.append(std::exchange(block, {}));
    file.append(piece);
  });
  file.append(block);
  std::vector<std::filesystem::path> written = {path};
  if (data.commit()) written.push_back(data_path);
  file.commit();
  return written;
}

}  // namespace

ModelFiles::ModelFiles(Document& document) : paths_({document.path}) {
  for_each_tensor(document, [&](Proto& tensor) {
    for (const Proto& entry : tensor.messages(TensorField::kExternalData)) {
      if (entry.text(EntryField::kKey) == "location")
        paths_.insert(folder_of(document.path) / path_of(entry.text(EntryField::kValue)));
    }
  });
}

void ModelFiles::require_other(const std::filesystem::path& path) const {
  for (const std::filesystem::path& own : paths_) require_other_file(path, own);
}

std::vector<std::filesystem::path> write_document(Document document,
                                                  const std::filesystem::path& path,
                                                  const ModelFiles& originals) {
  originals.require_other(path);
  return write_files(document, path, originals, true);
}

std::vector<std::filesystem::path> replace_document(Document document,
                                                    const ModelFiles& originals) {
  // A link stays a link, or the data that lies beside its target would be out of reach.
  const std::filesystem::path path =
      is_symlink(document.path) ? canonical(document.path) : document.path;
  return write_files(document, path, originals, false);
}

}  // namespace sard::onnx
