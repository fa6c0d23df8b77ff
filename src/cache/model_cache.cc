#include "cache/model_cache.h"

#include <chrono>
#include <cstring>

#include "base/cpu.h"
#include "base/paths.h"
#include "cache/digest.h"
#include "cache/prepared_model.h"
#include "onnx/document.h"
#include "onnx/external_data.h"

namespace sard::cache {
namespace {

// A note would take longer to find than such a file to hash.
constexpr int64_t kLeastNotedBytes = 1 << 16;

std::string describe_build() {
  const std::string id = os::build_id();
  SARD_REQUIRE(!id.empty(), ErrorCode::kUnsupported,
               "the cache cannot tell this program from others; link it with --build-id");
  return fmt::format("build {}, {}, features {}, caches {} and {}", digest_of(id),
                     isa_name(active_isa()), cpu_features(), cache_sizes().level1,
                     cache_sizes().level2);
}

// Some file systems count in steps of two seconds, within which a write would leave no trace.
bool has_settled(const os::FileStatus& status) {
  using namespace std::chrono;
  return nanoseconds(status.changed) < system_clock::now().time_since_epoch() - seconds(2);
}

// The reader will meet the same error, and knows more about it.
template <class Read>
auto if_readable(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kOutOfMemory) throw;
    return std::nullopt;
  }
}

}  // namespace

ModelCache::ModelCache(const Settings& settings, const onnx::ModelSource& source,
                       std::string options, Threads threads)
    : folder_(settings),
      source_(source),
      build_(describe_build()),
      options_(std::move(options)),
      threads_(threads),
      model_(if_readable([&] { return model_content(); })) {
  if (model_) locations_ = folder_.find_note(locations_key());
  data_ = data_contents();
}

ModelCache::Content ModelCache::content_of(const std::filesystem::path& path) const {
  const onnx::InputFile file(path);
  const os::FileStatus& status = file.status();
  const bool is_noted = status.size >= kLeastNotedBytes && has_settled(status);
  const std::string key =
      digest_of(fmt::format("digest of {} {} {} {} {} {}", status.device, status.inode, status.size,
                            status.modified, status.changed, status.revision));
  if (const auto note = is_noted ? folder_.find_note(key) : std::nullopt)
    return {path, status, note->at(0)};
  const std::string digest = digest_in_chunks(
      status.size, [&](int64_t offset, int64_t count, char* to) { file.read(offset, count, to); },
      threads_);
  file.require_unchanged();
  if (is_noted) folder_.store_note(key, {digest});
  return {path, status, digest};
}

ModelCache::Content ModelCache::model_content() const {
  if (source_.path) return content_of(*source_.path);
  const auto read = [&](int64_t offset, int64_t count, char* to) {
    std::memcpy(to, &source_.bytes[offset], count);
  };
  return {.digest = digest_in_chunks(std::ssize(source_.bytes), read, threads_)};
}

std::optional<std::vector<ModelCache::Content>> ModelCache::data_contents() const {
  if (!locations_) return std::nullopt;
  const onnx::ExternalData files =
      source_.path ? onnx::ExternalData(onnx::folder_of(*source_.path), *source_.path)
                   : onnx::ExternalData(source_.data_folder, {});
  return if_readable([&] {
    std::vector<Content> contents;
    for (const std::string& location : *locations_)
      contents.push_back(content_of(files.resolve(location)));
    return contents;
  });
}

std::string ModelCache::locations_key() const {
  return digest_of(fmt::format("locations in {}, for {}", model_.value().digest, build_));
}

std::string ModelCache::key() const {
  std::string text = fmt::format("{}; {}", build_, model_.value().digest);
  for (const Content& data : data_.value()) text += ", " + data.digest;
  return digest_of(text + "; " + options_);
}

std::optional<Model> ModelCache::find() const {
  std::optional<Archive> archive = data_ ? folder_.find_model(key()) : std::nullopt;
  if (!archive) return std::nullopt;
  Model model = restore_prepared(std::move(*archive));
  for (size_t index = 0; index < data_.value().size(); ++index)
    model.metadata.data_files[locations_.value()[index]] = utf8_of(data_.value()[index].path);
  return model;
}

Model ModelCache::read() {
  Model model = source_.read();
  if (!model_ || locations_) return model;
  locations_.emplace();
  for (const auto& [location, path] : model.metadata.data_files) locations_->push_back(location);
  data_ = data_contents();
  if (locations_->empty()) return model;
  // Only data that is hashed before it is read, and unchanged after, is known to be what was
  // hashed.
  model = {};
  return source_.read();
}

void ModelCache::store(Model& model, WeightStore& weights) const {
  if (!data_ || data_contents() != data_) return;
  if (source_.path && if_readable([&] { return model_content(); }) != model_) return;
  Contents contents = archive_prepared(model, weights);
  contents.label = (source_.path ? utf8_of(std::filesystem::absolute(*source_.path)) : "(bytes)") +
                   "\n" + options_;
  folder_.store_model(key(), contents);
  folder_.store_note(locations_key(), locations_.value());
}

}  // namespace sard::cache
